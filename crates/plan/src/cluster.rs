//! One picture of the cluster, and the questions that the planner asks of it.

use api::{
    Claim, EtcdCluster, EtcdClusterSpec, Id, Identity, Medium, MemberSettings, Phase, Restore,
    State, names,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use pod::Parent;
use pod::metadata::annotation;

use crate::certificates::Certificates;
use crate::external::{External, slots};
use crate::member::Member;
use crate::problem::Problem;
use crate::recovery::Stage;
use crate::versions::Preparation;
use crate::{Entry, Kind, Observed, PodView, Target};

pub struct Cluster<'a> {
    pub seen: &'a Observed,
    pub object: &'a EtcdCluster,
    pub spec: &'a EtcdClusterSpec,
    pub parent: Parent<'a>,
    /// `spec.bootstrap.restore`, completed from `spec.backup`.
    pub restore: Option<Restore>,
    /// The settings that every member should have.
    pub target: MemberSettings,
    pub target_digest: u64,
    /// The current founding's members that have not departed, oldest first.
    pub members: Vec<Member<'a>>,
    /// Those that have, and whatever is left of other foundings.
    pub departed: Vec<Member<'a>>,
    /// Volumes that a recovery is still filling.
    pub seeds: Vec<Member<'a>>,
    pub recovery: Stage,
    pub id: Option<Id>,
    /// etcd's current member list. Unknown without quorum, which is not the same as empty.
    pub roster: Option<&'a [Entry]>,
    /// Entries that belong to none of our members.
    pub strangers: Vec<External<'a>>,
    pub leader: Option<Id>,
    pub claim: Option<Claim>,
    /// A later release has claimed a disruption, which may still be under way.
    pub has_unknown_claim: bool,
    pub certificates: Certificates,
    pub preparation: Preparation,
    /// The spec cannot be taken yet, so `target` stands in for it, and no working member gets that.
    pub holds_roll: bool,
    pub problems: Vec<Problem>,
    /// A problem makes every step a guess.
    pub halted: bool,
    /// Some object is still as another operator left it.
    pub is_taking_over: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ownership {
    Ours,
    Orphan,
    /// A deleted EtcdCluster of the same name owns it, so it is about to be collected.
    Doomed,
    Foreign,
}

pub fn ownership(parent: Parent, owners: &[OwnerReference]) -> Ownership {
    match owners.iter().find(|owner| owner.controller == Some(true)) {
        None => Ownership::Orphan,
        Some(owner) if owner.uid == parent.uid => Ownership::Ours,
        Some(owner) if owner.kind == "EtcdCluster" && owner.name == parent.name => {
            Ownership::Doomed
        }
        Some(_) => Ownership::Foreign,
    }
}

/// A member that takes longer over a planned restart makes the cluster Degraded.
const RESTART_SECONDS: i64 = 120;
const GRACE_SECONDS: i64 = 30;

pub fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

impl<'a> Cluster<'a> {
    /// Its founders are being dropped. If the rest of them form a cluster meanwhile, it is too late.
    pub fn is_abandoned(&self) -> bool {
        let Some(Member { identity, .. }) = self.members.first().filter(|_| !self.has_formed())
        else {
            return false;
        };
        self.departed
            .iter()
            .any(|it| it.identity.epoch == identity.epoch && it.identity.token == identity.token)
    }

    pub fn halt(&mut self, problem: Problem) {
        self.problems.push(problem);
        self.halted = true;
    }

    pub fn may_take_steps(&self) -> bool {
        !self.halted
            && !self.has_unknown_claim
            && !self.is_taking_over
            && !self.spec.suspend
            && self.recovery != Stage::Fenced
    }

    /// A recovery goes on in a suspended cluster, and needs Pods stopped and started.
    pub fn may_tend(&self) -> bool {
        !self.halted
            && !self.is_taking_over
            && (!self.spec.suspend || matches!(self.recovery, Stage::Fenced | Stage::Committed))
    }

    pub fn target_of_self(&self) -> Target {
        Target::of_object(Kind::EtcdCluster, &self.object.metadata)
    }

    pub fn reported_id(&self) -> Option<&'a str> {
        let status = self.object.status.as_ref()?;
        Some(status.cluster_id.as_str()).filter(|id| !id.is_empty())
    }

    /// The ID that users know the cluster by. A recovered one has its old ID until it first answers.
    pub fn public_id(&self) -> Option<String> {
        let stored = self
            .members
            .iter()
            // A join that fails leaves no trace, so that the spec may then name another etcd.
            .filter(|member| member.identity.side.is_none() || member.state() == State::Sealed)
            .find_map(|member| member.identity.cluster_id)
            .filter(|_| !self.halted);
        let ancestor = self
            .members
            .first()
            .and_then(|member| member.identity.ancestor);
        stored
            .map(String::from)
            .or(self.reported_id().map(Into::into))
            .or(ancestor.map(String::from))
    }

    /// Any trace of a formed cluster counts, even a status: it can only prevent a founding.
    pub fn has_formed(&self) -> bool {
        self.id.is_some()
            || self.reported_id().is_some()
            || self
                .members
                .iter()
                .any(|member| member.state() >= State::Sealed)
    }

    /// What a cluster that was founded now would record as its origin.
    pub fn birth(&self) -> Option<String> {
        self.restore.as_ref().map(ToString::to_string)
    }

    pub fn lineage(&self) -> Vec<Id> {
        let copies = self.members.iter().map(|it| &it.identity.lineage);
        copies
            .max_by_key(|it| it.len())
            .cloned()
            .unwrap_or_default()
    }

    pub fn first_token(&self) -> String {
        let Parent {
            namespace,
            name,
            uid,
        } = self.parent;
        format!("{namespace}-{name}-{uid}")
    }

    pub fn peer_url(&self, member: &str) -> String {
        let url = names::peer_url(self.parent.namespace, self.parent.name, member);
        names::with_tls(url, self.has_peer_tls())
    }

    pub fn has_peer_tls(&self) -> bool {
        self.spec.peer_tls().is_some() || self.has_auto_tls()
    }

    pub fn asks_for_auto_tls(&self) -> bool {
        self.spec.peer_tls().is_none()
            && annotation(&self.object.metadata, names::PEER_AUTO_TLS_ANNOTATION) == Some("true")
    }

    /// The annotation counts for the first member, and the rest take after it.
    fn has_auto_tls(&self) -> bool {
        self.members
            .first()
            .map_or_else(|| self.asks_for_auto_tls(), |it| it.identity.peer_auto_tls)
    }

    /// What is in the way of a cluster without members may be this very cluster, made by another
    /// operator.
    pub fn may_write_secrets(&self) -> bool {
        !self.halted && (self.problems.is_empty() || !self.members.is_empty())
    }

    /// The identity of a member that is yet to join.
    pub fn new_identity(&self, name: &str) -> Identity {
        // One side of a shared etcd can lose all its members, and go on.
        let former = || {
            self.departed
                .iter()
                .find(|it| self.id.is_some() && it.identity.cluster_id == self.id)
        };
        let sibling = self
            .members
            .first()
            .or_else(former)
            .map(|member| &member.identity);
        let everyone = self.members.iter().chain(&self.departed);
        let token = sibling.map_or_else(|| self.first_token(), |it| it.token.clone());
        let new_side = || {
            self.spec
                .join()
                .map(|_| format!("{:08x}", names::digest(&token) as u32))
        };
        let identity = Identity {
            epoch: sibling.map_or(0, |it| it.epoch),
            ordinal: everyone
                .clone()
                .map(|it| it.identity.ordinal.saturating_add(1))
                .max()
                .unwrap_or(0),
            in_memory: self.target.storage.medium == Medium::Memory,
            cluster_id: self.id,
            born_from: sibling.map_or_else(|| self.birth(), |it| it.born_from.clone()),
            lineage: self.lineage(),
            ancestor: sibling.and_then(|it| it.ancestor),
            revision: everyone.map(|it| it.identity.revision).max().unwrap_or(0),
            peer_auto_tls: self.has_auto_tls(),
            side: sibling.map_or_else(new_side, |it| it.side.clone()),
            adopted_at: sibling.and_then(|it| it.adopted_at),
            ..Identity::new(
                token.clone(),
                String::new(),
                pod::DATA_DIR.into(),
                self.target.version.clone(),
            )
        };
        slots::place(self, name, identity, slots::free(self))
    }

    pub fn member(&self, name: &str) -> Option<&Member<'a>> {
        self.members.iter().find(|member| member.name == name)
    }

    pub fn is_leader(&self, member: &Member) -> bool {
        member
            .entry
            .is_some_and(|entry| Some(entry.id) == self.leader)
    }

    pub fn voters(&self) -> impl Iterator<Item = &Member<'a>> + Clone {
        self.members.iter().filter(|member| member.is_voter())
    }

    /// The learner has applied all that the voters had committed when they were asked.
    pub fn has_caught_up(&self, learner: &Member) -> bool {
        let own = self.voters().filter_map(|voter| voter.probe);
        let others = self.external_voters().filter_map(|it| it.probe());
        let committed = own.chain(others).map(|probe| probe.commit_index).max();
        learner
            .probe
            .is_some_and(|it| Some(it.applied_index) >= committed)
    }

    /// Strangers included: they count towards quorum.
    pub fn voter_count(&self) -> usize {
        self.roster
            .unwrap_or_default()
            .iter()
            .filter(|entry| !entry.learner)
            .count()
    }

    /// Only a cluster that has members to take out of a shared etcd is still seen once it is deleted.
    pub fn is_deleted(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }

    pub fn replicas(&self) -> usize {
        if self.is_deleted() {
            0
        } else {
            self.spec.replicas.max(0) as usize
        }
    }

    /// Of our own. A paused cluster keeps one member, stopped, unless others keep the data.
    pub fn wanted_voters(&self) -> usize {
        self.replicas().max(usize::from(!self.has_other_sides()))
    }

    /// We run the wanted voters and no one else, and every voter is ready.
    pub fn is_whole(&self) -> bool {
        let is_welcome =
            |it: &External| self.object.is_shared() && (it.entry.learner || it.is_healthy());
        self.roster.is_some()
            && self.strangers.iter().all(is_welcome)
            && self.members.len() == self.wanted_voters()
            && self
                .members
                .iter()
                .all(|member| member.is_voter() && member.is_ready())
    }

    /// By its last report, a change was under way and nothing was wrong.
    pub fn was_updating(&self) -> bool {
        self.object
            .status
            .as_ref()
            .is_some_and(|it| it.phase.parse() == Ok(Phase::Updating))
    }

    /// The one member that is out for a restart or a defragmentation which is going well.
    pub fn is_away_by_plan(&self, member: &Member) -> bool {
        let now = self.seen.now;
        let is_claimed = self
            .claim
            .as_ref()
            .is_some_and(|claim| claim.member() == member.name);
        let is_on_its_way = |pod: &PodView| match pod.meta.deleted_at {
            // The kubelet moves this forward once the Pod has stopped.
            Some(end) => now.duration_since(end).as_secs() < GRACE_SECONDS,
            None if pod.trouble.is_some() => false,
            None if crate::defrag::is_claimed(self, member) => {
                crate::defrag::is_going_well(self) && !crate::repair::is_on_lost_node(self, pod)
            }
            None => {
                member.is_healthy()
                    || (!pod.serving
                        && now.duration_since(pod.meta.created_at).as_secs() < RESTART_SECONDS)
            }
        };
        let others_stay = || {
            self.members.iter().all(|other| {
                other.name == member.name
                    || other
                        .pod
                        .is_some_and(|pod| pod.serving && pod.trouble.is_none())
                    || other.is_healthy()
                    || !other.is_voter()
            })
        };
        (is_claimed || self.was_updating())
            && member.state() == State::Sealed
            && !member.is_ready()
            && member.pod.is_none_or(is_on_its_way)
            && others_stay()
            && crate::repair::diagnose(self, member).is_none()
    }

    /// The last member stops once the others' volumes are cleared away, which needs it healthy.
    pub fn is_paused(&self) -> bool {
        let is_alone =
            |roster: &[Entry]| roster.len() == 1 && !crate::teardown::has_volumes_to_delete(self);
        self.spec.replicas == 0
            && match self.members.as_slice() {
                [] => !self.has_formed() || self.has_other_sides(),
                [last] => {
                    last.state() == State::Sealed
                        && (last.identity.member_id.is_some()
                            || last.object.is_some_and(|it| it.spec.dormant))
                        && !self.has_other_sides()
                        && self.roster.is_none_or(is_alone)
                        && !crate::voters::replay::is_at_risk(last)
                }
                _ => false,
            }
    }
}
