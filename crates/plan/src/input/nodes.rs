//! A Node, trimmed to what the scheduler goes by.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, NodeSelectorTerm, PodSpec, Taint, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::Timestamp;
use kube::core::{Selector, SelectorExt};
use pod::metadata::Map;

use crate::input::Amounts;

/// By name.
pub type Nodes = BTreeMap<String, NodeView>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeView {
    pub labels: Map,
    /// Those that keep a new Pod away.
    pub taints: Vec<Taint>,
    pub allocatable: Amounts,
    /// None while it is not Ready.
    pub ready_since: Option<Timestamp>,
}

impl From<&Node> for NodeView {
    fn from(node: &Node) -> Self {
        let (spec, status) = (node.spec.as_ref(), node.status.as_ref());
        let taints = spec.into_iter().flat_map(|it| it.taints.iter().flatten());
        // A controller adds this taint a moment after the cordon.
        let cordon = spec
            .filter(|it| it.unschedulable == Some(true))
            .map(|_| Taint {
                key: "node.kubernetes.io/unschedulable".into(),
                effect: "NoSchedule".into(),
                ..Taint::default()
            });
        let mut conditions = status
            .into_iter()
            .flat_map(|it| it.conditions.iter().flatten());
        let ready = conditions.find(|it| it.type_ == "Ready" && it.status == "True");
        Self {
            labels: node.metadata.labels.clone().unwrap_or_default(),
            taints: taints
                .filter(|it| it.effect != "PreferNoSchedule")
                .cloned()
                .chain(cordon)
                .collect(),
            allocatable: status
                .and_then(|it| it.allocatable.as_ref())
                .map(Amounts::of)
                .unwrap_or_default(),
            ready_since: ready.map(|it| {
                it.last_transition_time
                    .as_ref()
                    .map(|it| it.0)
                    .unwrap_or_default()
            }),
        }
    }
}

impl NodeView {
    /// Whether the Pod's `nodeSelector` and required node affinity allow this node.
    pub(crate) fn is_selected_by(&self, name: &str, pod: &PodSpec) -> bool {
        let mut wanted = pod.node_selector.iter().flatten();
        let affinity = pod
            .affinity
            .as_ref()
            .and_then(|it| it.node_affinity.as_ref());
        let required = affinity.and_then(|it| {
            it.required_during_scheduling_ignored_during_execution
                .as_ref()
        });
        wanted.all(|(key, value)| self.labels.get(key) == Some(value))
            && required.is_none_or(|it| {
                it.node_selector_terms
                    .iter()
                    .any(|term| self.matches(name, term))
            })
    }

    fn matches(&self, name: &str, term: &NodeSelectorTerm) -> bool {
        let labels = term.match_expressions.iter().flatten();
        let labels = labels.map(|it| (it, self.labels.get(&it.key).map(String::as_str)));
        let fields = term
            .match_fields
            .iter()
            .flatten()
            .map(|it| (it, Some(name)));
        let mut rules = labels.chain(fields).peekable();
        rules.peek().is_some()
            && rules.all(|(rule, found)| {
                let values = rule.values.as_deref().unwrap_or_default();
                let is_listed = values.iter().any(|it| Some(it.as_str()) == found);
                let number = |text: &str| text.parse::<i64>().ok();
                let numbers = found
                    .and_then(number)
                    .zip(values.first().and_then(|it| number(it)));
                match rule.operator.as_str() {
                    "In" => is_listed,
                    "NotIn" => !is_listed,
                    "Exists" => found.is_some(),
                    "DoesNotExist" => found.is_none(),
                    "Gt" => numbers.is_some_and(|(found, bound)| found > bound),
                    "Lt" => numbers.is_some_and(|(found, bound)| found < bound),
                    _ => false,
                }
            })
    }

    pub(crate) fn untolerated(&self, tolerations: &[Toleration]) -> Option<&Taint> {
        self.taints
            .iter()
            .find(|taint| !tolerations.iter().any(|it| tolerates(it, taint)))
    }
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let allows = |asked: &Option<String>, found: &str| {
        asked
            .as_deref()
            .is_none_or(|it| it.is_empty() || it == found)
    };
    allows(&toleration.key, &taint.key)
        && allows(&toleration.effect, &taint.effect)
        && (toleration.operator.as_deref() == Some("Exists")
            || toleration.value.as_deref().unwrap_or_default()
                == taint.value.as_deref().unwrap_or_default())
}

/// A missing selector selects nothing, and an empty one everything.
pub fn selects(selector: Option<&LabelSelector>, labels: &Map) -> bool {
    selector.is_some_and(|it| Selector::try_from(it.clone()).is_ok_and(|it| it.matches(labels)))
}
