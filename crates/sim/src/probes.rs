//! What etcd answers when an operator observes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use api::{Minor, Version};
use plan::{Compare, Comparison, Credentials, Endpoint, Entry, Hash, Lockout, Objects, Probe};

use crate::maintenance::{BLOATED_BYTES, QUOTA_BYTES};
use crate::world::{Data, World};

impl World {
    /// `member_list` is shared among the answers of one observation.
    pub fn probe(
        &self,
        data: Data,
        runs: Version,
        member_list: &mut Option<Arc<[Entry]>>,
    ) -> Probe {
        let group = &self.groups[data.group];
        let reads = group.is_led(data.member);
        let version = self
            .versions
            .get(&data.group)
            .filter(|_| runs.minor() > Minor(3, 5));
        Probe {
            cluster_id: group.id,
            member_id: data.member,
            version: runs.to_string(),
            leader: group
                .leader
                .filter(|_| !group.starved.contains(&data.member)),
            commit_index: data.index,
            applied_index: match reads && self.ignores_stale_voters() {
                true => u64::MAX,
                false => data.index,
            },
            revision: data.index as i64,
            database_bytes: if self.bloated.contains(&data.member) {
                BLOATED_BYTES
            } else {
                self.used_bytes()
            },
            used_bytes: self.used_bytes(),
            quota_bytes: Some(QUOTA_BYTES),
            storage_version: version.map(|it| it.minor),
            downgrade: version.and_then(|it| it.downgrade),
            space_alarms: Vec::from_iter(self.space_alarms.get(&data.group).copied()),
            corrupt_alarms: group.alarm.into_iter().collect(),
            member_list: reads.then(|| {
                Arc::clone(member_list.get_or_insert_with(|| group.member_list.as_slice().into()))
            }),
        }
    }
}

pub fn probes(
    world: &World,
    objects: &Objects,
    credentials: &Credentials,
    denials: &mut BTreeMap<Endpoint, Option<Lockout>>,
) -> BTreeMap<Endpoint, Probe> {
    let mut member_lists = vec![None; world.groups.len()];
    let mut ask = |uid| {
        let sandbox = world
            .sandboxes
            .get(uid)
            .filter(|sandbox| !world.is_hidden(sandbox))?;
        let etcd = world.reachable(sandbox).filter(|etcd| {
            etcd.process.serves
                && !world.is_defragmenting(etcd.data.member)
                && world.connects(sandbox, credentials)
        })?;
        let admission = world.admit(sandbox, etcd.data.group, credentials);
        admission
            .map_err(|lockout| denials.insert(Endpoint::Pod(sandbox.name.clone()), lockout))
            .ok()?;
        Some(world.probe(
            etcd.data,
            sandbox.version,
            &mut member_lists[etcd.data.group],
        ))
    };
    let running = objects
        .pods
        .iter()
        .filter(|pod| pod.running_since.is_some() && pod.meta.identity.is_some());
    running
        .filter_map(|pod| Some((Endpoint::Pod(pod.meta.name.clone()), ask(&pod.meta.uid)?)))
        .collect()
}

pub fn is_in_dispute(world: &World) -> bool {
    world
        .running()
        .any(|etcd| etcd.data.altered || world.groups[etcd.data.group].alarm.is_some())
}

pub fn compare(world: &mut World, request: &Compare) -> Comparison {
    let has_alarm = world.groups.iter().any(|it| it.alarm.is_some());
    if !request.by_snapshot && world.used_bytes() > 0 && !has_alarm {
        world.violate(crate::Violation::ScannedWhileServing);
    }
    let world = &*world;
    let asked = world.sandboxes.values().filter(|sandbox| {
        request
            .members
            .iter()
            .any(|it| it.pod() == Some(&sandbox.name))
            && !world.is_hidden(sandbox)
    });
    let hash = |data: Data| {
        (
            data.member,
            Hash {
                compacted_at: 0,
                value: data.altered.into(),
            },
        )
    };
    Comparison {
        began: world.now(),
        ended: world.now(),
        hashes: asked
            .filter_map(|sandbox| world.reachable(sandbox))
            .chain(
                request
                    .members
                    .iter()
                    .filter_map(Endpoint::url)
                    .filter_map(|url| world.outsider_at(url)),
            )
            .map(|etcd| hash(etcd.data))
            .collect(),
    }
}

pub fn blind_the_gate(objects: &mut Objects, probes: &mut BTreeMap<Endpoint, Probe>) {
    let Some(healthy) = probes
        .values()
        .find(|probe| probe.member_list.is_some())
        .cloned()
    else {
        return;
    };
    for pod in objects.pods.iter_mut().map(Arc::make_mut) {
        if let Some(member_id) = pod
            .meta
            .identity()
            .filter(|it| it.state == api::State::Sealed)
            .and_then(|it| it.member_id)
        {
            pod.unready_since = None;
            probes.insert(
                Endpoint::Pod(pod.meta.name.clone()),
                Probe {
                    member_id,
                    ..healthy.clone()
                },
            );
        }
    }
}
