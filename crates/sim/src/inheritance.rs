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
}
