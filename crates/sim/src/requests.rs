//! Carries an operator's requests out in the model.

use api::Id;
use plan::{Action, Call, Kind};

use crate::api_server::Rejection;
use crate::operator::Moment;
use crate::raft::Refusal;
use crate::world::{Data, World};

impl World {
    /// Carries out one of an operator's requests, between the checks of the invariants.
    pub fn send(&mut self, action: &Action, looked: Moment) -> Result<(), Rejection> {
        let (before, forbidden) = (
            self.before(action, looked),
            self.forbids(action)
                .or_else(|| self.forbids_restore(action)),
        );
        let result = self.carry_out(action, looked);
        match result {
            Ok(()) => match forbidden {
                Some(violation) => self.violate(violation),
                None => self.after(action, before, looked),
            },
            Err(rejection) => self.note(|| format!("    {rejection:?}")),
        }
        result
    }

    fn carry_out(&mut self, action: &Action, looked: Moment) -> Result<(), Rejection> {
        match action {
            Action::Create(object) => self.create(object)?,
            Action::Edit(target, edits) => self.edit(target, edits)?,
            Action::Delete(target) => {
                self.check_deletion(target)?;
                self.delete(target.kind, &target.name);
            }
            Action::Evict(target) => {
                self.check_deletion(target)
                    .and(self.check_eviction(&target.name))?;
                self.delete(Kind::Pod, &target.name);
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
            }
            Action::Defragment { member, .. } => self.defragment(
                member,
                self.server(member)?,
                looked.surprises == self.surprises,
            ),
            Action::WriteSecret(target, draft) => self.write_secret(target.as_ref(), draft)?,
            Action::CheckPod(_) | Action::Announce(_) => {}
        }
        if !matches!(action, Action::Edit(..) | Action::Create(_)) {
            self.replicate();
        }
        Ok(())
    }

    pub fn server(&self, via: &str) -> Result<Data, Refusal> {
        let mut sandboxes = self
            .sandboxes
            .values()
            .filter(|sandbox| sandbox.name == via);
        let etcd = sandboxes.find_map(|sandbox| self.reachable(sandbox));
        Ok(etcd
            .or_else(|| self.outsider_at(via))
            .ok_or(Refusal::NoQuorum)?
            .data)
    }

    fn call_etcd(&mut self, via: &str, call: &Call) -> Result<(), Refusal> {
        let server = self.server(via)?;
        let link = self.links();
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
            Call::Promote(id) => group.promote(*id, reached, &link)?,
            Call::Remove(id) => {
                group.remove(*id, &link)?;
                self.check_retirement(*id);
            }
            Call::Lock(_) | Call::RenewLock | Call::Unlock => {
                group.leader.ok_or(Refusal::NoQuorum)?;
                self.use_lease(call)?;
            }
            Call::MoveLeader(id) if group.leader == Some(server.member) => group.leader = Some(*id),
            Call::DisarmSpace(_) => _ = self.space_alarms.remove(&server.group),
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
