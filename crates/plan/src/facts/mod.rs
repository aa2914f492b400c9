//! One picture of the cluster, joined from its objects and from etcd's answers. It never changes.

pub mod adoption;
pub mod consent;
pub mod departed;
pub mod foundings;
mod gather;
pub mod hashes;
pub mod held;
mod identity;
mod listen;
pub mod login;
pub mod material;
pub mod member;
pub mod miscount;
pub mod ownership;
pub mod places;
pub mod plaintext;
pub mod reach;
pub mod rebirth;
pub mod replay;
pub mod secrets;
pub mod services;
pub mod slots;
pub mod sources;
pub mod tokens;
mod voter;

use api::{Claim, EtcdCluster, EtcdClusterSpec, Id, Identity, Restore, State, names};
use pod::Parent;
use pod::metadata::annotation;

pub use self::foundings::Founding;
pub use self::login::Credentials;
pub use self::material::{Bundle, Leaves, Material};
pub use self::member::Member;
pub use self::ownership::Ownership;
pub use self::reach::Outside;
pub use self::secrets::Named;
pub use self::sources::{CertificateRequest, Sources};
pub use self::voter::{External, Voter};
use crate::input::{Entry, Kind, Observed, remembered};
use crate::output::{Problem, Target};

pub struct Facts<'a> {
    pub seen: &'a Observed,
    pub object: &'a EtcdCluster,
    pub spec: &'a EtcdClusterSpec,
    pub parent: Parent<'a>,
    /// `spec.bootstrap.restore`, completed from `spec.backup`, or what a Memory cluster comes back
    /// from.
    pub restore: Option<Restore>,
    /// The current founding's members that have not departed, oldest first.
    pub members: Vec<Member<'a>>,
    /// Those that have, and whatever is left of other foundings.
    pub departed: Vec<Member<'a>>,
    /// Volumes that a recovery is still filling.
    pub seeds: Vec<Member<'a>>,
    pub id: Option<Id>,
    /// etcd's current member list. Unknown without quorum, which is not the same as empty.
    pub member_list: Option<&'a [Entry]>,
    /// Entries that belong to none of our members.
    pub strangers: Vec<External<'a>>,
    pub leader: Option<Id>,
    pub claim: Option<Claim>,
    /// A later release has claimed a disruption, which may still be under way.
    pub unknown_claim: Option<&'a str>,
    /// The objects and answers that do not fit into the picture.
    pub misfits: Vec<Problem>,
    /// Some object is still as another operator left it.
    pub is_taking_over: bool,
}

pub fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

impl<'a> Facts<'a> {
    pub fn of(seen: &'a Observed, object: &'a EtcdCluster) -> Self {
        let mut stored = Self::of_objects(seen, object);
        stored.restore = rebirth::restore(&stored).or(stored.restore.take());
        let heard = if stored.is_abandoned() {
            stored
        } else {
            listen::to_etcd(stored)
        };
        let is_taking_over = adoption::is_pending(&heard);
        Self {
            is_taking_over,
            ..heard
        }
        .with_each(hashes::differs, |it| &mut it.differs)
        .with_each(replay::known, |it| &mut it.replay)
        .with_each(miscount::miscounts, |it| &mut it.miscounts)
    }

    fn of_objects(seen: &'a Observed, object: &'a EtcdCluster) -> Self {
        let (namespace, name) = (seen.namespace.as_str(), seen.name.as_str());
        let uid = object.metadata.uid.as_deref().unwrap_or_default();
        let parent = Parent {
            namespace,
            name,
            uid,
        };
        let (all, mut misfits) = gather::members(seen, parent);
        let (seeds, all) = all
            .into_iter()
            .partition(|it| it.state() == State::Preparing);
        let founding = foundings::choose(parent, all).map_err(|problem| misfits.push(problem));
        let Founding {
            id,
            members,
            departed,
        } = founding.unwrap_or_default();
        let claim_text = annotation(&object.metadata, names::CLAIM_ANNOTATION);
        let claim = claim_text.and_then(Claim::parse);
        let spec = &object.spec;
        Self {
            seen,
            object,
            spec,
            parent,
            restore: spec
                .restore()
                .map(|it| it.completed(spec.backup.as_ref(), namespace, name)),
            members,
            departed,
            seeds,
            id,
            member_list: None,
            strangers: Vec::new(),
            leader: None,
            unknown_claim: claim_text.filter(|_| claim.is_none()),
            claim,
            misfits,
            is_taking_over: false,
        }
    }

    /// Brings one field of each member's identity up to date, the oldest member's first.
    fn with_each<T>(
        mut self,
        find: fn(&Self, &Member) -> T,
        field: fn(&mut Identity) -> &mut T,
    ) -> Self {
        for index in 0..self.members.len() {
            let found = find(&self, &self.members[index]);
            *field(&mut self.members[index].identity) = found;
        }
        self
    }

    /// Its founders are being dropped. If the rest of them form a cluster meanwhile, it is too
    /// late.
    pub fn is_abandoned(&self) -> bool {
        let Some(Member { identity, .. }) = self.members.first().filter(|_| !self.has_formed())
        else {
            return false;
        };
        self.departed
            .iter()
            .any(|it| it.identity.epoch == identity.epoch && it.identity.token == identity.token)
    }

    pub fn target_of_self(&self) -> Target {
        Target::of_object(Kind::EtcdCluster, &self.object.metadata)
    }

    pub fn reported_id(&self) -> Option<&'a str> {
        remembered::cluster_id(self.object)
    }

    /// The ID that users know the cluster by. A recovered one has its old ID until it first
    /// answers. A halted cluster has not taken up the volumes that it found, so their ID does not
    /// count.
    pub fn public_id(&self, is_halted: bool) -> Option<String> {
        let stored = self
            .members
            .iter()
            // A join that fails leaves no trace, so that the spec may then name another etcd.
            .filter(|member| member.identity.side.is_none() || member.state() == State::Sealed)
            .find_map(|member| member.identity.cluster_id)
            .filter(|_| !is_halted);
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
            || (self.reported_id().is_some() && !rebirth::is_under_way(self))
            || self
                .members
                .iter()
                .any(|member| member.state() >= State::Sealed)
    }

    pub fn member(&self, name: &str) -> Option<&Member<'a>> {
        self.members.iter().find(|member| member.name == name)
    }

    /// Only a cluster that has members to take out of a shared etcd is still seen once it is
    /// deleted.
    pub fn is_deleted(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }

    /// Whether the volumes, and the Secrets that they need, go with the EtcdCluster.
    pub fn deletes_volumes(&self) -> bool {
        self.seen.site.deletes_volumes(&self.spec.settings.storage)
    }

    pub fn replicas(&self) -> usize {
        if self.is_deleted() {
            0
        } else {
            self.spec.replicas.max(0) as usize
        }
    }

    /// How many voters of our own the spec asks for. A paused cluster keeps one, stopped, unless
    /// other sides keep the data.
    pub fn wanted_voters(&self) -> usize {
        self.replicas().max(usize::from(!self.has_other_sides()))
    }

    /// We run the wanted voters and no one else, and every voter is ready.
    pub fn is_whole(&self) -> bool {
        let is_welcome =
            |it: &External| self.object.is_shared() && (it.entry.learner || it.is_healthy());
        self.member_list.is_some()
            && self.strangers.iter().all(is_welcome)
            && self.members.len() == self.wanted_voters()
            && self
                .members
                .iter()
                .all(|member| member.is_voter() && member.is_ready())
    }

    /// It follows another cluster's backups. Once it has formed, `follow` means nothing.
    pub fn is_standby(&self) -> bool {
        self.restore.as_ref().is_some_and(|it| it.follow)
            && !self.has_formed()
            && self.spec.replicas > 0
    }

    /// It is a standby, or its promotion has yet to restore. Its volume then serves any source: the
    /// restore agent keeps the data there until it has better.
    pub fn has_followed(&self) -> bool {
        let has_restored = |it: &Member| it.pod.is_some_and(|pod| pod.initialized);
        self.restore.is_some()
            && !self.has_formed()
            && !self.members.iter().any(has_restored)
            && (self.is_standby() || self.members.iter().any(|it| it.identity.standby))
    }

    /// The last member stops once the others' volumes are cleared away, which needs it healthy.
    pub fn is_paused(&self) -> bool {
        let is_alone = |member_list: &[Entry]| {
            member_list.len() == 1 && !departed::has_volumes_to_delete(self)
        };
        self.spec.replicas == 0
            && match self.members.as_slice() {
                [] => !self.has_formed() || self.has_other_sides(),
                [last] => {
                    last.state() == State::Sealed
                        && (last.identity.member_id.is_some()
                            || last.object.is_some_and(|it| it.spec.dormant))
                        && !self.has_other_sides()
                        && self.member_list.is_none_or(is_alone)
                        && !replay::is_at_risk(last)
                }
                _ => false,
            }
    }
}
