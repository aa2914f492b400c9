//! Carries an operator's requests out in the model.

use api::Id;
use plan::{Action, Call, Disruptive, Endpoint, Kind, Request};

use crate::api_server::Rejection;
use crate::operator::Moment;
use crate::raft::{Link, Refusal};
use crate::world::{Data, World};

impl World {
    /// Carries out one of an operator's requests, between the checks of the invariants.
    pub fn send(&mut self, request: &Request, observed_at: Moment) -> Result<(), Rejection> {
        let (before, forbidden) = (
            self.before(request, observed_at),
            self.forbids(request, observed_at),
        );
        let result = match request {
            Request::Harmless(action) => self.carry_out(action, observed_at),
            Request::Disruptive(request) => self.disrupt(request, observed_at),
        };
        match (result, forbidden) {
            (Ok(()), Some(violation)) => self.violate(violation),
            (Ok(()), None) => self.after(request, before, observed_at),
            (Err(rejection), _) => self.note(|| format!("    {rejection:?}")),
        }
        if let (Ok(()), Some(sent)) = (result, &mut self.sent) {
            sent.push(request.clone());
        }
        result
    }

    fn disrupt(&mut self, request: &Disruptive, observed_at: Moment) -> Result<(), Rejection> {
        match request {
            Disruptive::Evict(pod) => {
                self.check_deletion(pod)
                    .and(self.check_eviction(&pod.name))?;
                self.delete(Kind::Pod, &pod.name);
            }
            Disruptive::DeletePod(pod) => {
                self.check_deletion(pod)?;
                self.delete(Kind::Pod, &pod.name);
            }
            // etcd has one call for voters and learners.
            Disruptive::Remove { via, id, .. } => self.call_etcd(via, &Call::RemoveLearner(*id))?,
            Disruptive::Defragment { member, .. } => {
                let server = self.server(&Endpoint::Pod(member.clone()))?;
                self.defragment(member, server, observed_at.surprises == self.surprises);
            }
        }
        self.replicate();
        Ok(())
    }

    fn carry_out(&mut self, action: &Action, observed_at: Moment) -> Result<(), Rejection> {
        match action {
            Action::Create(object) => return self.create(object),
            Action::Edit(target, edits) => return self.edit(target, edits),
            Action::Delete(target) | Action::DiscardPod(target, _) => {
                self.check_deletion(target)?;
                self.delete(target.kind, &target.name);
            }
            Action::ForceDelete(target) => {
                self.check_deletion(target)?;
                self.force_delete(&target.name);
            }
            Action::Etcd { via, call, .. } => self.call_etcd(via, call)?,
            Action::Account { via, change } => {
                let group = self.server(via)?.group;
                self.groups[group].leader.ok_or(Refusal::NoQuorum)?;
                self.auth.entry(group).or_default().apply(change)?;
                self.clear_up_after_race(group, change, observed_at.user_changes);
            }
            Action::WriteSecret(target, draft) => self.write_secret(target.as_ref(), draft)?,
            Action::CheckPod(pod) => return self.admit_pod(pod, true),
            Action::Announce(_) => {}
        }
        self.replicate();
        Ok(())
    }

    pub fn server(&self, via: &Endpoint) -> Result<Data, Refusal> {
        let etcd = match via {
            Endpoint::Pod(name) => {
                let mut named = self.sandboxes.values().filter(|it| it.name == *name);
                named.find_map(|sandbox| self.reachable(sandbox))
            }
            Endpoint::Url(url) => self.outsider_at(url),
        };
        Ok(etcd.ok_or(Refusal::NoQuorum)?.data)
    }

    fn call_etcd(&mut self, via: &Endpoint, call: &Call) -> Result<(), Refusal> {
        let server = self.server(via)?;
        let (link, doubt) = (self.links(), self.site.doubt);
        let link = |id| match doubt == Some((server.member, id)) {
            true => link(id).min(Link::Up),
            false => link(id),
        };
        let reached = |id: Id| {
            self.disks
                .values()
                .filter_map(|disk| disk.data)
                .find(|data| data.member == id)
                .map_or(0, |data| data.index)
        };
        let reached = if let Call::Promote(id) = call {
            reached(*id)
        } else {
            0
        };
        let group = &mut self.groups[server.group];
        group.entry(server.member).ok_or(Refusal::NoQuorum)?;
        match call {
            Call::AddLearner { peer_url } => group.add_learner(peer_url, &link)?,
            Call::Promote(id) => {
                group.promote(*id, reached, &link)?;
                self.promotions += 1;
            }
            Call::RemoveLearner(id) => {
                group.remove(*id, &link)?;
                self.check_retirement(*id);
            }
            Call::Lock(_) | Call::RenewLock | Call::Unlock => {
                group.leader.ok_or(Refusal::NoQuorum)?;
                self.use_lease(call)?;
            }
            Call::MoveLeader(id) if group.leader == Some(server.member) => group.leader = Some(*id),
            Call::DisarmSpace(_) => _ = self.space_alarms.remove(&server.group),
            Call::Compact(revision) => self.compact(server.group, *revision)?,
            Call::EnableDowngrade(target) => self.set_downgrade(server.group, Some(*target))?,
            Call::CancelDowngrade => self.set_downgrade(server.group, None)?,
            Call::MoveLeader(_) => return Err(Refusal::NotFound),
            Call::DisarmCorrupt(id) => group.alarm = group.alarm.filter(|blamed| blamed != id),
        }
        Ok(())
    }
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoQuorum | Refusal::Unhealthy | Refusal::NotInSync => Self::NotYet,
            _ => Self::Conflict,
        }
    }
}
