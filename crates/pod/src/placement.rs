//! What the scheduler is told about a member's Pod.

use api::{MemberSettings, names};
use k8s_openapi::api::core::v1::{
    Affinity, Container, NodeSelectorRequirement, NodeSelectorTerm, PodAffinityTerm,
    PodAntiAffinity, PodSpec, Toleration, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use crate::{ETCD_CONTAINER, Parent, etcd, template};

/// The parts of a member's Pod that decide which nodes can take it.
pub fn demands(settings: &MemberSettings) -> PodSpec {
    let spec = PodSpec {
        affinity: settings.affinity.clone(),
        topology_spread_constraints: Some(settings.topology_spread_constraints.clone()),
        containers: vec![Container {
            name: ETCD_CONTAINER.into(),
            resources: Some(etcd::resources(settings.resources.as_ref())),
            ..Container::default()
        }],
        ..PodSpec::default()
    };
    template::apply_to_pod(spec, &settings.pod_template.spec)
}

/// `spec.affinity`, which keeps members apart unless it is empty or speaks of other Pods itself.
pub(crate) fn affinity(parent: Parent, settings: &MemberSettings) -> Affinity {
    let mut affinity = settings.affinity.clone().unwrap_or_default();
    let has_say = affinity.pod_affinity.is_some() || affinity.pod_anti_affinity.is_some();
    if settings.affinity.is_none() || (affinity.node_affinity.is_some() && !has_say) {
        affinity.pod_anti_affinity = Some(prefer_apart(parent));
    }
    affinity
}

fn prefer_apart(parent: Parent) -> PodAntiAffinity {
    let domains = [(100, names::NODE_LABEL), (50, names::ZONE_LABEL)];
    let terms = domains.map(|(weight, key)| WeightedPodAffinityTerm {
        weight,
        pod_affinity_term: PodAffinityTerm {
            topology_key: key.into(),
            label_selector: Some(LabelSelector {
                match_labels: Some(parent.member_selector()),
                match_expressions: None,
            }),
            ..PodAffinityTerm::default()
        },
    });
    PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(terms.into()),
        ..PodAntiAffinity::default()
    }
}

/// Spreads a successor as if these members had left already, so that it takes the place of one.
/// Required anti-affinity still counts them.
pub fn overlook(spec: &mut PodSpec, members: Vec<String>) {
    if members.is_empty() {
        return;
    }
    let others = LabelSelectorRequirement {
        key: names::COMPONENT_LABEL.into(),
        operator: "NotIn".into(),
        values: Some(members),
    };
    let apart = spec
        .affinity
        .iter_mut()
        .flat_map(|it| &mut it.pod_anti_affinity);
    let preferred = apart
        .flat_map(|it| {
            it.preferred_during_scheduling_ignored_during_execution
                .iter_mut()
                .flatten()
        })
        .map(|it| &mut it.pod_affinity_term.label_selector);
    let spread = spec.topology_spread_constraints.iter_mut().flatten();
    for selector in preferred
        .chain(spread.map(|it| &mut it.label_selector))
        .flatten()
    {
        selector
            .match_expressions
            .get_or_insert_default()
            .push(others.clone());
    }
}

/// Keeps the Pod to nodes that have the label `key`, with another value than these.
pub fn avoid(spec: &mut PodSpec, key: &str, values: Vec<String>) {
    let rules = [rule(key, "Exists", None), rule(key, "NotIn", Some(values))];
    for term in required_terms(spec) {
        term.match_expressions
            .get_or_insert_default()
            .extend(rules.clone());
    }
}

/// As `nodeName` does, it passes over taints that only keep the scheduler away.
pub(crate) fn require_node(spec: &mut PodSpec, node: String) {
    spec.tolerations.get_or_insert_default().push(Toleration {
        operator: Some("Exists".into()),
        effect: Some("NoSchedule".into()),
        ..Toleration::default()
    });
    let is_it = rule("metadata.name", "In", Some(vec![node]));
    for term in required_terms(spec) {
        term.match_fields
            .get_or_insert_default()
            .push(is_it.clone());
    }
}

fn rule(key: &str, operator: &str, values: Option<Vec<String>>) -> NodeSelectorRequirement {
    NodeSelectorRequirement {
        key: key.into(),
        operator: operator.into(),
        values,
    }
}

/// A node has to match any one of them, so a further rule goes into each. There is at least one.
fn required_terms(spec: &mut PodSpec) -> &mut [NodeSelectorTerm] {
    let nodes = spec
        .affinity
        .get_or_insert_default()
        .node_affinity
        .get_or_insert_default();
    let required = nodes
        .required_during_scheduling_ignored_during_execution
        .get_or_insert_default();
    if required.node_selector_terms.is_empty() {
        required
            .node_selector_terms
            .push(NodeSelectorTerm::default());
    }
    &mut required.node_selector_terms
}
