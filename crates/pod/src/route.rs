//! What a restore takes from `backup.podTemplate`, so that it reaches whatever a drill does.

use api::{AdditionalMetadata, Backup, Location, Restore, Template};
use k8s_openapi::api::core::v1::{PodSpec, Volume};
use serde_json::{Map, Value, json};

use crate::backups::AGENT_CONTAINER;
use crate::restore::RESTORE_CONTAINER;
use crate::template;

/// The backups' way into the store that a restore reads.
#[derive(Clone, Copy, Debug)]
pub struct Route<'a> {
    template: &'a Template,
    store: &'a Location,
}

impl<'a> Route<'a> {
    /// There is none into another bucket, where the backups' proxy or account could be in the way.
    pub fn of(restore: &'a Restore, backup: Option<&'a Backup>) -> Option<Self> {
        let (store, backup) = (restore.source.as_ref()?, backup?);
        let template = &backup.pod_template;
        let is_same_bucket =
            store.pvc.is_none() && backup.stores().any(|it| it.shares_holder_with(store));
        is_same_bucket.then_some(Self { template, store })
    }

    /// etcd shares this Pod and must go on finding its peers, so its own names stay.
    pub(crate) fn add_to_member(&self, mut spec: PodSpec) -> PodSpec {
        let (aliases, dns) = (spec.host_aliases.take(), spec.dns_config.take());
        let mut spec = template::apply_to_pod(spec, &self.for_member());
        for alias in aliases.into_iter().flatten() {
            spec.host_aliases.get_or_insert_default().push(alias);
        }
        spec.dns_config = dns.or(spec.dns_config);
        spec
    }

    pub(crate) fn for_member(&self) -> Map<String, Value> {
        self.fields("initContainers", &["hostAliases", "dnsConfig"])
    }

    /// Network policies and identity webhooks go by these.
    pub(crate) fn add_to_metadata(&self, metadata: &mut AdditionalMetadata) {
        let mut asked = self.template.metadata.clone();
        // These name a container that only the backups have.
        asked
            .annotations
            .retain(|key, _| !key.starts_with("container."));
        metadata.labels.extend(asked.labels);
        metadata.annotations.extend(asked.annotations);
    }

    /// For a Pod that only restores.
    pub(crate) fn for_task(&self) -> Map<String, Value> {
        let network = ["hostAliases", "dnsConfig", "dnsPolicy", "hostNetwork"];
        self.fields("containers", &network)
    }

    fn fields(&self, containers: &str, network: &[&str]) -> Map<String, Value> {
        let needs_account = self.store.uses_workload_identity();
        let mut fields = self.template.spec.clone();
        fields.retain(|name, _| {
            network.contains(&name.as_str())
                || (needs_account && name.starts_with("serviceAccount"))
        });
        let asked = template::apply(PodSpec::default(), &self.template.spec);
        let mut agents = asked.containers.into_iter();
        let Some(agent) = agents.find(|it| it.name == AGENT_CONTAINER) else {
            return fields;
        };
        // These hold CAs and tokens. The others are scratch space, or tie the Pod to a node.
        let holds_files =
            |it: &Volume| it.secret.is_some() || it.config_map.is_some() || it.projected.is_some();
        let mut volumes = asked.volumes.unwrap_or_default();
        let mut mounts = agent.volume_mounts.unwrap_or_default();
        volumes.retain(|it| holds_files(it) && mounts.iter().any(|mount| mount.name == it.name));
        mounts.retain(|mount| volumes.iter().any(|it| it.name == mount.name));
        // The members' own template may use the same names.
        let names = volumes.iter_mut().map(|it| &mut it.name);
        for name in names.chain(mounts.iter_mut().map(|it| &mut it.name)) {
            *name = format!("backup-{:x}", api::names::digest(name));
        }
        let restore = json!({
            "name": RESTORE_CONTAINER,
            "env": agent.env.unwrap_or_default(),
            "envFrom": agent.env_from.unwrap_or_default(),
            "volumeMounts": mounts,
        });
        fields.insert(containers.into(), json!([restore]));
        fields.insert("volumes".into(), json!(volumes));
        fields
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restore_takes_the_way_into_the_store_and_nothing_else() {
        let proxy = json!([{"name": "HTTPS_PROXY", "value": "http://proxy:3128"}]);
        let mounts =
            json!([{"name": "ca", "mountPath": "/ca"}, {"name": "scratch", "mountPath": "/s"}]);
        let asked = json!({"labels": {"egress": "s3"}, "annotations": {"container.apparmor/snapshot-agent": "on"}});
        let backup = json!({"destination": {"s3": {"bucket": "b"}}, "podTemplate": {"metadata": asked, "spec": {
            "dnsPolicy": "Default", "serviceAccountName": "backup", "nodeSelector": {"pool": "jobs"},
            "containers": [{"name": "mesh", "image": "mesh"}, {"name": AGENT_CONTAINER, "env": proxy, "volumeMounts": mounts}],
            "volumes": [{"name": "ca", "configMap": {"name": "ca"}}, {"name": "scratch", "emptyDir": {}}],
        }}});
        let backup: Backup = serde_json::from_value(backup).unwrap();
        let mut restore = Restore::default().completed(Some(&backup), "team", "etcd");
        let route = Route::of(&restore, Some(&backup)).unwrap();
        let ca = format!("backup-{:x}", api::names::digest("ca"));
        assert_eq!(
            json!(route.for_member()),
            json!({
                "serviceAccountName": "backup", "volumes": [{"name": ca, "configMap": {"name": "ca"}}],
                "initContainers": [{"name": "restore", "env": proxy, "envFrom": [], "volumeMounts": [{"name": ca, "mountPath": "/ca"}]}],
            })
        );
        assert_eq!(route.for_task()["dnsPolicy"], "Default");
        let mut metadata = serde_json::from_value(json!({"labels": {"egress": "none"}})).unwrap();
        route.add_to_metadata(&mut metadata);
        assert_eq!(json!(metadata), json!({"labels": {"egress": "s3"}}));

        let source = restore.source.as_mut().unwrap();
        source.s3.as_mut().unwrap().bucket = "another".into();
        assert!(Route::of(&restore, Some(&backup)).is_none());
    }
}
