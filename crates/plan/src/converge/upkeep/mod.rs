//! Keeps each member's volume, EtcdMember and Pod in line with its identity. None of this
//! disrupts a working member, so it goes on for all of them at once, with or without quorum.

mod placement;
mod progress;
mod seal;
mod settings;
mod start_tasks;

use api::{Identity, MemberSettings, Reason, State, names};
use pod::metadata::{Child, allowed_extra, annotate, asked_extra};

use crate::assess::{Assessment, Stage, defrag, desired, growth, outdated, shrink};
use crate::facts::ownership::ownership;
use crate::facts::{Member, Ownership, foundings, replay, tokens};
use crate::gate::exempt;
use crate::input::{Kind, Meta, PodView};
use crate::output::{Action, Chain, Discard, Edit, Object, Target};
use crate::steps::Step;

pub fn chains(cluster: &Assessment, step: &Step) -> Vec<Chain> {
    let mut chains = Vec::new();
    for member in cluster.expected_members() {
        let object_is_going = member
            .object
            .is_some_and(|object| object.meta.is_deleting());
        if member.obstructed || object_is_going {
            continue;
        }
        let chain = Upkeep::new(cluster, member, step).chain();
        chains.extend(if chain.is_empty() {
            grow_volume(cluster, member)
        } else {
            Some(chain)
        });
    }
    chains
}

fn grow_volume(cluster: &Assessment, member: &Member) -> Option<Chain> {
    let volume = outdated::volume_to_grow(cluster, member)?;
    let size = growth::volume_size(cluster);
    let target = Target::of(Kind::PersistentVolumeClaim, &volume.meta);
    let note = format!("Growing volume {} to {}", volume.meta.name, size.0);
    Some(vec![
        Action::Edit(target, vec![Edit::Size(size)]),
        Action::normal(Reason::VolumeGrowing, note),
    ])
}

/// The chain only notes what has become known about a member's log or size, which is no change
/// under way.
pub fn is_bookkeeping(cluster: &Assessment, chain: &Chain) -> bool {
    let only_notes = |action: &Action| {
        let Action::Edit(target, edits) = action else {
            return false;
        };
        let mut holders = cluster.members.iter().flat_map(Member::holders);
        let old = holders.find(|it| it.uid == target.uid);
        match (old.and_then(Meta::identity), edits.as_slice()) {
            (Some(old), [Edit::Identity(new)]) => {
                let replay = old.replay.clone();
                *old == Identity {
                    replay,
                    ..(**new).clone()
                }
            }
            (_, [Edit::StartTasks(_) | Edit::Evictable(_)]) => true,
            _ => false,
        }
    };
    chain.iter().all(only_notes)
}

pub struct Upkeep<'a> {
    cluster: &'a Assessment<'a>,
    member: &'a Member<'a>,
    identity: Identity,
    settings: MemberSettings,
    discard_pod: Option<Discard>,
    chain: Chain,
    announcement: Option<Action>,
}

impl<'a> Upkeep<'a> {
    fn new(cluster: &'a Assessment, member: &'a Member, step: &Step) -> Self {
        let mut upkeep = Self {
            cluster,
            member,
            identity: progress::advance(cluster, member),
            settings: cluster.goal.settings.clone(),
            discard_pod: None,
            chain: Vec::new(),
            announcement: None,
        };
        if let Step::Mark {
            member: name,
            state,
            keep_volume,
            note,
        } = step
            && *name == member.name
        {
            upkeep.identity.state = upkeep.identity.state.max(*state);
            upkeep.identity.keep_volume |= keep_volume;
            upkeep.announcement = Some(Action::normal(Reason::MemberLeaving, note.clone()));
        }
        upkeep.discard_pod = member
            .lasting_pod()
            .and_then(|pod| exempt::reason_to_discard(cluster, member, &upkeep.identity, pod));
        let is_being_rolled = matches!(step, Step::Retarget(name) if *name == member.name);
        if !is_being_rolled {
            upkeep.keep_settings_until_rolled();
        }
        shrink::keep_former_size(cluster, member, &mut upkeep.settings);
        replay::keep_safe(cluster, member, &mut upkeep.settings);
        upkeep.identity.version.clone_from(&upkeep.settings.version);
        upkeep
    }

    fn chain(mut self) -> Chain {
        let is_unborn =
            self.member.holders().next().is_none() && self.member.state() != State::Founding;
        if is_unborn {
            return Vec::new();
        }
        let has_storage = self.volume();
        self.object();
        match self.member.pod {
            Some(pod) => self.tend_pod(pod),
            None if has_storage => self.create_pod(),
            None => {}
        }
        self.chain.extend(self.announcement);
        self.chain
    }

    fn builder(&self) -> pod::Member<'_> {
        desired::builder(
            self.cluster,
            &self.member.name,
            &self.identity,
            &self.settings,
        )
    }

    fn metadata_edits(&self, meta: &Meta, child: Child, owned: bool) -> Vec<Edit> {
        let parent = self.cluster.parent;
        let mut edits = Vec::new();
        if meta.identity() != Some(&self.identity) {
            edits.push(Edit::Identity(self.identity.clone().into()));
        }
        if !meta.has_labels {
            edits.push(Edit::Labels(parent.labels(Some(&self.member.name))));
        }
        let extra = allowed_extra(&asked_extra(&self.settings, child), child);
        if meta.extra != extra {
            edits.push(Edit::Extra(meta.extra.clone(), extra));
        }
        if owned != (ownership(parent, &meta.owners) == Ownership::Ours) {
            let others = meta
                .owners
                .iter()
                .filter(|owner| owner.controller != Some(true))
                .cloned();
            edits.push(Edit::Owners(
                others.chain(owned.then(|| parent.owner())).collect(),
            ));
        }
        edits
    }

    fn edit(&mut self, kind: Kind, meta: &Meta, edits: Vec<Edit>) {
        if !edits.is_empty() {
            self.chain.push(Action::Edit(Target::of(kind, meta), edits));
        }
    }

    /// Returns whether there is somewhere for a new Pod to keep its data.
    fn volume(&mut self) -> bool {
        match self.member.volume {
            Some(volume) => {
                let edits = self.metadata_edits(
                    &volume.meta,
                    Child::Volume,
                    self.cluster.deletes_volumes() && !self.identity.keep_volume,
                );
                self.edit(Kind::PersistentVolumeClaim, &volume.meta, edits);
                !volume.meta.is_deleting()
            }
            // An empty disk is only for a member that has provably never run.
            None if self.identity.in_memory => match self.identity.state {
                State::Founding => !self.cluster.has_formed(),
                state => state == State::Joining && self.member.entry.is_some(),
            },
            None if self.cluster.has_formed() || self.identity.state != State::Founding => false,
            None => {
                self.chain.push(Action::Create(Object::Volume(
                    self.builder()
                        .volume_of(growth::volume_size(self.cluster))
                        .into(),
                )));
                true
            }
        }
    }

    fn object(&mut self) {
        let spec = desired::object_spec(self.cluster, &self.identity, &self.settings);
        match self.member.object {
            Some(object) => {
                let mut edits = self.metadata_edits(&object.meta, Child::Member, true);
                if object.spec != spec {
                    edits.push(Edit::MemberSpec([object.spec.clone(), spec].into()));
                }
                self.edit(Kind::EtcdMember, &object.meta, edits);
            }
            None if self.identity.state < State::Leaving => {
                self.chain.push(Action::Create(Object::Member(
                    self.builder().object(spec).into(),
                )));
            }
            None => {}
        }
    }

    fn create_pod(&mut self) {
        let Self {
            cluster, identity, ..
        } = &*self;
        let is_admitted = !identity.peers.is_empty() || identity.state >= State::Sealed;
        // A founder that the cluster has formed without must not start as one.
        let is_too_late = identity.state == State::Founding && cluster.has_formed();
        let is_needed = match identity.state {
            State::Leaving => cluster.member_list.is_none() || self.member.is_voter(),
            state => state < State::Leaving,
        };
        let token_key = tokens::fingerprint(cluster).filter(|_| identity.signs_tokens);
        if is_admitted
            && is_needed
            && token_key.is_some() == identity.signs_tokens
            && !is_too_late
            && !cluster.is_paused()
            && cluster.recovery.stage != Stage::Fenced
            && let Some(tls) = cluster.certificates.for_pod()
        {
            let mut pod = self.builder().pod(
                &cluster.seen.images,
                &tls,
                desired::restore(cluster, identity),
            );
            self.start_tasks(None).write_to(&mut pod.metadata);
            self.place(&mut pod);
            if let Some(key) = token_key {
                annotate(&mut pod.metadata, names::TOKEN_KEY_ANNOTATION, key);
            }
            self.chain.push(Action::Create(Object::Pod(pod.into())));
            self.chain.push(Action::normal(
                Reason::PodCreated,
                format!("Created Pod {}", self.member.name),
            ));
        }
    }

    fn tend_pod(&mut self, pod: &PodView) {
        if self.member.lasting_pod().is_none() {
            return;
        }
        let name = &pod.meta.name;
        if let Some(why) = self.discard_pod {
            self.chain
                .push(Action::DiscardPod(Target::of(Kind::Pod, &pod.meta), why));
            self.chain.push(Action::normal(
                Reason::PodDeleted,
                format!("Deleted Pod {name}: {why}"),
            ));
            return;
        }
        let mut edits = self.metadata_edits(&pod.meta, Child::Pod, true);
        let (voter, serving) = self.roles(pod);
        edits.extend((voter != pod.voter).then_some(Edit::Voter(voter)));
        edits.extend((serving != pod.serving).then_some(Edit::Serving(serving)));
        let evictable = self
            .is_evictable()
            .filter(|it| *it != pod.is_evictable && pod.inherited.is_none());
        edits.extend(evictable.map(Edit::Evictable));
        let tasks = self.start_tasks(Some(pod));
        edits.extend(
            pod.start_tasks
                .filter(|old| *old != tasks)
                .map(|_| Edit::StartTasks(tasks)),
        );
        edits.extend(outdated::trust_to_note(self.cluster, self.member).map(Edit::Trust));
        edits.extend(seal::edit(
            self.member,
            pod,
            &self.identity,
            self.cluster.seen.now,
        ));
        self.edit(Kind::Pod, &pod.meta, edits);
        let was_unsealed = pod
            .meta
            .identity()
            .is_some_and(|old| old.state < State::Sealed);
        if was_unsealed && self.identity.state == State::Sealed {
            self.chain.push(Action::normal(
                Reason::MemberSealed,
                format!("Sealed {name}: it now starts only from its own data"),
            ));
        }
    }

    /// Whether the Pod counts in the disruption budget, and whether it is in the client Service.
    /// Once in, its readiness decides, so that it comes back from a restart without our help.
    fn roles(&self, pod: &PodView) -> (bool, bool) {
        let Self {
            cluster, member, ..
        } = *self;
        if self.identity.state >= State::Leaving || member.identity.differs {
            return (false, false);
        }
        // A founder's labels wait for its seal, which a write of their own would delay.
        if cluster.member_list.is_none() || self.identity.state == State::Founding {
            return (pod.voter, pod.serving);
        }
        let may_serve = pod.serving
            || (member.is_healthy()
                && desired::is_sealed_throughout(member)
                && foundings::is_over(cluster)
                && cluster.is_guarded());
        let can_stand_in = |other: &Member| other.is_ready() && !other.identity.miscounts;
        let steps_aside = (defrag::is_claimed(cluster, member) && cluster.voter_count() > 1)
            || (member.identity.miscounts && cluster.voters().any(can_stand_in));
        (
            member.is_voter(),
            member.is_voter() && may_serve && !steps_aside,
        )
    }
}
