//! Joins the objects and etcd's answers into members, and picks the founding that is current.

use std::collections::BTreeMap;

use api::{Claim, EtcdCluster, Identity, State, names};
use pod::Parent;
use pod::metadata::annotation;

use crate::cluster::{Cluster, Ownership, ownership};
use crate::member::Member;
use crate::problem::Problem;
use crate::recovery::Stage;
use crate::{Entry, Kind, MemberView, Meta, Observed, PodView, Probe, Undecodable, takeover};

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
            restore: object
                .spec
                .restore()
                .map(|it| it.completed(object.spec.backup.as_ref(), &seen.namespace, &seen.name)),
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
            has_unknown_claim: false,
            certificates: Default::default(),
            preparation: Default::default(),
            holds_roll: false,
            problems: Vec::new(),
            halted: false,
            is_taking_over: false,
        };
        let (seeds, all) = cluster
            .gather()
            .into_iter()
            .partition(|member| member.state() == State::Preparing);
        cluster.seeds = seeds;
        cluster.choose_founding(all);
        if !cluster.is_abandoned() {
            cluster.hear_etcd();
            cluster.retire_remnants();
        }
        cluster.is_taking_over = takeover::is_pending(&cluster);
        crate::consistency::judge(&mut cluster);
        crate::voters::replay::update(&mut cluster);
        crate::voters::miscount::judge(&mut cluster);
        cluster.note_unreadable(claim);
        cluster.check_spec();
        cluster.problems.extend(crate::network::obstacles(&cluster));
        cluster.target_digest = pod::settings_digest(&cluster.target);
        cluster
    }

    /// What a later release has written is reported, and never taken for absent.
    fn note_unreadable(&mut self, claim: Option<&str>) {
        if let Some(text) = claim.filter(|_| self.claim.is_none()) {
            self.has_unknown_claim = true;
            self.problems.push(Problem::UnknownClaim(text.into()));
        }
        for Undecodable { kind, name, why } in self.seen.objects.undecodable.iter().cloned() {
            self.problems.push(Problem::Undecodable { kind, name, why });
        }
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

        let inherited = takeover::candidates(self);
        let mut all: BTreeMap<&str, Member> = BTreeMap::new();
        let mut obstructed = Vec::new();
        for (kind, meta) in volumes.chain(members).chain(pods) {
            let name = match kind {
                Kind::PersistentVolumeClaim => {
                    names::member_of_volume(&meta.name).unwrap_or(&meta.name)
                }
                _ => &meta.name,
            };
            let is_its = |(object, _): &&(&MemberView, _)| {
                object.meta.name == name
                    && meta.identity.is_none()
                    && (kind == Kind::EtcdMember || takeover::belongs_to(meta, object))
            };
            let identity = match inherited.iter().find(is_its) {
                Some((_, identity)) => Ok(Some(identity)),
                None => self.identity_of(kind, name, meta),
            };
            match identity {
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
        let suffix = member
            .strip_prefix(self.parent.name)
            .and_then(|rest| rest.strip_prefix('-'));
        let could_be_member =
            suffix.is_some_and(|suffix| suffix.len() <= 5) && (kind == Kind::Pod || name != member);
        let is_here = |identity: &Identity| match &identity.host {
            Some(host) => *host == names::host(self.parent.namespace, identity.subdomain(), member),
            None => self.member_at(&identity.peer_url) == Some(member),
        };
        match (ownership(self.parent, &meta.owners), &meta.identity) {
            (Ownership::Doomed, _) => Ok(None),
            // Someone has merely given it the cluster's label.
            (_, None) if kind != Kind::EtcdMember && !could_be_member => Ok(None),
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
    pub fn is_attached(&self, member: &Member) -> bool {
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
        // Volumes that have merely turned up never displace a cluster that runs, unless they were
        // recovered from it.
        let is_displaced = |member: &Member| {
            let id = member.identity.cluster_id;
            let is_ours =
                |pod: &PodView| ownership(self.parent, &pod.meta.owners) == Ownership::Ours;
            member.state() == State::Sealed
                && member.pod.is_some_and(is_ours)
                && best.is_some_and(|(.., is_attached)| !is_attached)
                && id.is_some()
                && !all.iter().any(|heir| heir.identity.ancestor == id)
        };
        let displaced = Vec::from_iter(
            all.iter()
                .filter(|it| is_displaced(it))
                .map(|it| &it.identity),
        );
        foundings.retain(|(epoch, token), rank| {
            Some(*rank) == best
                || displaced
                    .iter()
                    .any(|it| it.epoch == *epoch && it.token == *token)
        });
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

    fn hear_etcd(&mut self) {
        let probes = &self.seen.probes;
        let expected = self.id.or_else(|| takeover::expected_id(self));
        let twins = takeover::twins(self);
        // An answer is the member's own if its list puts the answering ID at the member's URL.
        let with_roster = |member: &Member| {
            let probe = probes.get(&member.name)?;
            let mut entries = probe.roster.as_deref()?.iter();
            let is_itself = entries
                .any(|it| it.id == probe.member_id && it.peer_url == member.identity.peer_url);
            (is_itself && !twins.contains(&member.name)).then_some(probe)
        };
        let answers = self.members.iter().filter_map(with_roster);
        let newest: Option<&Probe> = answers
            .clone()
            .filter(|probe| expected.is_none_or(|id| id == probe.cluster_id))
            .max_by_key(|probe| probe.commit_index);
        if let (None, None, Some(expected), Some(other)) =
            (newest, self.id, expected, answers.clone().next())
        {
            self.problems.push(Problem::ClusterIDMismatch {
                expected,
                found: other.cluster_id,
            });
        }
        let newest = newest.or_else(|| self.hear_outside());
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
            member.probe = probes
                .get(&member.name)
                .filter(|it| is_its_own(it) && !twins.contains(&member.name));
            member.denies_us = self.seen.denials.contains(&member.name);
        }
    }

    /// A member that has left etcd, of which only a deleted Pod remains, has nowhere to record it.
    fn retire_remnants(&mut self) {
        let has_roster = self.roster.is_some();
        let is_remnant = |member: &mut Member| {
            has_roster
                && member.entry.is_none()
                && member.state() >= State::Sealed
                && member.volume.is_none()
                && member.object.is_none()
                && member.lasting_pod().is_none()
        };
        for mut member in self.members.extract_if(.., is_remnant) {
            member.identity.state = State::Retired;
            self.departed.push(member);
        }
    }

    fn place(&mut self, entry: &'a Entry) {
        let is_it = |member: &&mut Member| match member.identity.member_id {
            Some(id) => id == entry.id,
            // Another side may have been given the same slot, and its member is not ours.
            None if member.identity.slot.is_some()
                && entry.started
                && member.state() == State::Joining =>
            {
                entry.name == member.name
            }
            None => member.identity.peer_url == entry.peer_url,
        };
        if let Some(member) = self.members.iter_mut().find(is_it) {
            member.entry = Some(entry);
            return;
        }
        let is_known = |name: &str| self.members.iter().any(|member| member.name == name);
        match self
            .member_at(&entry.peer_url)
            .filter(|name| !entry.learner && !is_known(name) && self.spec.advertise.is_none())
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
                if !entry.learner && !self.object.is_shared() {
                    let (id, url) = (entry.id, entry.peer_url.clone());
                    self.problems.push(Problem::ForeignVoter { id, url });
                }
                self.strangers.push(self.external(entry));
            }
        }
    }
}
