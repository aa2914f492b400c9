//! Takes over the members that the Go operator made, and restarts none of them.

use api::{Identity, Reason};
use pod::metadata::NEVER_PRUNE;

use crate::assess::Assessment;
use crate::facts::{Member, adoption};
use crate::input::{Kind, MemberView, Observed, remembered};
use crate::output::{Action, Chain, Edit, Target};

pub fn chains(cluster: &Assessment) -> Vec<Chain> {
    let adopt = |member: &Member| {
        let object = member.object?;
        let stamp = || Edit::Identity(member.identity.clone().into());
        let mut chain = Vec::from_iter(free_volume(cluster.seen, object, &member.identity));
        if let Some(pod) = member.pod.filter(|it| it.meta.identity.is_none()) {
            let others = pod
                .meta
                .owners
                .iter()
                .filter(|it| it.controller != Some(true))
                .cloned();
            // The client Service is about to select only the Pods that are marked as serving.
            let serving = Edit::Serving(pod.voter || remembered::was_voter(object));
            let owners = Edit::Owners(others.chain([cluster.parent.owner()]).collect());
            chain.push(Action::Edit(
                Target::of(Kind::Pod, &pod.meta),
                vec![stamp(), owners, serving],
            ));
        }
        chain.push(Action::Edit(
            Target::of(Kind::EtcdMember, &object.meta),
            vec![stamp()],
        ));
        chain.push(
            Action::normal(Reason::MemberAdopted, format!("Took over {}", member.name))
                .foreseen_as(format!("Take over {} from the Go operator", member.name)),
        );
        Some(chain)
    };
    let waiting = cluster
        .members
        .iter()
        .filter(|it| adoption::awaits(cluster.seen, it));
    waiting
        .filter(|_| !cluster.mode.is_halted && !cluster.spec.suspend)
        .filter_map(adopt)
        .collect()
}

/// From here on, the volume outlives the EtcdMember.
pub fn free_volume(seen: &Observed, object: &MemberView, identity: &Identity) -> Option<Action> {
    let volume = adoption::volume_of(&seen.objects, object)
        .map(|it| &it.meta)
        .filter(|it| it.identity.is_none() && adoption::belongs_to(it, object))?;
    let others = volume.owners.iter().filter(|it| it.uid != object.meta.uid);
    let edits = vec![
        Edit::Identity(identity.clone().into()),
        Edit::Owners(others.cloned().collect()),
        Edit::Annotations(
            NEVER_PRUNE
                .map(|(key, value)| (key, Some(value.into())))
                .into(),
        ),
    ];
    Some(Action::Edit(
        Target::of(Kind::PersistentVolumeClaim, volume),
        edits,
    ))
}
