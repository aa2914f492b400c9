//! The flags of `manager operator`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use api::WhenDeleted;
use clap::ArgAction;
use plan::{Images, Site};

const DEFAULT_ETCD_REPOSITORY: &str = "quay.io/coreos/etcd";
/// The Go operator's too, so that the two never act at once.
const LEASE: &str = "aa20b3a9.etcd-operator.cozystack.io";

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Where to serve /metrics; 0 turns it off
    #[arg(long, default_value = ":8080", value_name = "ADDRESS")]
    pub(crate) metrics_bind_address: String,
    /// Where to serve /healthz and /readyz; 0 turns them off
    #[arg(long, default_value = ":8081", value_name = "ADDRESS")]
    pub(crate) health_probe_bind_address: String,
    /// Act only while holding a lease, so that several replicas can run
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    pub(crate) leader_elect: bool,
    /// The cluster's DNS domain, for the names in certificates [default: from the DNS search list,
    /// else cluster.local]
    #[arg(long, value_name = "DOMAIN")]
    cluster_domain: Option<String>,
    /// This program's own image, which snapshots and restores run
    #[arg(long, env = "OPERATOR_IMAGE", value_name = "IMAGE")]
    operator_image: Option<String>,
    /// Where the etcd images are; the tag follows each cluster's version
    #[arg(long, env = "ETCD_IMAGE_REPOSITORY", default_value = DEFAULT_ETCD_REPOSITORY, value_name = "REPOSITORY")]
    etcd_image_repository: String,
    /// The namespaces to serve, separated by commas [default: all]
    #[arg(
        long,
        env = "WATCH_NAMESPACE",
        value_delimiter = ',',
        value_name = "NAMESPACES"
    )]
    watch_namespace: Vec<String>,
    /// Take a lease of this name's own, to run beside operators that serve other namespaces
    #[arg(long, default_value = "", value_name = "NAME")]
    shard: String,
    /// The user of members and Jobs; "none" leaves it to the platform, as OpenShift needs
    #[arg(long, default_value = "65532", value_name = "ID")]
    pod_user: String,
    /// Their group, which also owns the volumes; or "none"
    #[arg(long, default_value = "65532", value_name = "ID")]
    pod_group: String,
    /// Their PriorityClass
    #[arg(long, default_value = "", value_name = "NAME")]
    pod_priority_class: String,
    /// Their ServiceAccount, which must exist in each cluster's namespace
    #[arg(long, default_value = "", value_name = "NAME")]
    pod_service_account: String,
    /// What becomes of a deleted cluster's volumes, unless its spec says: Retain or Delete
    #[arg(long, default_value = "Retain", value_name = "POLICY", value_parser = when_deleted)]
    default_when_deleted: WhenDeleted,
    /// How many clusters may have a working member restarted, removed or defragmented at one
    /// time; 0 is no limit. Repairs never wait
    #[arg(long, default_value_t = 0, value_name = "COUNT")]
    pub(crate) max_concurrent_disruptions: usize,
    /// A kubeconfig file, for running outside a Pod
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
}

fn when_deleted(text: &str) -> Result<WhenDeleted, &'static str> {
    text.trim().parse().map_err(|_| "write Retain or Delete")
}

impl Args {
    pub(crate) fn images(&self) -> anyhow::Result<Images> {
        let operator = self
            .operator_image
            .as_deref()
            .map(str::trim)
            .filter(|image| !image.is_empty());
        ensure!(
            operator != Some("controller:latest"),
            "--operator-image is the placeholder controller:latest; set it to the image that this operator runs from"
        );
        let repository = match self.etcd_image_repository.trim().trim_end_matches('/') {
            "" => DEFAULT_ETCD_REPOSITORY,
            repository => repository,
        };
        let last_part = repository.rsplit('/').next().unwrap_or_default();
        ensure!(
            !last_part.contains([':', '@']),
            "--etcd-image-repository {repository} has a tag or digest; leave it out, since spec.version supplies it"
        );
        Ok(Images {
            etcd_repository: repository.into(),
            operator: operator.map(Into::into),
        })
    }

    pub(crate) fn site(&self, resolv_conf: &str) -> anyhow::Result<Site> {
        let lists = resolv_conf
            .lines()
            .filter_map(|line| line.strip_prefix("search"));
        let searched = lists
            .flat_map(str::split_whitespace)
            .filter_map(|it| it.strip_prefix("svc."))
            .next_back();
        let typed = self
            .cluster_domain
            .as_deref()
            .map(str::trim)
            .filter(|it| !it.is_empty());
        let domain = typed
            .or(searched)
            .unwrap_or("cluster.local")
            .trim_matches('.')
            .to_ascii_lowercase();
        ensure!(
            api::names::is_object_name(&domain),
            "--cluster-domain {domain:?} is not a DNS name; write it like cluster.local"
        );
        let id = |flag, text: &str| match text.trim() {
            "" | "none" => Ok(None),
            text => text
                .parse::<u32>()
                .map(|it| Some(it.into()))
                .with_context(|| format!("{flag} is {text:?}; give a number, or none")),
        };
        let name = |text: &str| Some(text.trim().to_owned()).filter(|it| !it.is_empty());
        Ok(Site {
            domain,
            user: id("--pod-user", &self.pod_user)?,
            group: id("--pod-group", &self.pod_group)?,
            priority_class: name(&self.pod_priority_class),
            service_account: name(&self.pod_service_account),
            when_deleted: self.default_when_deleted,
            ..Site::default()
        })
    }

    pub(crate) fn lease_name(&self) -> anyhow::Result<String> {
        let shard = self.shard.trim().to_ascii_lowercase();
        if shard.is_empty() {
            return Ok(LEASE.into());
        }
        ensure!(
            api::names::is_cluster_name(&shard) && shard.trim_matches('-') == shard,
            "--shard {shard:?} is not a DNS label; use up to 63 letters, digits and inner dashes"
        );
        ensure!(
            self.namespaces() != [None],
            "--shard {shard} would serve every namespace, beside the other shards; list its own in --watch-namespace"
        );
        Ok(format!("{shard}.{LEASE}"))
    }

    /// None stands for all namespaces.
    pub(crate) fn namespaces(&self) -> Vec<Option<String>> {
        let named: BTreeSet<_> = self
            .watch_namespace
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
            .collect();
        match named.is_empty() {
            true => vec![None],
            false => named.into_iter().map(|name| Some(name.into())).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: super::Args,
    }

    fn parse(flag: &str) -> super::Args {
        Line::parse_from(["manager", flag]).args
    }

    #[test]
    fn namespaces_are_taken_as_people_type_them() {
        assert_eq!(
            parse("--watch-namespace=b, a,,b").namespaces(),
            [Some("a".into()), Some("b".into())]
        );
        assert_eq!(parse("--watch-namespace=").namespaces(), [None]);
    }

    #[test]
    fn only_a_shard_has_a_lease_of_its_own() {
        let lease = |shard: &str, namespaces: &str| {
            let line = ["manager", "--shard", shard, "--watch-namespace", namespaces];
            Line::parse_from(line).args.lease_name().ok()
        };
        assert_eq!(lease("", "a").unwrap(), super::LEASE);
        assert_eq!(
            lease(" East ", "a").unwrap(),
            format!("east.{}", super::LEASE)
        );
        assert_eq!(
            [lease("east", ""), lease("a/b", "a"), lease("a-", "a")],
            [None, None, None]
        );
    }

    #[test]
    fn a_repository_may_have_a_port_but_no_tag() {
        let images = parse("--etcd-image-repository=mirror:5000/etcd/")
            .images()
            .unwrap();
        assert_eq!(images.etcd_repository, "mirror:5000/etcd");
        assert!(
            parse("--etcd-image-repository=mirror/etcd:v3.6.1")
                .images()
                .is_err()
        );
        assert!(
            parse("--operator-image=controller:latest")
                .images()
                .is_err()
        );
    }

    #[test]
    fn the_domain_is_typed_or_searched_for() {
        let pod = "nameserver 10.0.0.10\nsearch svc.svc.corp.test svc.corp.test corp.test\n";
        let domain = |flag, resolv_conf| parse(flag).site(resolv_conf).map(|it| it.domain).ok();
        assert_eq!(domain("--cluster-domain=", pod).unwrap(), "corp.test");
        assert_eq!(domain("--cluster-domain=", "").unwrap(), "cluster.local");
        assert_eq!(
            domain("--cluster-domain=.Other.Test.", pod).unwrap(),
            "other.test"
        );
        assert_eq!(domain("--cluster-domain=a b", pod), None);
    }

    #[test]
    fn leader_elect_is_spelt_as_in_go() {
        assert!(parse("--leader-elect").leader_elect);
        assert!(!parse("--leader-elect=false").leader_elect);
    }
}
