//! The operator's own observation of a cluster, made from outside it.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use api::{EtcdCluster, names};
use futures::future::{join_all, try_join_all};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, ResourceExt};
use observe::{Cache, Key, Observer, Recalled};
use plan::{Images, Observed, Site};

use crate::keys::etcd_container;
use crate::kubernetes::{Kubernetes, call, words};
use crate::operator::{DEFAULT_REPOSITORY, Operator};
use crate::target::Target;
use crate::tunnel::Tunnel;

pub async fn at(
    kube: &Kubernetes,
    cluster: EtcdCluster,
    notes: &mut Vec<String>,
) -> Result<Observed> {
    let name = cluster.name_any();
    let target = Target {
        kube,
        name: name.clone(),
        object: Ok(cluster.clone()),
        pod: None,
    };
    let (pods, operator) = tokio::join!(target.pods(), Operator::find(kube));
    let pods = pods?;
    let members = Vec::from_iter(pods.iter().map(ResourceExt::name_any));
    let tunnels = try_join_all(
        members
            .iter()
            .map(|it| Tunnel::open(kube, it, names::CLIENT_PORT)),
    )
    .await?;
    let (images, mut site) = match &operator {
        Some(operator) => operator.images_and_site(),
        None => {
            notes.push("The operator's Deployment cannot be read, so its settings are inferred from the Pods.".into());
            let change_log = kube.find(&names::change_log(&name)).await.ok().flatten();
            of_pods(pods.first(), change_log.as_ref())
        }
    };
    if operator.as_ref().is_some_and(|it| !it.is_running()) {
        notes.push("The operator is not running, and takes no step until it is.".into());
    }
    let key = Key {
        namespace: kube.namespace.clone(),
        name: name.clone(),
    };
    let mut observer = Observer::new(kube.client.clone(), images.into(), site.clone().into(), key);
    observer.proposed = Some(cluster.into());
    observer.probes.detours = members
        .iter()
        .cloned()
        .zip(tunnels.iter().map(|it| it.address))
        .collect();
    let mut observe = async || {
        let seen = observer
            .observe(
                &Cache::default(),
                true,
                Recalled {
                    has_disruption_slot: true,
                    ..Recalled::default()
                },
            )
            .await;
        seen.map_err(|error| {
            anyhow!(
                "cannot observe {name} as the operator does: {}",
                words(&error)
            )
        })
    };
    let silent = |seen: &Observed| {
        let ready = seen
            .objects
            .pods
            .iter()
            .filter(|it| it.is_ready() && it.task.is_none());
        Vec::from_iter(
            ready
                .map(|it| it.meta.name.clone())
                .filter(|it| seen.probe_of(it).is_none()),
        )
    };
    let mut seen = observe().await?;
    // The first observation also sets the tunnels up, which on a slow link uses its time up.
    if !silent(&seen).is_empty() {
        seen = observe().await?;
    }
    for member in silent(&seen) {
        let tunnel = members.iter().zip(&tunnels).find(|(it, _)| **it == member);
        if let Some(refusal) = tunnel.and_then(|(_, it)| it.refusal()) {
            bail!("a plan needs every Ready member's answer, and {member} gave none: {refusal}");
        }
    }
    let typed = operator
        .as_ref()
        .and_then(|it| it.setting("cluster-domain"));
    let typed = typed.map(|it| it.trim_matches('.').to_ascii_lowercase());
    site.domain = typed
        .or(domain_in_certificates(&seen))
        .unwrap_or(site.domain);
    seen.site = site.into();
    let nodes = BTreeSet::from_iter(seen.objects.pods.iter().filter_map(|it| it.node.as_ref()));
    let api = Api::<Node>::all(kube.client.clone());
    let nodes = join_all(nodes.into_iter().map(|it| call(api.get(it)))).await;
    let nodes = Vec::from_iter(nodes.into_iter().flatten());
    // With only the members' own nodes, the forecast sees who fits, and moves no one to spread them.
    seen.all_nodes =
        plan::Nodes::from_iter(nodes.iter().map(|it| (it.name_any(), it.into()))).into();
    let draining = nodes.into_iter().filter(plan::is_draining);
    seen.draining = draining.map(|it| (it.name_any(), seen.now)).collect();
    Ok(seen)
}

/// The change log runs the operator's image, and is restarted if that seems to have changed.
fn of_pods(member: Option<&Pod>, change_log: Option<&Pod>) -> (Images, Site) {
    let image = |pod: Option<&Pod>| etcd_container(pod?)?.image.clone();
    let repository = image(member).and_then(|it| Some(it.rsplit_once(":v")?.0.to_owned()));
    let images = Images {
        etcd_repository: repository.unwrap_or(DEFAULT_REPOSITORY.into()),
        operator: image(change_log).or(Some("etcd-operator".into())),
    };
    let context = member.and_then(|it| it.spec.as_ref()?.security_context.as_ref());
    let usual = Site::default();
    let site = Site {
        user: context.map_or(usual.user, |it| it.run_as_user),
        group: context.map_or(usual.group, |it| it.run_as_group),
        ..usual
    };
    (images, site)
}

/// The operator reads the domain in its own Pod. With another one here, certificates would seem
/// due.
fn domain_in_certificates(seen: &Observed) -> Option<String> {
    let own = names::certificates_secret(&seen.name);
    let secret: &Arc<_> = seen.objects.secrets.iter().find(|it| it.meta.name == own)?;
    let prefix = format!("*.{}.{}.svc.", seen.name, seen.namespace);
    let mut names = secret.all_certificates().flat_map(|it| &it.names);
    names
        .find_map(|it| it.strip_prefix(&prefix))
        .map(Into::into)
}
