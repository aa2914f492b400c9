//! Finds what the spec asks for that cannot be done.

use api::Medium;

use crate::cluster::Cluster;
use crate::external::{join, slots};
use crate::member::Member;
use crate::problem::Problem;
use crate::{defrag, versions};

impl Cluster<'_> {
    pub fn check_spec(&mut self) {
        if self.asks_for_auto_tls() && !self.has_peer_tls() {
            let why = "the annotation peer-auto-tls cannot be added to a cluster that has members; remove it";
            self.problems.push(Problem::InvalidSpec(why.into()));
        }
        self.problems
            .extend(slots::check(self).err().map(Problem::InvalidSpec));
        self.problems.extend(join::recent_failure(self));
        let wants_memory = self.target.storage.medium == Medium::Memory;
        if self
            .members
            .iter()
            .any(|member| member.identity.in_memory != wants_memory)
        {
            self.halt(Problem::MediumMismatch);
        }
        self.check_templates();
        self.problems.extend(defrag::check_schedule(self).err());
        let wants_tls = self.spec.peer_tls().is_some();
        let has_tls = |it: &api::Identity| it.peer_url.starts_with("https:") && !it.peer_auto_tls;
        if self
            .members
            .iter()
            .any(|member| has_tls(&member.identity) != wants_tls)
        {
            self.halt(Problem::PeerTlsMismatch(if wants_tls {
                "without"
            } else {
                "with"
            }));
        }
        let Some(first) = self
            .members
            .first()
            .filter(|it| self.id.is_some() || it.identity.held_for.is_some())
        else {
            return;
        };
        let born_from = first.identity.born_from.clone();
        if self.reported_id().is_none()
            && !self.members.iter().any(|member| self.is_attached(member))
        {
            self.check_found_volumes(born_from);
        }
        versions::decide(self);
    }

    /// Members stay as they are, and a new one takes after those that work.
    fn check_templates(&mut self) {
        let Err(why) = pod::template::check(&self.target) else {
            return;
        };
        let copies = self
            .members
            .iter()
            .filter_map(|member| Some((member.is_down(), &member.object?.spec.settings)));
        let Some((_, kept)) = copies
            .filter(|(_, it)| pod::template::check(it).is_ok())
            .min_by_key(|(is_down, _)| *is_down)
        else {
            return self.halt(Problem::InvalidSpec(why));
        };
        self.target
            .pod_template
            .spec
            .clone_from(&kept.pod_template.spec);
        self.target
            .options
            .extra_flags
            .clone_from(&kept.options.extra_flags);
        self.target
            .storage
            .volume_claim_template
            .spec
            .clone_from(&kept.storage.volume_claim_template.spec);
        self.holds_roll = true;
        self.problems.push(Problem::InvalidSpec(why));
    }

    /// A new EtcdCluster takes up the volumes that an earlier one left, if that is surely meant.
    fn check_found_volumes(&mut self, born_from: Option<String>) {
        let is_standing_order = self
            .spec
            .restore()
            .is_some_and(api::Restore::is_standing_order);
        let asked = self.birth().filter(|_| !is_standing_order);
        if self.members.iter().any(Member::volume_is_going) {
            self.halt(Problem::VolumesBeingDeleted);
        } else if self.spec.join().is_some()
            && self
                .members
                .iter()
                .all(|it| it.identity.side.is_none() && it.identity.slot.is_none())
        {
            self.halt(Problem::JoinOverData);
        } else if let Some(asked) = asked.filter(|asked| Some(asked) != born_from.as_ref()) {
            let (namespace, cluster) = (self.parent.namespace.into(), self.parent.name.into());
            self.halt(Problem::RestoreOverData {
                asked,
                namespace,
                cluster,
            });
        }
    }
}
