//! Whether a member's new Pod could run on its node. A volume may hold the member there, so one
//! that does not fit is never restarted: it gets a successor first.
//!
//! Only what is certain counts. Rules about other Pods than the members are not followed.

use std::collections::{BTreeMap, BTreeSet};

use api::{EtcdCluster, State, names};
use k8s_openapi::api::core::v1::{PodSpec, TopologySpreadConstraint};
use pod::metadata::{Child, Map, allowed_extra, asked_extra};
use pod::placement::demands;

use crate::assess::Goal;
use crate::facts::places::place;
use crate::facts::{Facts, Member};
use crate::input::nodes::selects;
use crate::input::{Amounts, NodeView, Objects};

/// Whether the spec requests more of some resource than a member has.
pub fn asks_for_more(cluster: &EtcdCluster, objects: &Objects) -> bool {
    let asked = &cluster.spec.settings;
    let mut differing = objects
        .members
        .iter()
        .map(|it| &it.spec.settings)
        .filter(|it| {
            it.resources != asked.resources || it.pod_template.spec != asked.pod_template.spec
        });
    let requests = |settings| Amounts::requested_by(&demands(settings));
    differing.any(|has| requests(asked).above(&requests(has)).next().is_some())
}

/// Why each working member that does not fit does not, by its name.
pub fn misfits(cluster: &Facts, goal: &Goal) -> BTreeMap<String, String> {
    let fit = Fit {
        cluster,
        goal,
        pod: demands(&goal.settings),
    };
    let working = cluster
        .members
        .iter()
        .filter(|it| it.state() >= State::Sealed && !it.is_down());
    working
        .filter_map(|it| Some((it.name.clone(), fit.obstacle(it)?)))
        .collect()
}

/// Whether a new member could go to this node, if it were empty.
pub fn has_room(pod: &PodSpec, name: &str, node: &NodeView) -> bool {
    node.is_selected_by(name, pod)
        && node
            .untolerated(pod.tolerations.as_deref().unwrap_or_default())
            .is_none()
        && Amounts::requested_by(pod)
            .above(&node.allocatable)
            .next()
            .is_none()
}

/// Whether some other node could take the member's successor, once the member has left.
pub fn frees_a_place(cluster: &Facts, goal: &Goal, member: &Member) -> bool {
    let fit = Fit {
        cluster,
        goal,
        pod: demands(&goal.settings),
    };
    let own = member.pod.and_then(|it| it.node.as_ref());
    cluster.seen.all_nodes.iter().any(|(name, node)| {
        Some(name) != own
            && node.ready_since.is_some()
            && has_room(&fit.pod, name, node)
            && fit
                .excluded_by(member, |key| node.labels.get(key).map(String::as_str))
                .is_none()
    })
}

struct Fit<'a> {
    cluster: &'a Facts<'a>,
    goal: &'a Goal,
    pod: PodSpec,
}

impl Fit<'_> {
    fn obstacle(&self, member: &Member) -> Option<String> {
        let name = member.pod?.node.as_ref()?;
        let of_node = || {
            let node = self.cluster.seen.all_nodes.get(name)?;
            (!node.is_selected_by(name, &self.pod))
                .then(|| format!("node {name} does not match the node selector or the affinity"))
                .or_else(|| self.taint(member, name, node))
                .or_else(|| self.shortage(member, name, node))
                .or_else(|| self.skew(member, name))
        };
        of_node().or_else(|| self.neighbour(member))
    }

    fn taint(&self, member: &Member, name: &str, node: &NodeView) -> Option<String> {
        node.taints.first()?;
        // What admission gave the old Pod, it will give the new one.
        let asked_before = member
            .object
            .and_then(|it| demands(&it.spec.settings).tolerations);
        let mut tolerations = member.pod?.tolerations.clone();
        tolerations.retain(|it| !asked_before.iter().flatten().any(|asked| asked == it));
        tolerations.extend(self.pod.tolerations.iter().flatten().cloned());
        let taint = &node.untolerated(&tolerations)?.key;
        Some(format!("node {name} has the taint {taint}"))
    }

    fn shortage(&self, member: &Member, name: &str, node: &NodeView) -> Option<String> {
        let pod_of = |it: &Member| Some(Amounts::requested_by(&demands(&it.object?.spec.settings)));
        member
            .pod
            .filter(|it| it.settings_digest != Some(self.goal.digest))?;
        let has = pod_of(member)?;
        let wants = Amounts::requested_by(&self.pod);
        let others = self.cluster.seen.requests_of_others.get(name).cloned();
        let neighbours = self
            .others(member)
            .filter(|it| it.pod.is_some_and(|it| it.node.as_deref() == Some(name)));
        let all = neighbours
            .filter_map(pod_of)
            .fold(others.unwrap_or_default().plus(&wants), |sum, it| {
                sum.plus(&it)
            });
        let resource = wants
            .above(&has)
            .find(|it| all.get(it) > node.allocatable.get(it))?;
        Some(format!("node {name} has too little {resource} left"))
    }

    fn skew(&self, member: &Member, name: &str) -> Option<String> {
        // A voter that is between two Pods comes back to its place.
        if self
            .cluster
            .voters()
            .any(|it| it.lasting_pod().is_none_or(|it| it.node.is_none()))
        {
            return None;
        }
        let all = self.pod.topology_spread_constraints.iter().flatten();
        let mut hard = all.filter(|it| it.when_unsatisfiable == "DoNotSchedule");
        let key = &hard.find(|it| self.is_too_skewed(member, it))?.topology_key;
        Some(format!(
            "node {name} does not meet the topology spread over {key}"
        ))
    }

    fn is_too_skewed(&self, member: &Member, rule: &TopologySpreadConstraint) -> bool {
        let key = &rule.topology_key;
        let Some(own) = place(self.cluster, member, key) else {
            return true;
        };
        let counts_member = |it: &&Member| selects(rule.label_selector.as_ref(), &self.labels(it));
        let count = |domain: &str| {
            let there = self
                .others(member)
                .filter(|it| place(self.cluster, it, key) == Some(domain));
            there.filter(counts_member).count() as i32
        };
        let tolerations = self.pod.tolerations.as_deref().unwrap_or_default();
        let nodes = self.cluster.seen.all_nodes.iter().filter(|(name, node)| {
            (rule.node_affinity_policy.as_deref() == Some("Ignore")
                || node.is_selected_by(name, &self.pod))
                && (rule.node_taints_policy.as_deref() != Some("Honor")
                    || node.untolerated(tolerations).is_none())
        });
        let domains = BTreeSet::from_iter(nodes.filter_map(|(_, node)| node.labels.get(key)));
        let least = match rule
            .min_domains
            .is_some_and(|it| (domains.len() as i32) < it)
        {
            true => 0,
            false => domains.iter().map(|it| count(it)).min().unwrap_or(0),
        };
        count(own) + i32::from(counts_member(&member)) - least > rule.max_skew
    }

    fn neighbour(&self, member: &Member) -> Option<String> {
        let other = self.excluded_by(member, |key| place(self.cluster, member, key))?;
        Some(format!("it may not run beside {other}"))
    }

    /// The other member that keeps a Pod off the node whose labels `label` gives.
    fn excluded_by<'a>(
        &'a self,
        member: &'a Member,
        label: impl Fn(&str) -> Option<&'a str>,
    ) -> Option<&'a str> {
        let shares = |other: &Member, key: &str| {
            label(key).is_some_and(|it| place(self.cluster, other, key) == Some(it))
        };
        let apart = self
            .pod
            .affinity
            .iter()
            .flat_map(|it| &it.pod_anti_affinity);
        let terms = apart.flat_map(|it| {
            it.required_during_scheduling_ignored_during_execution
                .iter()
                .flatten()
        });
        let here = self.cluster.parent.namespace;
        let terms = terms.filter(|it| {
            it.namespaces
                .as_ref()
                .is_none_or(|all| all.is_empty() || all.iter().any(|it| it == here))
        });
        let other = self.others(member).find(|other| {
            (self.pod.host_network == Some(true) && shares(other, names::NODE_LABEL))
                || terms.clone().any(|it| {
                    shares(other, &it.topology_key)
                        && selects(it.label_selector.as_ref(), &self.labels(other))
                })
        })?;
        Some(&other.name)
    }

    fn others<'a>(&'a self, member: &'a Member) -> impl Iterator<Item = &'a Member<'a>> {
        self.cluster
            .members
            .iter()
            .filter(|it| it.name != member.name && it.lasting_pod().is_some())
    }

    fn labels(&self, member: &Member) -> Map {
        let mut labels =
            allowed_extra(&asked_extra(&self.goal.settings, Child::Pod), Child::Pod).labels;
        labels.extend(self.cluster.parent.labels(Some(&member.name)));
        labels
    }
}
