//! Turns a cluster at rest into what the Go operator would have left.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use plan::{InheritedPod, Meta, Seal};

use crate::world::World;

impl World {
    pub fn hand_over(&mut self) {
        for object in self.objects.members.clone() {
            let name = &object.meta.name;
            let owner = OwnerReference {
                kind: "EtcdMember".into(),
                name: name.clone(),
                uid: object.meta.uid.clone(),
                controller: Some(true),
                ..OwnerReference::default()
            };
            let give = |meta: &mut Meta| (meta.identity, meta.owners) = (None, vec![owner.clone()]);
            self.member_mut(name)
                .into_iter()
                .for_each(|it| it.meta.identity = None);
            self.volume_mut(&api::names::volume(name))
                .into_iter()
                .for_each(|it| give(&mut it.meta));
            if let Some(pod) = self.pod_mut(name) {
                give(&mut pod.meta);
                (pod.inherited, pod.seal) = (Some(InheritedPod::default()), Seal::FromBirth);
                (pod.serving, pod.settings_digest, pod.restore_digest) = (false, None, None);
            }
        }
        if let Some(status) = self.cluster_mut().and_then(|it| it.status.as_mut()) {
            status.phase.clear();
            status.progress_deadline = Some(Time(Default::default()));
        }
    }

    /// All that the Go operator made goes with its EtcdMembers. Its token and names were its own,
    /// so a cluster that is founded afterwards is another one.
    pub fn forget_go_cluster(&mut self) {
        let pods = self.objects.pods.iter().map(|it| &it.meta);
        let mut owned = pods
            .chain(self.objects.volumes.iter().map(|it| &it.meta))
            .peekable();
        if owned.peek().is_some()
            && owned.all(|it| it.owners.iter().any(|it| it.kind == "EtcdMember"))
        {
            self.tokens.iter_mut().for_each(String::clear);
        }
    }
}
