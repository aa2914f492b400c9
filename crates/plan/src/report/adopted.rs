//! What status says about members that were taken over.

use api::{MemberSettings, Reason, Version};

use crate::assess::Assessment;
use crate::facts::Member;
use crate::facts::held::is_held;
use crate::facts::member::running_version;
use crate::output::Verdict;

const RESTART: &str = "edit the spec, or set spec.restartedAt to any new text, and the members are restarted one at a time";

/// The Go operator writes `1000m` back as `1`, so they cannot be compared as text.
fn amounts(settings: &MemberSettings) -> [Vec<(String, Option<f64>)>; 2] {
    let resources = settings.resources.clone().unwrap_or_default();
    [resources.requests, resources.limits].map(|list| {
        let each = list.into_iter().flatten();
        each.map(|(name, it)| (name, api::thousandths(&it)))
            .collect()
    })
}

/// The fields of the spec that a held member does not have.
fn differences(cluster: &Assessment, member: &Member) -> Vec<&'static str> {
    let Some(object) = member.object.filter(|_| is_held(cluster, member)) else {
        return Vec::new();
    };
    let (has, asked) = (&object.spec.settings, &cluster.spec.settings);
    let version = Version::parse(running_version(member)).or(Version::parse(&has.version));
    let size = member
        .volume
        .map(|it| it.requested_bytes)
        .or(api::bytes(&has.storage.size));
    let fields = [
        ("version", version == Version::parse(&asked.version)),
        ("storage.size", size >= api::bytes(&asked.storage.size)),
        ("resources", amounts(has) == amounts(asked)),
        ("options", has.options == asked.options),
        ("affinity", has.affinity == asked.affinity),
        (
            "topologySpreadConstraints",
            has.topology_spread_constraints == asked.topology_spread_constraints,
        ),
        (
            "imagePullSecrets",
            has.image_pull_secrets == asked.image_pull_secrets,
        ),
        (
            "imageRepository",
            has.image_repository == asked.image_repository,
        ),
        (
            "podTemplate",
            has.pod_template.spec == asked.pod_template.spec,
        ),
    ];
    fields
        .into_iter()
        .filter(|(_, agrees)| !agrees)
        .map(|(field, _)| field)
        .collect()
}

/// What to say in place of "Reconciled".
pub fn drift(cluster: &Assessment) -> Option<Verdict> {
    let describe = |member: &Member| {
        let fields = differences(cluster, member);
        (!fields.is_empty()).then(|| format!("{} ({})", member.name, fields.join(", ")))
    };
    let drifted = Vec::from_iter(cluster.members.iter().filter_map(describe));
    let message = format!(
        "the Go operator left members that differ from the spec: {}; {RESTART}",
        drifted.join(", ")
    );
    (!drifted.is_empty()).then_some(Verdict(false, Reason::Drifted, message))
}

/// Only a cluster that was taken over has this condition.
pub fn sealed(cluster: &Assessment) -> Option<Verdict> {
    cluster.members.first()?.identity.adopted_at?;
    let is_unsealed = |member: &&Member| member.pod.is_some_and(|pod| pod.inherited.is_some());
    let unsealed = Vec::from_iter(
        cluster
            .members
            .iter()
            .filter(is_unsealed)
            .map(|it| it.name.as_str()),
    );
    Some(match unsealed.is_empty() {
        true => Verdict(
            true,
            Reason::Sealed,
            "no Pod of the Go operator's is left".into(),
        ),
        false => Verdict(
            false,
            Reason::AdoptedPodsUnsealed,
            format!(
                "these Pods are the Go operator's, and could start empty after losing their data: {}; {RESTART}",
                unsealed.join(", ")
            ),
        ),
    })
}
