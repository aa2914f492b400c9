//! Founds a cluster, or drops a founding that cannot form.

use std::collections::BTreeSet;

use api::{Identity, Reason, Replay, State, names};

use crate::assess::{Assessment, Start, desired};
use crate::facts::{Member, rebirth, slots};
use crate::output::{Action, Wait};
use crate::steps::Step;

pub fn step(cluster: &Assessment) -> Option<Step> {
    Some(match &cluster.start {
        Start::Done => return None,
        Start::Idle | Start::Blocked(_) | Start::Halted(_) => Step::Settled,
        Start::Waiting(wait) => Step::Wait(wait.clone()),
        Start::Found => begin(cluster),
        Start::Founding(_) => Step::Wait(Wait::Founders),
        Start::Abandon => abandon(cluster.members.first()?),
        Start::Clear => clear(cluster.members.first()?),
    })
}

fn clear(lost: &Member) -> Step {
    Step::Mark {
        member: lost.name.clone(),
        state: State::Retired,
        keep_volume: false,
        note: format!(
            "Dropping {}: no member has data, and the cluster is founded again",
            lost.name
        ),
    }
}

fn begin(cluster: &Assessment) -> Step {
    let source = cluster.birth();
    let count = if source.is_some() {
        1
    } else {
        cluster.wanted_voters()
    };
    let epoch = cluster
        .departed
        .iter()
        .map(|it| it.identity.epoch.saturating_add(1))
        .max()
        .unwrap_or(0);
    // Other names and another token give it another cluster ID than the lost cluster had.
    let ancestor = rebirth::ancestor(cluster);
    let after = rebirth::token_suffix(cluster);
    let name = |index: usize| {
        let entropy = names::digest(&format!("{index}/{epoch}/{}{after}", cluster.parent.uid));
        names::member(cluster.parent.name, entropy)
    };
    let mut founders = BTreeSet::new();
    for index in 0.. {
        founders.insert(name(index));
        if founders.len() == count {
            break;
        }
    }
    let mut slots = slots::all(cluster);
    let mut identity = cluster.new_identity(&name(0), &cluster.goal.settings.version);
    let mut peers = Vec::new();
    for founder in &founders {
        let placed = slots::place(cluster, founder, identity.clone(), slots.next());
        peers.push(format!("{founder}={}", placed.peer_url));
        if *founder == name(0) {
            identity = placed;
        }
    }
    identity.descend_from(ancestor);
    let identity = Identity {
        token: format!("{}{after}", identity.token),
        ancestor,
        epoch,
        ordinal: 0,
        state: State::Founding,
        peers: peers.join(","),
        standby: cluster.is_standby(),
        replay: Some(Replay::Founded),
        ..identity
    };
    let loss = ancestor.map(|_| match source {
        Some(_) => Action::warning(
            Reason::RestoringLatestBackup,
            "No member's data survives, so the latest backup is restored".into(),
        ),
        None => Action::warning(
            Reason::StartingEmpty,
            "No member's data survives, so the cluster starts empty".into(),
        ),
    });
    let (doing, to_do, what) = match source {
        Some(source) => (
            "Restoring ",
            "Restore ",
            format!("{source} into {}", name(0)),
        ),
        None => (
            "Founding ",
            "Found ",
            format!("the cluster with {}", Vec::from_iter(founders).join(", ")),
        ),
    };
    let news = Action::normal(Reason::Founding, format!("{doing}{what}"))
        .foreseen_as(format!("{to_do}{what}"));
    let first = desired::first_object(cluster, &cluster.goal.settings, &name(0), &identity);
    Step::Do([first, news].into_iter().chain(loss).collect())
}

/// No client has been served, but a volume is still kept unless etcd provably never ran on it.
fn abandon(founder: &Member) -> Step {
    // A standby's volume may hold the last copy of its source's data.
    let may_have_followed = founder.identity.standby;
    let is_unused = founder
        .pod
        .is_some_and(|pod| !pod.has_run && !may_have_followed)
        || founder
            .volume
            .is_none_or(|volume| volume.capacity_bytes.is_none());
    Step::Mark {
        member: founder.name.clone(),
        state: if is_unused {
            State::Retired
        } else {
            State::Quarantined
        },
        keep_volume: !is_unused,
        note: format!(
            "Dropping {}: the cluster has not formed, and is founded afresh",
            founder.name
        ),
    }
}
