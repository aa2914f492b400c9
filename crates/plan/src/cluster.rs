//! Joins everything that was observed into one picture of the cluster.

use std::collections::BTreeMap;

use api::{
    Claim, EtcdCluster, EtcdClusterSpec, Id, Identity, Medium, MemberSettings, State, Version,
    names,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use pod::Parent;
use pod::metadata::annotation;

use crate::member::Member;
use crate::problem::Problem;
use crate::recovery::Stage;
use crate::{Entry, Kind, Meta, Observed, Probe, Target};

pub struct Cluster<'a> {
    pub seen: &'a Observed,
    pub object: &'a EtcdCluster,
    pub spec: &'a EtcdClusterSpec,
    pub parent: Parent<'a>,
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
    pub strangers: Vec<&'a Entry>,
    pub leader: Option<Id>,
    pub claim: Option<Claim>,
    pub problems: Vec<Problem>,
    /// A problem makes every step a guess.
    pub halted: bool,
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

pub fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

impl<'a> Cluster<'a> {
    pub fn assemble(seen: &'a Observed, object: &'a EtcdCluster) -> Self {
        let claim = annotation(&object.metadata, names::CLAIM_ANNOTATION);
        let mut cluster = Self {
            seen,
            object,
            spec: &object.spec,
            parent: Parent {
                namespace: &seen.namespace,
                name: &seen.name,
                uid: object.metadata.uid.as_deref().unwrap_or_default(),
            },
            target: object.spec.settings.clone(),
            target_digest: 0,
            members: Vec::new(),
            departed: Vec::new(),
            seeds: Vec::new(),
            recovery: Stage::None,
            id: None,
            roster: None,
            strangers: Vec::new(),
            leader: None,
            claim: claim.and_then(Claim::parse),
            problems: Vec::new(),
            halted: false,
        };
        let (seeds, all) = cluster
            .gather()
            .into_iter()
            .partition(|member| member.state() == State::Preparing);
        cluster.seeds = seeds;
        cluster.choose_founding(all);
        if !cluster.is_abandoned() {
            cluster.hear_etcd();
        }
        crate::consistency::judge(&mut cluster);
        cluster.check_spec();
        cluster.problems.extend(crate::network::obstacles(&cluster));
        cluster.target_digest = pod::settings_digest(&cluster.target);
        cluster
    }

    /// Groups the objects by member. Volumes come first, since their copy is written first.
    fn gather(&mut self) -> Vec<Member<'a>> {
        let objects = &self.seen.objects;
        let volumes = objects
            .volumes
            .iter()
            .map(|volume| (Kind::PersistentVolumeClaim, &volume.meta));
        let members = objects
            .members
            .iter()
            .map(|member| (Kind::EtcdMember, &member.meta));
        let pods = objects
            .pods
            .iter()
            .filter(|pod| pod.task.is_none())
            .map(|pod| (Kind::Pod, &pod.meta));

        let mut all: BTreeMap<&str, Member> = BTreeMap::new();
        let mut obstructed = Vec::new();
        for (kind, meta) in volumes.chain(members).chain(pods) {
            let name = match kind {
                Kind::PersistentVolumeClaim => {
                    names::member_of_volume(&meta.name).unwrap_or(&meta.name)
                }
                _ => &meta.name,
            };
            match self.identity_of(kind, name, meta) {
                Ok(Some(identity)) => {
                    let member = all.entry(name);
                    member
                        .or_insert_with(|| Member::new(name.into(), identity.clone()))
                        .merge(identity);
                }
                Ok(None) => {}
                Err(problem) => {
                    self.problems.push(problem);
                    obstructed.push(name);
                }
            }
        }
        for (name, member) in &mut all {
            member.obstructed = obstructed.contains(name);
            let is_its_volume = |volume: &str| names::member_of_volume(volume) == Some(name);
            member.volume = objects
                .volumes
                .iter()
                .find(|it| is_its_volume(&it.meta.name))
                .map(|it| &**it);
            member.object = objects
                .members
                .iter()
                .find(|it| it.meta.name == *name)
                .map(|it| &**it);
            member.pod = objects
                .pods
                .iter()
                .find(|it| it.meta.name == *name)
                .map(|it| &**it);
            member.pod_is_doomed = member
                .pod
                .is_some_and(|pod| ownership(self.parent, &pod.meta.owners) == Ownership::Doomed);
        }
        all.into_values().collect()
    }

    /// The identity that an object vouches for. One that is about to be collected vouches for none.
    fn identity_of(
        &self,
        kind: Kind,
        member: &str,
        meta: &'a Meta,
    ) -> Result<Option<&'a Identity>, Problem> {
        let name = meta.name.clone();
        let is_here = |identity: &Identity| self.member_at(&identity.peer_url) == Some(member);
        match (ownership(self.parent, &meta.owners), &meta.identity) {
            (Ownership::Doomed, _) => Ok(None),
            (Ownership::Foreign, _) | (_, None) => Err(Problem::NotOurs { kind, name }),
            (_, Some(Ok(identity))) if is_here(identity) => Ok(Some(identity)),
            (_, Some(Ok(identity))) => {
                let url = identity.peer_url.clone();
                Err(Problem::MovedVolume { kind, name, url })
            }
            (_, Some(Err(why))) => Err(Problem::UnreadableIdentity {
                kind,
                name,
                why: why.clone(),
            }),
        }
    }

    fn member_at<'u>(&self, peer_url: &'u str) -> Option<&'u str> {
        names::member_of_peer_url(self.parent.namespace, self.parent.name, peer_url)
    }

    /// Whether the EtcdCluster has taken the member up, as opposed to finding its volume lying there.
    fn is_attached(&self, member: &Member) -> bool {
        let object = member.object.map(|object| &object.meta);
        let mut metas = object.into_iter().chain(member.pod.map(|pod| &pod.meta));
        member.identity.token.contains(self.parent.uid)
            || metas.any(|meta| ownership(self.parent, &meta.owners) != Ownership::Doomed)
    }

    /// Volumes of several foundings can share the name. One that formed beats one that never did,
    /// then the newest epoch wins, then the one in use.
    fn choose_founding(&mut self, all: Vec<Member<'a>>) {
        let mut foundings: BTreeMap<(u32, &str), (bool, u32, bool)> = BTreeMap::new();
        for member in all.iter().filter(|member| !member.has_departed()) {
            let Identity {
                epoch,
                token,
                cluster_id,
                ..
            } = &member.identity;
            let rank = foundings
                .entry((*epoch, token))
                .or_insert((false, *epoch, false));
            rank.0 |= cluster_id.is_some() || member.state() >= State::Sealed;
            rank.2 |= self.is_attached(member);
        }
        let best = foundings.values().max().copied();
        foundings.retain(|_, rank| Some(*rank) == best);
        if foundings.len() > 1 && best.is_some_and(|(formed, ..)| formed) {
            let tokens: Vec<_> = foundings.keys().map(|(_, token)| *token).collect();
            self.halt(Problem::AmbiguousVolumes {
                tokens: tokens.join(" and "),
            });
            return;
        }
        let chosen = foundings
            .keys()
            .next()
            .map(|(epoch, token)| (*epoch, token.to_string()));
        let is_chosen = |it: &Identity| {
            chosen
                .as_ref()
                .is_some_and(|(epoch, token)| it.epoch == *epoch && it.token == *token)
        };
        self.id = all
            .iter()
            .filter(|it| is_chosen(&it.identity))
            .find_map(|it| it.identity.cluster_id);
        (self.members, self.departed) = all
            .into_iter()
            .partition(|it| is_chosen(&it.identity) && !it.has_departed());
        self.members.sort_by_key(|member| member.identity.ordinal);
    }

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

    fn hear_etcd(&mut self) {
        let probes = &self.seen.probes;
        // An answer is the member's own if its list puts the answering ID at the member's URL.
        let with_roster = |member: &Member| {
            let probe = probes.get(&member.name)?;
            let mut entries = probe.roster.as_deref()?.iter();
            let is_itself = entries
                .any(|it| it.id == probe.member_id && it.peer_url == member.identity.peer_url);
            (is_itself && self.id.is_none_or(|id| id == probe.cluster_id)).then_some(probe)
        };
        let newest: Option<&Probe> = self
            .members
            .iter()
            .filter_map(with_roster)
            .max_by_key(|probe| probe.commit_index);
        if let Some(probe) = newest {
            (self.id, self.roster, self.leader) = (
                Some(probe.cluster_id),
                probe.roster.as_deref(),
                probe.leader,
            );
        }
        for entry in self.roster.unwrap_or_default() {
            self.place(entry);
        }
        for member in &mut self.members {
            let id = member
                .identity
                .member_id
                .or(member.entry.map(|entry| entry.id));
            let is_its_own =
                |probe: &&Probe| Some(probe.member_id) == id && Some(probe.cluster_id) == self.id;
            member.probe = probes.get(&member.name).filter(is_its_own);
        }
    }

    fn place(&mut self, entry: &'a Entry) {
        let is_it = |member: &&mut Member| match member.identity.member_id {
            Some(id) => id == entry.id,
            None => member.identity.peer_url == entry.peer_url,
        };
        if let Some(member) = self.members.iter_mut().find(is_it) {
            member.entry = Some(entry);
            return;
        }
        let is_known = |name: &str| self.members.iter().any(|member| member.name == name);
        match self
            .member_at(&entry.peer_url)
            .filter(|name| !entry.learner && !is_known(name))
        {
            // A voter of ours whose every object is gone.
            Some(name) => {
                let identity = Identity {
                    state: State::Leaving,
                    member_id: Some(entry.id),
                    ..self.new_identity(name)
                };
                let objects = &self.seen.objects;
                let mut member = Member::new(name.into(), identity);
                member.entry = Some(entry);
                member.obstructed = !self.departed.iter().any(|it| it.name == name)
                    && objects
                        .pods
                        .iter()
                        .any(|pod| pod.meta.name == name && !pod.meta.is_deleting());
                self.members.push(member);
            }
            None => {
                if !entry.learner {
                    let (id, url) = (entry.id, entry.peer_url.clone());
                    self.problems.push(Problem::ForeignVoter { id, url });
                }
                self.strangers.push(entry);
            }
        }
    }

    /// Finds what the spec asks for that cannot be done.
    fn check_spec(&mut self) {
        if let Some(field) = unsupported_field(self.object) {
            self.problems.push(Problem::Unsupported { field });
            self.halted |= self.members.is_empty();
        }
        let wants_memory = self.target.storage.medium == Medium::Memory;
        if self
            .members
            .iter()
            .any(|member| member.identity.in_memory != wants_memory)
        {
            self.halt(Problem::MediumMismatch);
        }
        let Some(first) = self.members.first().filter(|_| self.id.is_some()) else {
            return;
        };
        let born_from = first.identity.born_from.clone();
        if self.reported_id().is_none()
            && !self.members.iter().any(|member| self.is_attached(member))
        {
            self.check_found_volumes(born_from);
        }
        let versions = self
            .members
            .iter()
            .filter_map(|member| Version::parse(&member.identity.version));
        if let (Some(from), Some(to)) = (versions.min(), Version::parse(&self.target.version))
            && from.minor() != to.minor()
        {
            self.problems.push(Problem::MinorVersionChange { from, to });
            self.target.version = from.to_string();
        }
    }

    /// A new EtcdCluster takes up the volumes that an earlier one left, if that is surely meant.
    fn check_found_volumes(&mut self, born_from: Option<String>) {
        let asked = self.spec.restore_source().map(ToString::to_string);
        if self
            .members
            .iter()
            .any(|member| member.volume.is_some_and(|it| it.meta.is_deleting()))
        {
            self.halt(Problem::VolumesBeingDeleted);
        } else if let Some(asked) = asked.filter(|asked| Some(asked) != born_from.as_ref()) {
            let cluster = self.parent.name.into();
            self.halt(Problem::RestoreOverData { asked, cluster });
        }
    }

    pub fn halt(&mut self, problem: Problem) {
        self.problems.push(problem);
        self.halted = true;
    }

    pub fn may_take_steps(&self) -> bool {
        !self.halted && !self.spec.suspend && self.recovery != Stage::Fenced
    }

    /// A recovery goes on in a suspended cluster, and needs Pods stopped and started.
    pub fn may_tend(&self) -> bool {
        !self.halted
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
            .find_map(|member| member.identity.cluster_id)
            .filter(|_| !self.halted);
        let ancestor = self
            .departed
            .iter()
            .max_by_key(|it| (it.identity.epoch, it.identity.cluster_id))
            .and_then(|it| it.identity.cluster_id);
        let ancestor = ancestor.filter(|_| {
            self.members
                .iter()
                .any(|member| member.identity.recovery.is_some())
        });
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

    pub fn first_token(&self) -> String {
        let Parent {
            namespace,
            name,
            uid,
        } = self.parent;
        format!("{namespace}-{name}-{uid}")
    }

    /// The identity of a member that is yet to join.
    pub fn new_identity(&self, name: &str) -> Identity {
        let sibling = self.members.first().map(|member| &member.identity);
        let everyone = self.members.iter().chain(&self.departed);

        Identity {
            format: Identity::FORMAT,
            token: sibling.map_or_else(|| self.first_token(), |it| it.token.clone()),
            epoch: sibling.map_or(0, |it| it.epoch),
            ordinal: everyone
                .map(|it| it.identity.ordinal.saturating_add(1))
                .max()
                .unwrap_or(0),
            state: State::Joining,
            peer_url: names::peer_url(self.parent.namespace, self.parent.name, name),
            data_dir: pod::DATA_DIR.into(),
            version: self.target.version.clone(),
            in_memory: self.target.storage.medium == Medium::Memory,
            peers: String::new(),
            cluster_id: self.id,
            member_id: None,
            born_from: sibling.map_or_else(
                || self.spec.restore_source().map(ToString::to_string),
                |it| it.born_from.clone(),
            ),
            recovery: None,
            replace: false,
            keep_volume: false,
        }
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

    /// Strangers included: they count towards quorum.
    pub fn voter_count(&self) -> usize {
        self.roster
            .unwrap_or_default()
            .iter()
            .filter(|entry| !entry.learner)
            .count()
    }

    /// A paused cluster keeps one member, stopped.
    pub fn wanted_voters(&self) -> usize {
        self.spec.replicas.max(1) as usize
    }

    /// etcd has the wanted voters and no one else, and all of them are ready.
    pub fn is_whole(&self) -> bool {
        let wanted = self.wanted_voters();
        self.roster.is_some_and(|roster| roster.len() == wanted)
            && self.members.len() == wanted
            && self
                .members
                .iter()
                .all(|member| member.is_voter() && member.is_ready())
    }

    /// The last member stops once the others' volumes are cleared away, which needs it healthy.
    pub fn is_paused(&self) -> bool {
        let is_alone =
            |roster: &[Entry]| roster.len() == 1 && !crate::teardown::has_volumes_to_delete(self);
        self.spec.replicas == 0
            && match self.members.as_slice() {
                [] => !self.has_formed(),
                [last] => {
                    last.state() == State::Sealed
                        && last.identity.member_id.is_some()
                        && self.roster.is_none_or(is_alone)
                }
                _ => false,
            }
    }
}

fn unsupported_field(object: &EtcdCluster) -> Option<&'static str> {
    let EtcdClusterSpec { tls, auth, .. } = &object.spec;
    if auth.as_ref().is_some_and(|auth| auth.enabled == Some(true)) {
        Some("spec.auth")
    } else if tls
        .as_ref()
        .is_some_and(|tls| tls.client.is_some() || tls.peer.is_some())
    {
        Some("spec.tls")
    } else if annotation(&object.metadata, names::PEER_AUTO_TLS_ANNOTATION) == Some("true") {
        Some("the peer-auto-tls annotation")
    } else {
        None
    }
}
