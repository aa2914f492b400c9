//! etcd's cluster version, its space, defragmentation, and the events of a cluster's second day.

use std::sync::Arc;

use api::{
    DefragRule, EtcdDefrag, EtcdDefragPolicy, EtcdDefragPolicySpec, EtcdDefragSpec, Id, LocalRef,
    MaintenanceWindow, Minor, UpdateStrategy, Version,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::jiff::Timestamp;

use crate::Violation;
use crate::raft::{Link, Refusal};
use crate::world::{Data, NAME, NODES, World};

pub const VERSIONS: [&str; 3] = ["3.5.37", "3.6.18", "3.7.5"];
pub const QUOTA_BYTES: i64 = 320 << 20;
pub const BLOATED_BYTES: i64 = 300 << 20;
const LARGE_BYTES: i64 = 40 << 20;
const CHURNED_BYTES: i64 = 295 << 20;

#[derive(Clone, Copy, Debug)]
pub struct ClusterVersion {
    pub minor: Minor,
    pub downgrade: Option<Minor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maintenance {
    /// An index into the three minors.
    Version(usize),
    Surge(bool),
    /// Every member's database grows by history that has since been compacted.
    Bloat,
    /// The same, up to a NOSPACE alarm.
    Fill,
    /// The live keys grow past what a member can scan unnoticed.
    Enlarge,
    /// History that no one has compacted grows to nearly the quota.
    Churn,
    /// Sets `storage.growUpTo`, too low to change the quota.
    AllowGrowth,
    RequestDefrag,
    DeleteDefrags,
    Cordon(usize),
    /// Whether other clusters are using up the limit on disruptions.
    WithholdDisruptionSlot(bool),
    /// Anti-affinity leaves room for only this many members' Pods.
    LimitRoom(usize),
    /// Sets a window that opens in so many hours and lasts ten minutes. None removes it.
    Window(Option<i64>),
    /// Lets planned work go ahead for so many seconds.
    Proceed(i64),
    /// Creates or edits an hourly EtcdDefragPolicy that keeps one run.
    DefragPolicy {
        suspend: bool,
    },
}

impl Maintenance {
    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        match rng.u32(..20) {
            0..=5 => Self::Version(rng.usize(..VERSIONS.len())),
            6 | 7 => Self::Surge(rng.u32(..4) > 0),
            8 => Self::Bloat,
            9 => Self::Fill,
            10 | 11 => Self::RequestDefrag,
            12 => Self::DeleteDefrags,
            13 | 14 => Self::Cordon(rng.usize(..NODES)),
            15 => Self::WithholdDisruptionSlot(true),
            16 => Self::Churn,
            17 => Self::AllowGrowth,
            _ => Self::Enlarge,
        }
    }
}

impl World {
    pub fn maintain(&mut self, event: Maintenance) {
        match event {
            Maintenance::Version(index) => {
                self.edit_spec(|spec| spec.settings.version = VERSIONS[index].into())
            }
            Maintenance::Surge(on) => {
                self.edit_spec(|spec| spec.update_strategy = on.then_some(UpdateStrategy::Surge))
            }
            Maintenance::Bloat | Maintenance::Fill => {
                let members = Vec::from_iter(self.running().map(|etcd| etcd.data));
                self.bloated.extend(members.iter().map(|data| data.member));
                if let Some(data) = members.first().filter(|_| event == Maintenance::Fill) {
                    self.space_alarms.insert(data.group, data.member);
                }
            }
            Maintenance::AllowGrowth => self
                .edit_spec(|spec| spec.settings.storage.grow_up_to = Some(Quantity("4Gi".into()))),
            Maintenance::Enlarge => self.is_large = true,
            Maintenance::Churn => {
                for group in self.groups.iter_mut().filter(|it| it.leader.is_some()) {
                    group.commit += 10;
                    self.is_churned = true;
                }
                self.replicate();
            }
            Maintenance::RequestDefrag => {
                let spec = EtcdDefragSpec {
                    cluster_ref: LocalRef { name: NAME.into() },
                    ttl_seconds_after_finished: Some(100),
                    rule: DefragRule {
                        all: true,
                        ..DefragRule::default()
                    },
                };
                let mut defrag = EtcdDefrag::new(&format!("d{:05}", self.version), spec);
                self.stamp(&mut defrag.metadata);
                self.objects.defrags.push(Arc::new(defrag));
            }
            Maintenance::DeleteDefrags => self.objects.defrags.clear(),
            Maintenance::Cordon(node) => _ = self.cordoned.insert(node.to_string(), self.now()),
            Maintenance::WithholdDisruptionSlot(on) => self.has_disruption_slot = !on,
            Maintenance::LimitRoom(pods) => self.room = pods,
            Maintenance::Window(hours) => {
                let window = hours.map(|it| MaintenanceWindow {
                    schedule: Timestamp::constant(self.seconds + it * 3600, 0)
                        .strftime("%-M %-H %-d %-m *")
                        .to_string(),
                    duration: "10m".into(),
                });
                self.edit_spec(|spec| spec.maintenance_windows = Vec::from_iter(window))
            }
            Maintenance::Proceed(seconds) => {
                let until = Timestamp::constant(self.seconds + seconds, 0).to_string();
                self.annotate(vec![(api::names::PROCEED_ANNOTATION, Some(until))]);
            }
            Maintenance::DefragPolicy { suspend } => self.put_defrag_policy(suspend),
        }
        self.version += 1;
    }

    fn put_defrag_policy(&mut self, suspend: bool) {
        if self.objects.defrag_policies.is_empty() {
            let spec = EtcdDefragPolicySpec {
                cluster_ref: LocalRef { name: NAME.into() },
                schedule: "@hourly".into(),
                history_limit: Some(1),
                ..EtcdDefragPolicySpec::default()
            };
            let mut policy = EtcdDefragPolicy::new("hourly", spec);
            self.stamp(&mut policy.metadata);
            self.objects.defrag_policies.push(policy.into());
        }
        let version = self.next_version();
        let policy = Arc::make_mut(&mut self.objects.defrag_policies[0]);
        (policy.spec.suspend, policy.metadata.resource_version) = (Some(suspend), Some(version));
    }

    /// Whether etcd of this version starts in that group. A wrong one for a member with data is
    /// the operator's fault.
    pub fn accepts_version(&mut self, data: Data, version: Version, is_new: bool) -> bool {
        let minor = version.minor();
        if !self.versions.contains_key(&data.group) {
            self.groups[data.group].log_first_version(minor);
        }
        let cluster = *self.versions.entry(data.group).or_insert(ClusterVersion {
            minor,
            downgrade: None,
        });
        let fits = (cluster.minor.1..=cluster.minor.1 + 1).contains(&minor.1);
        if !fits && !is_new {
            self.note(|| format!("  {version} cannot run in a cluster of {:?}", cluster.minor));
        }
        fits && !(is_new && cluster.downgrade.is_some())
    }

    /// The leader moves the cluster version only while it hears from every member.
    pub fn settle_versions(&mut self) {
        self.move_versions();
        for (index, version) in &self.versions {
            self.groups[*index].log_version(version.minor);
        }
    }

    fn move_versions(&mut self) {
        for (index, group) in self
            .groups
            .iter()
            .enumerate()
            .filter(|(_, group)| group.leader.is_some())
        {
            let runs = |id: Id| {
                let mut sandboxes = self.sandboxes.values();
                let found = sandboxes.find(|it| {
                    self.reachable(it)
                        .is_some_and(|etcd| etcd.data.member == id)
                });
                found.map(|sandbox| sandbox.version.minor())
            };
            let all: Option<Vec<Minor>> = group
                .member_list
                .iter()
                .map(|entry| runs(entry.id))
                .collect();
            let (Some(all), Some(cluster)) = (all, self.versions.get_mut(&index)) else {
                continue;
            };
            let lowest = all.iter().copied().min().unwrap_or(cluster.minor);
            cluster.minor = cluster.downgrade.unwrap_or(lowest.max(cluster.minor));
            cluster
                .downgrade
                .take_if(|target| all.iter().all(|it| it == target));
        }
    }

    pub fn set_downgrade(&mut self, group: usize, target: Option<Minor>) -> Result<(), Refusal> {
        let cluster = self
            .versions
            .get_mut(&group)
            .filter(|_| self.groups[group].leader.is_some())
            .ok_or(Refusal::NoQuorum)?;
        if target.is_some_and(|it| it.1 + 1 != cluster.minor.1 || cluster.downgrade.is_some()) {
            return Err(Refusal::Unhealthy);
        }
        cluster.downgrade = target;
        Ok(())
    }

    pub fn used_bytes(&self) -> i64 {
        match (self.is_churned, self.is_large) {
            (true, _) => CHURNED_BYTES,
            (false, true) => LARGE_BYTES,
            (false, false) => 0,
        }
    }

    /// In the model, any compaction frees all history. The files keep their size.
    pub fn compact(&mut self, group: usize, revision: i64) -> Result<(), Refusal> {
        self.groups[group].leader.ok_or(Refusal::NoQuorum)?;
        if self.compacted.get(&group) >= Some(&revision) {
            return Err(Refusal::NotFound);
        }
        self.compacted.insert(group, revision);
        if std::mem::take(&mut self.is_churned) {
            let members = self.groups[group].member_list.iter();
            self.bloated.extend(members.map(|it| it.id));
        }
        Ok(())
    }

    pub fn is_defragmenting(&self, member: Id) -> bool {
        self.defragmenting
            .get(&member)
            .is_some_and(|until| self.seconds < *until)
    }

    pub fn defragment(&mut self, name: &str, data: Data, was_foreseeable: bool) {
        let (group, link) = (&self.groups[data.group], self.links());
        let others = Vec::from_iter(
            group
                .voters()
                .map(|it| it.id)
                .filter(|id| *id != data.member),
        );
        let is_in_the_way = !others.is_empty()
            && (group.leader == Some(data.member) || self.pod(name).is_some_and(|pod| pod.serving));
        let overlaps = others.iter().any(|id| self.is_defragmenting(*id));
        if overlaps
            || (was_foreseeable
                && (is_in_the_way || others.iter().any(|id| link(*id) == Link::Down)))
        {
            self.violate(Violation::DefragmentedOutOfTurn(data.member));
        }
        let until = self.seconds + [1, 3, 100][self.rng.usize(..3)];
        self.defragmenting.insert(data.member, until);
        self.bloated.remove(&data.member);
    }

    /// Every member runs the version in the spec, and no alarm or request is left over.
    pub fn is_maintained(&self) -> bool {
        let asked = self
            .cluster
            .as_ref()
            .and_then(|it| Version::parse(&it.spec.settings.version));
        let mut running = self
            .sandboxes
            .values()
            .filter_map(|it| Some((it, self.reachable(it)?.data.group)));
        running.all(|(sandbox, group)| {
            Some(sandbox.version) == asked && !self.space_alarms.contains_key(&group)
        }) && self.objects.defrags.iter().all(|it| it.is_finished())
    }
}
