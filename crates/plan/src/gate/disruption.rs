//! Turns a permit into the request that it allows.

use api::{Claim, Id};

use crate::assess::{Assessment, desired};
use crate::facts::{Member, Voter, services};
use crate::gate::{self, Permit, stale_voters};
use crate::input::{Endpoint, Kind};
use crate::output::{Action, Chain, Target, Wait};

/// The one disruptive request of a plan, between the harmless actions that belong to it.
#[derive(Clone, Debug)]
pub struct Disruption {
    before: Chain,
    request: Disruptive,
    after: Chain,
}

/// It gets into a plan only inside a [`Disruption`].
#[derive(Clone, Debug)]
pub enum Disruptive {
    /// A deletion that the disruption budget may refuse, so that it cannot race a drain.
    Evict(Target),
    /// Where the budget could never allow an eviction.
    DeletePod(Target),
    Remove {
        via: Endpoint,
        member: String,
        id: Id,
    },
    /// Starts the call in the background. Later observations bring the result under the same
    /// `since`.
    Defragment { member: String, since: i64 },
}

impl Disruption {
    pub fn before(&self) -> &[Action] {
        &self.before
    }

    pub fn request(&self) -> &Disruptive {
        &self.request
    }

    pub fn after(&self) -> &[Action] {
        &self.after
    }
}

impl Permit<'_> {
    /// `after` runs once the request has succeeded.
    pub fn spend(self, cluster: &Assessment, after: Chain) -> Result<Disruption, Wait> {
        let Self { voter, claim } = self;
        let (member, mut before) = (voter.name(), checks(cluster, voter, &claim));
        let request = match claim {
            Claim::Restart { .. } => {
                let pod = voter
                    .own()
                    .and_then(Member::lasting_pod)
                    .ok_or(Wait::Claimed(member))?;
                let target = Target::of(Kind::Pod, &pod.meta);
                match services::min_available(cluster) {
                    Some(least) if cluster.voters().count() > least => Disruptive::Evict(target),
                    _ => Disruptive::DeletePod(target),
                }
            }
            Claim::Remove { .. } | Claim::Retire { .. } => {
                let id = voter.id().ok_or(Wait::Quorum)?;
                stale_voters::before_change(cluster, Some(id))?;
                let via = cluster.via_for_change(&member).ok_or(Wait::Quorum)?;
                Disruptive::Remove { via, member, id }
            }
            // Only the operator that wins the write of `started` makes the call.
            Claim::Defrag { run, .. } => {
                let since = cluster.seen.now.as_second();
                let size_before = voter.probe().ok_or(Wait::Quorum)?.database_bytes;
                let started = Claim::Defrag {
                    member: member.clone(),
                    run,
                    since,
                    started: true,
                    size_before,
                };
                before.push(gate::write_claim(cluster, Some(started)));
                Disruptive::Defragment { member, since }
            }
        };
        Ok(Disruption {
            before,
            request,
            after,
        })
    }
}

/// Dry runs, which come before the claim is taken, and again before the disruption.
pub fn checks(cluster: &Assessment, voter: Voter, claim: &Claim) -> Chain {
    match claim {
        Claim::Restart { .. } => Vec::from_iter(voter.own().map(|it| check_pod(cluster, it))),
        Claim::Remove { .. } | Claim::Retire { .. } | Claim::Defrag { .. } => Vec::new(),
    }
}

fn check_pod(cluster: &Assessment, member: &Member) -> Action {
    let builder = desired::builder(
        cluster,
        &member.name,
        &member.identity,
        &cluster.goal.settings,
    );
    Action::CheckPod(
        builder
            .pod(
                &cluster.seen.images,
                &cluster.certificates.for_pod().unwrap_or_default(),
                None,
            )
            .into(),
    )
}
