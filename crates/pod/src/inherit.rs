//! What the other Pods take from the members' settings, so that they run wherever members do.

use std::collections::BTreeSet;

use api::{AdditionalMetadata, EtcdClusterSpec, Location, MemberSettings, Template};
use k8s_openapi::api::core::v1::{Affinity, Container, PodSpec};
use serde_json::{Map, Value, json};

use crate::metadata::{Child, allowed_extra, asked_extra};
use crate::{ETCD_CONTAINER, placement};

/// The fields of `podTemplate.spec` that any Pod may need, to be admitted or to find its way.
const SURROUNDINGS: &[&str] = &[
    "dnsConfig",
    "hostAliases",
    "hostUsers",
    "imagePullSecrets",
    "os",
    "preemptionPolicy",
    "priority",
    "priorityClassName",
    "runtimeClassName",
    "schedulerName",
    "securityContext",
    "serviceAccount",
    "serviceAccountName",
];

/// The spec for agents to take after. An edit reaches them only once some member has it, so one that
/// cannot work stops no backup. Tolerations and metadata cannot be in the way, and count at once.
pub fn proven<'a>(
    asked: &EtcdClusterSpec,
    uses_tls: bool,
    mut of_members: impl Iterator<Item = &'a MemberSettings> + Clone,
) -> EtcdClusterSpec {
    let (mut spec, wanted) = (asked.clone(), &asked.settings);
    spec.tls.take_if(|_| !uses_tls);
    let has_it = |it: &MemberSettings| {
        (&it.pod_template.spec, &it.affinity, &it.resources)
            == (
                &wanted.pod_template.spec,
                &wanted.affinity,
                &wanted.resources,
            )
    };
    if let Some(has) = of_members
        .clone()
        .next()
        .filter(|_| !of_members.any(has_it))
    {
        let settings = &mut spec.settings;
        (settings.affinity, settings.resources) = (has.affinity.clone(), has.resources.clone());
        settings
            .pod_template
            .spec
            .clone_from(&has.pod_template.spec);
        let tolerations = placement::demands(wanted).tolerations;
        settings
            .pod_template
            .spec
            .extend(tolerations.map(|it| ("tolerations".into(), json!(it))));
    }
    spec
}

/// For a Pod that works on a member's volume.
pub fn for_task(settings: &MemberSettings) -> Template {
    let demands = placement::demands(settings);
    let mut spec = surroundings(settings, &demands);
    spec.extend(node_choice(&demands));
    Template {
        metadata: metadata(settings, &demands),
        spec,
    }
}

/// For a Pod that reaches `store`. Each field that its `own` template sets replaces the members'.
pub fn for_agent(settings: &MemberSettings, own: &Template, store: &Location) -> Template {
    let demands = placement::demands(settings);
    let mut spec = surroundings(settings, &demands);
    if store.pvc.is_none() {
        spec.extend(node_choice(&demands));
    } else if let Some(Value::Object(context)) = spec.get_mut("securityContext") {
        // A volume decides for itself which nodes can mount it, and its files keep their owner.
        context.retain(|name, _| !["runAsUser", "runAsGroup", "fsGroup"].contains(&name.as_str()));
    }
    if store.uses_workload_identity() || own.spec.contains_key("serviceAccount") {
        spec.retain(|name, _| !name.starts_with("serviceAccount"));
    }
    // These two must agree with the class.
    if own.spec.contains_key("priorityClassName") {
        spec.retain(|name, _| name != "priority" && name != "preemptionPolicy");
    }
    if ["affinity", "nodeSelector", "nodeName"]
        .iter()
        .any(|it| own.spec.contains_key(*it))
    {
        spec.retain(|name, _| name != "affinity" && name != "nodeSelector");
    }
    spec.extend(own.spec.clone());
    let mut metadata = metadata(settings, &demands);
    for (all, own) in [
        (&mut metadata.labels, &own.metadata.labels),
        (&mut metadata.annotations, &own.metadata.annotations),
    ] {
        if !own.is_empty() {
            all.clone_from(own);
        }
    }
    Template { metadata, spec }
}

/// A quota that makes members have a CPU limit asks the same of an agent.
pub fn cpu_limit(settings: &MemberSettings, agent: &mut Container) -> Option<()> {
    let mut containers = placement::demands(settings).containers.into_iter();
    let etcd = containers.find(|it| it.name == ETCD_CONTAINER)?;
    let limit = etcd.resources?.limits?.remove("cpu")?;
    let resources = agent.resources.as_mut()?;
    let request = resources.requests.as_mut()?.get_mut("cpu")?;
    if api::thousandths(request) > api::thousandths(&limit) {
        request.clone_from(&limit);
    }
    resources
        .limits
        .get_or_insert_default()
        .insert("cpu".into(), limit);
    Some(())
}

fn surroundings(settings: &MemberSettings, demands: &PodSpec) -> Map<String, Value> {
    let mut fields = settings.pod_template.spec.clone();
    fields.retain(|name, _| SURROUNDINGS.contains(&name.as_str()));
    fields.extend(
        demands
            .tolerations
            .iter()
            .map(|it| ("tolerations".into(), json!(it))),
    );
    // The other policies go with the members' network, which these Pods do not share.
    if demands.dns_policy.as_deref() == Some("None") {
        fields.insert("dnsPolicy".into(), "None".into());
    }
    fields
}

fn node_choice(demands: &PodSpec) -> impl Iterator<Item = (String, Value)> {
    let node_affinity = demands
        .affinity
        .as_ref()
        .and_then(|it| it.node_affinity.clone());
    let affinity = node_affinity.map(|it| Affinity {
        node_affinity: Some(it),
        ..Affinity::default()
    });
    let fields = [
        ("affinity", json!(affinity)),
        ("nodeSelector", json!(demands.node_selector)),
    ];
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| (name.into(), value))
}

fn metadata(settings: &MemberSettings, demands: &PodSpec) -> AdditionalMetadata {
    let mut extra = allowed_extra(&asked_extra(settings, Child::Pod), Child::Pod);
    let counted = counted_labels(demands);
    extra.labels.retain(|key, _| !counted.contains(key));
    // These name a container or a port that only members have.
    extra
        .annotations
        .retain(|key, _| !key.starts_with("container.") && !key.starts_with("prometheus.io/"));
    extra
}

/// The labels by which members keep apart. A Pod with those would be kept off the members' nodes,
/// or keep a member off its own.
fn counted_labels(demands: &PodSpec) -> BTreeSet<String> {
    let apart = demands.affinity.iter().flat_map(|it| &it.pod_anti_affinity);
    let terms = apart.flat_map(|it| {
        let preferred = it
            .preferred_during_scheduling_ignored_during_execution
            .iter()
            .flatten();
        let required = it
            .required_during_scheduling_ignored_during_execution
            .iter()
            .flatten();
        required.chain(preferred.map(|it| &it.pod_affinity_term))
    });
    let spread = demands.topology_spread_constraints.iter().flatten();
    let selectors = terms
        .map(|it| &it.label_selector)
        .chain(spread.map(|it| &it.label_selector));
    let keys = selectors.flatten().flat_map(|it| {
        let expressions = it.match_expressions.iter().flatten().map(|it| &it.key);
        expressions.chain(it.match_labels.iter().flat_map(|it| it.keys()))
    });
    keys.cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inherited(own: Value, store: Value) -> Value {
        let apart = json!({"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "db"}}});
        let settings = json!({
            "version": "3.6.18",
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
            "additionalMetadata": {"labels": {"app": "db", "team": "a"}, "annotations": {"prometheus.io/port": "2381"}},
            "podTemplate": {"spec": {"nodeSelector": {"pool": "db"}, "serviceAccountName": "db", "hostNetwork": true, "tolerations": [{"key": "db"}]}},
        });
        fn typed<T: serde::de::DeserializeOwned>(value: Value) -> T {
            serde_json::from_value(value).unwrap()
        }
        json!(for_agent(&typed(settings), &typed(own), &typed(store)))
    }

    #[test]
    fn an_agent_takes_what_lets_it_run_and_nothing_that_would_keep_it_away() {
        let store =
            json!({"s3": {"endpoint": "", "bucket": "b", "credentialsSecretRef": {"name": "s"}}});
        let spec = json!({"nodeSelector": {"pool": "db"}, "serviceAccountName": "db", "tolerations": [{"key": "db"}]});
        assert_eq!(
            inherited(json!({}), store.clone()),
            json!({"metadata": {"labels": {"team": "a"}}, "spec": spec})
        );
        let own = json!({"metadata": {"labels": {"job": "backup"}}, "spec": {"nodeName": "n", "tolerations": []}});
        let found = inherited(own.clone(), store);
        assert_eq!(found["metadata"], own["metadata"]);
        assert_eq!(
            found["spec"],
            json!({"nodeName": "n", "serviceAccountName": "db", "tolerations": []})
        );
    }

    #[test]
    fn the_store_keeps_its_say_on_the_account_and_the_node() {
        let by_account = inherited(json!({}), json!({"s3": {"endpoint": "", "bucket": "b"}}));
        assert!(by_account["spec"]["serviceAccountName"].is_null());
        let on_a_volume = inherited(json!({}), json!({"pvc": {"claimName": "c"}}));
        assert_eq!(
            on_a_volume["spec"],
            json!({"serviceAccountName": "db", "tolerations": [{"key": "db"}]})
        );
    }
}
