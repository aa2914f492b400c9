//! Nodes' labels and taints, the scheduler's rules, quotas, and links between nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::names::{self, NODE_LABEL, ZONE_LABEL};
use api::{Id, OnQuorumLoss};
use k8s_openapi::api::core::v1::{Pod, PodAffinityTerm, PodSpec, Taint};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use plan::{Amounts, NodeView};
use serde_json::json;

use crate::api_server::Rejection;
use crate::world::{NODES, Sandbox, World};

const NODE_MEMORY: u64 = 8 << 30;
const TAINT: &str = "dedicated";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Places {
    /// The nodes are dealt out to three zones in turn.
    Zones,
    /// Only so many nodes, counted from the first, are without a taint.
    TaintFrom(usize),
    /// So many MiB may be requested by the members together.
    MemoryQuota(u64),
    /// So many MiB may be requested for each volume.
    StorageQuota(u64),
    RequestMemory(u64),
    Size(u64),
    RequireApart,
    RequireZonesApart,
    /// The model's scheduler does not enforce it, and its preferences come to the same.
    RequireSpread,
    /// The first three nodes are pool 0, and the others pool 1.
    SelectPool(usize),
    Tolerate,
    /// Takes back the edits above.
    Revert,
    /// Between the leader's node and one follower's.
    BreakLink,
    /// The leader goes on counting this follower as disconnected, though they exchange messages.
    DoubtFollower(usize),
    /// Ends the taints, the quotas and the broken link.
    Relent,
    OnQuorumLoss(OnQuorumLoss),
}

impl Places {
    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        match rng.u32(..12) {
            0 => Self::Zones,
            1 | 2 => Self::TaintFrom(rng.usize(..=NODES)),
            3 => Self::MemoryQuota(rng.u64(600..2000)),
            4 | 5 => Self::RequestMemory([200, 1000, 9000][rng.usize(..3)]),
            6 => Self::Size([100, 800, 5000][rng.usize(..3)]),
            7 => Self::RequireApart,
            8 => Self::SelectPool(rng.usize(..3)),
            9 => Self::Tolerate,
            10 => Self::StorageQuota(2000),
            _ => Self::Revert,
        }
    }
}

#[derive(Clone, Default)]
pub struct Site {
    has_zones: bool,
    tainted: BTreeSet<usize>,
    memory_quota: Option<u64>,
    storage_quota: Option<u64>,
    pub broken_link: Option<[usize; 2]>,
    /// A member, and the peer that it never counts as connected.
    pub doubt: Option<(Id, Id)>,
    /// The nodes as the operator's watch last had them, and what that was made from.
    views: (Vec<[bool; 4]>, Arc<plan::Nodes>),
}

fn mebibytes(count: u64) -> Quantity {
    Quantity(format!("{count}Mi"))
}

fn memory_of(spec: &PodSpec) -> u64 {
    let resources = spec
        .containers
        .iter()
        .filter_map(|it| it.resources.as_ref());
    let asked = resources.filter_map(|it| {
        it.requests
            .iter()
            .chain(&it.limits)
            .find_map(|it| it.get("memory"))
    });
    asked.filter_map(api::bytes).fold(0, u64::saturating_add)
}

impl World {
    pub fn change_places(&mut self, event: Places) {
        let mut template = |field: &str, value| {
            self.edit_spec(|spec| _ = spec.settings.pod_template.spec.insert(field.into(), value))
        };
        match event {
            Places::SelectPool(pool) => template("nodeSelector", json!({"pool": pool.to_string()})),
            Places::Tolerate => {
                template("tolerations", json!([{"key": TAINT, "operator": "Exists"}]))
            }
            Places::RequireSpread => {
                let rule = json!({"topologyKey": ZONE_LABEL, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}});
                template("topologySpreadConstraints", json!([rule]))
            }
            Places::RequireApart | Places::RequireZonesApart => {
                let key = if event == Places::RequireApart {
                    NODE_LABEL
                } else {
                    ZONE_LABEL
                };
                let members = json!({"matchLabels": {"app.kubernetes.io/name": "etcd"}});
                let term = json!({"topologyKey": key, "labelSelector": members});
                template(
                    "affinity",
                    json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}),
                )
            }
            Places::RequestMemory(count) => self.edit_spec(|spec| {
                let resources = spec.settings.resources.insert(Default::default());
                resources.requests = Some([("memory".into(), mebibytes(count))].into())
            }),
            Places::Size(count) => {
                self.edit_spec(|spec| spec.settings.storage.size = mebibytes(count))
            }
            Places::Revert => self.edit_spec(|spec| {
                (spec.settings.pod_template, spec.settings.resources) = Default::default();
                spec.settings.storage.size = api::Storage::default().size;
            }),
            Places::OnQuorumLoss(policy) => {
                self.edit_spec(|spec| spec.repair.on_quorum_loss = Some(policy))
            }
            Places::Zones => self.site.has_zones = true,
            Places::TaintFrom(first) => self.site.tainted = (first..NODES).collect(),
            Places::MemoryQuota(count) => self.site.memory_quota = Some(count << 20),
            Places::StorageQuota(count) => self.site.storage_quota = Some(count << 20),
            Places::DoubtFollower(index) => {
                self.site.doubt = self.groups.last().and_then(|group| {
                    let mut followers = group.voters().filter(|it| Some(it.id) != group.leader);
                    group.leader.zip(followers.nth(index).map(|it| it.id))
                })
            }
            Places::BreakLink => {
                let leader = self.groups.last().and_then(|it| it.leader);
                let follower = self
                    .running()
                    .map(|it| it.data.member)
                    .find(|it| Some(*it) != leader);
                let nodes = [leader, follower].map(|it| self.node_of(it?));
                self.site.broken_link = nodes[0].zip(nodes[1]).map(Into::into);
            }
            Places::Relent => {
                self.site = Site {
                    has_zones: self.site.has_zones,
                    views: self.site.views.clone(),
                    ..Site::default()
                }
            }
        }
        self.version += 1;
    }

    pub fn node_of(&self, member: Id) -> Option<usize> {
        let mut disks = self.disks.values();
        disks
            .find(|it| it.data.is_some_and(|it| it.member == member))
            .map(|it| it.node)
    }

    pub fn label(&self, node: usize, key: &str) -> Option<String> {
        match key {
            NODE_LABEL => Some(node.to_string()),
            ZONE_LABEL if self.site.has_zones => Some(format!("zone{}", node % 3)),
            "pool" => Some((node / 3).to_string()),
            _ => None,
        }
    }

    pub fn node_views(&mut self) -> Arc<plan::Nodes> {
        let states = Vec::from_iter((0..NODES).map(|node| {
            let is_cordoned =
                !self.cordoned.is_empty() && self.cordoned.contains_key(&node.to_string());
            [
                self.node_unready_since(node).is_none(),
                is_cordoned,
                self.site.tainted.contains(&node),
                self.site.has_zones,
            ]
        }));
        if states != self.site.views.0 {
            let view = |(node, [is_ready, is_cordoned, is_tainted, _]): (usize, &[bool; 4])| {
                let taints = [
                    (is_cordoned, "node.kubernetes.io/unschedulable"),
                    (is_tainted, TAINT),
                ];
                let taints = taints
                    .into_iter()
                    .filter(|(is_set, _)| **is_set)
                    .map(|(_, key)| Taint {
                        key: key.into(),
                        effect: "NoSchedule".into(),
                        ..Taint::default()
                    });
                let labels = [NODE_LABEL, ZONE_LABEL, "pool"]
                    .map(|key| Some((key.into(), self.label(node, key)?)));
                let was = self
                    .site
                    .views
                    .1
                    .get(&node.to_string())
                    .and_then(|it| it.ready_since);
                let allocatable = [
                    ("memory".into(), Quantity(NODE_MEMORY.to_string())),
                    ("cpu".into(), Quantity("8".into())),
                ];
                let view = NodeView {
                    labels: labels.into_iter().flatten().collect(),
                    taints: taints.collect(),
                    allocatable: Amounts::of(&allocatable.into()),
                    ready_since: is_ready.then(|| was.unwrap_or(self.now())),
                };
                (node.to_string(), view)
            };
            let views = Arc::new(states.iter().enumerate().map(view).collect());
            self.site.views = (states, views);
        }
        self.site.views.1.clone()
    }

    fn members_on_nodes(&self) -> impl Iterator<Item = (&Sandbox, usize)> {
        let pods = self.objects.pods.iter().filter(|it| it.task.is_none());
        let sandboxes = pods.map(|it| &self.sandboxes[&it.meta.uid]);
        sandboxes.filter_map(|it| Some((it, it.node?)))
    }

    /// How many of the members that `term` selects are in the same place as `node`.
    fn selected_beside(&self, term: &PodAffinityTerm, node: usize) -> i32 {
        let rules = term
            .label_selector
            .iter()
            .flat_map(|it| it.match_expressions.iter().flatten());
        let overlooked = Vec::from_iter(
            rules
                .filter(|it| it.key == names::COMPONENT_LABEL)
                .flat_map(|it| it.values.iter().flatten()),
        );
        let here = self
            .label(node, &term.topology_key)
            .filter(|_| term.label_selector.is_some());
        let beside = self.members_on_nodes().filter(|(member, there)| {
            here.is_some()
                && self.label(*there, &term.topology_key) == here
                && !overlooked.contains(&&member.name)
        });
        beside.count() as i32
    }

    /// In the scheduler's words.
    pub fn objection(&self, spec: &PodSpec, node: usize) -> Option<&'static str> {
        let affinity = spec.affinity.iter();
        let required = affinity
            .clone()
            .flat_map(|it| &it.node_affinity)
            .flat_map(|it| &it.required_during_scheduling_ignored_during_execution);
        let mut rules = required
            .flat_map(|it| &it.node_selector_terms)
            .flat_map(|it| it.match_expressions.iter().flatten());
        let is_selected = rules.all(|rule| {
            self.label(node, &rule.key).is_some_and(|value| {
                let is_listed = rule.values.iter().flatten().any(|it| *it == value);
                is_listed == (rule.operator == "In")
            })
        }) && (spec.node_selector.iter().flatten())
            .all(|(key, value)| self.label(node, key).as_ref() == Some(value));
        let apart = affinity.flat_map(|it| &it.pod_anti_affinity);
        let mut terms = apart.flat_map(|it| {
            it.required_during_scheduling_ignored_during_execution
                .iter()
                .flatten()
        });
        let is_tolerated = spec
            .tolerations
            .iter()
            .flatten()
            .any(|it| it.key.as_deref() == Some(TAINT));
        if self.site.tainted.contains(&node) && !is_tolerated {
            Some("had untolerated taint")
        } else if !is_selected {
            Some("didn't match Pod's node affinity/selector")
        } else if memory_of(spec) > NODE_MEMORY {
            Some("Insufficient memory")
        } else {
            terms
                .any(|it| self.selected_beside(it, node) > 0)
                .then_some("didn't match pod anti-affinity rules")
        }
    }

    /// The lower, the better the Pod likes the node.
    pub fn dislike(&self, spec: &PodSpec, node: usize) -> i32 {
        let apart = spec.affinity.iter().flat_map(|it| &it.pod_anti_affinity);
        let terms = apart.flat_map(|it| {
            it.preferred_during_scheduling_ignored_during_execution
                .iter()
                .flatten()
        });
        terms
            .map(|it| {
                it.weight
                    .saturating_mul(self.selected_beside(&it.pod_affinity_term, node))
            })
            .fold(0, i32::saturating_add)
    }

    pub fn has_memory_quota(&self) -> bool {
        self.site.memory_quota.is_some()
    }

    /// A dry run is refused too, and the executor then asks the planner's rule about the old Pod.
    pub fn admit_pod(&self, pod: &Pod, is_dry_run: bool) -> Result<(), Rejection> {
        let (Some(limited), Some(spec)) = (self.site.memory_quota, &pod.spec) else {
            return Ok(());
        };
        let used = self
            .members_and_learners()
            .map(|it| memory_of(&it.spec))
            .sum::<u64>();
        let requested = memory_of(spec);
        let refusal = format!(
            "exceeded quota: q, requested: requests.memory={requested}, used: requests.memory={used}, limited: requests.memory={limited}"
        );
        let old = self
            .members_and_learners()
            .find(|it| is_dry_run && pod.metadata.name.as_ref() == Some(&it.name));
        let fits = used.saturating_add(requested) <= limited
            || old.is_some_and(|it| plan::fits_in_place_of(&refusal, &it.spec));
        fits.then_some(()).ok_or(Rejection::Refused)
    }

    fn members_and_learners(&self) -> impl Iterator<Item = &Sandbox> {
        let pods = self.objects.pods.iter().filter(|it| it.task.is_none());
        pods.map(|it| &self.sandboxes[&it.meta.uid])
    }

    pub fn admit_size(&self, size: &Quantity) -> Result<(), Rejection> {
        let fits = self
            .site
            .storage_quota
            .is_none_or(|most| api::bytes(size) <= Some(most));
        fits.then_some(()).ok_or(Rejection::Refused)
    }

    /// The most members in any one place.
    pub fn largest_crowd(&self, key: &str) -> usize {
        let places = Vec::from_iter(
            self.members_on_nodes()
                .filter_map(|(_, node)| self.label(node, key)),
        );
        let count = |place| places.iter().filter(|it| *it == place).count();
        places.iter().map(count).max().unwrap_or(0)
    }
}
