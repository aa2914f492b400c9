//! The one gate that every restart, removal and defragmentation of a voter passes.
//!
//! Only [`request`] makes a [`Permit`], and only a permit makes a [`Disruption`].

mod disruption;
pub mod exempt;
pub mod handover;
pub mod lock;
pub mod quorum_rules;
pub mod stale_voters;

use api::{Claim, State};

pub use self::disruption::{Disruption, Disruptive};
use crate::assess::Assessment;
use crate::facts::{Facts, Voter};
use crate::output::{Action, Chain, Edit, Wait};

/// Permission to do to `voter` what `claim` says. It holds only for the observation that this plan
/// is made from.
pub struct Permit<'a> {
    voter: Voter<'a>,
    claim: Claim,
}

/// Why there is no permit. It is the error, so that `?` never lets a disruption through.
pub enum NotYet {
    /// These actions come first, and then another observation.
    First(Chain),
    Wait(Wait),
}

impl From<Wait> for NotYet {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}

pub fn request<'a>(
    cluster: &Assessment,
    voter: Voter<'a>,
    claim: Claim,
) -> Result<Permit<'a>, NotYet> {
    let is_claimed = cluster
        .claim
        .as_ref()
        .is_some_and(|it| same_step(it, &claim));
    let other = cluster.claim.as_ref().filter(|_| !is_claimed);
    let is_leaving = voter.own().is_some_and(|it| it.state() == State::Leaving);
    can_come_back(cluster, voter, &claim)?;
    if let (Voter::External(_), Some(other)) = (voter, other) {
        return Err(Wait::Claimed(other.member().into()).into());
    }
    quorum_rules::rest_can_carry_on(cluster, voter, &claim)?;
    match other {
        // Acting on a member that is down disrupts nothing, so no other step may starve it.
        Some(_) if voter.is_down() => {}
        // This member was marked as leaving while it was down. The claimed restart waits for its
        // removal, so the removal must not wait for the claim.
        Some(Claim::Restart { .. }) if is_leaving => clear_the_way(cluster, voter)?,
        Some(other) => return Err(Wait::Claimed(other.member().into()).into()),
        None => take_claim(cluster, voter, &claim, is_claimed)?,
    }
    Ok(Permit { voter, claim })
}

/// Passes if etcd is not stopped, or would start again: on its node, with its data and the right
/// voters.
fn can_come_back(cluster: &Assessment, voter: Voter, claim: &Claim) -> Result<(), Wait> {
    let stops_etcd = match claim {
        Claim::Restart { .. } => true,
        Claim::Remove { .. } | Claim::Retire { .. } | Claim::Defrag { .. } => false,
    };
    match voter.own().filter(|_| stops_etcd) {
        Some(member) if member.data_goes_with_pod() => Err(Wait::Successor(member.name.clone())),
        Some(member) => match cluster.cannot_return.get(&member.name) {
            Some(why) => Err(Wait::Misfit {
                member: member.name.clone(),
                why: why.clone(),
            }),
            None => stale_voters::before_restart(cluster, member),
        },
        None => Ok(()),
    }
}

fn same_step(a: &Claim, b: &Claim) -> bool {
    match (a, b) {
        (Claim::Remove { .. }, Claim::Remove { .. }) => a.member() == b.member(),
        (Claim::Retire { id, .. }, Claim::Retire { id: other, .. }) => id == other,
        _ => a == b,
    }
}

/// Passes once an earlier plan has written the claim, and nothing has come in its way since.
fn take_claim(
    cluster: &Assessment,
    voter: Voter,
    claim: &Claim,
    is_claimed: bool,
) -> Result<(), NotYet> {
    let checks = || disruption::checks(cluster, voter, claim);
    // Repairs need no disruption slot. Nor does a member that is already leaving, or is already
    // claimed for a defragmentation.
    let is_planned = match voter {
        Voter::Own(_) if is_claimed && matches!(claim, Claim::Defrag { .. }) => false,
        Voter::Own(member) => !member.is_down() && member.state() < State::Leaving,
        Voter::External(external) => external.is_healthy(),
    };
    if is_planned && !cluster.seen.has_disruption_slot {
        // Repeat a dry run that was refused, so that status keeps showing the refusal. That needs
        // no disruption slot.
        let was_refused = cluster
            .seen
            .failures
            .iter()
            .any(|it| it.refused && it.subject == voter.name());
        let retry = was_refused.then(checks).filter(|it| !it.is_empty());
        return Err(retry.map_or(Wait::DisruptionSlot.into(), NotYet::First));
    }
    clear_the_way(cluster, voter).map_err(|not_yet| match not_yet {
        // The dry run comes first, so that the lock is not taken for a Pod that would be refused.
        NotYet::First(chain) if cluster.has_other_sides() => {
            NotYet::First([checks(), chain].concat())
        }
        other => other,
    })?;
    match is_claimed {
        true => Ok(()),
        false => Err(NotYet::First(
            [checks(), vec![write_claim(cluster, Some(claim.clone()))]].concat(),
        )),
    }
}

/// The last things before a voter is disrupted: the lock among the operators, then the handover.
fn clear_the_way(cluster: &Assessment, voter: Voter) -> Result<(), NotYet> {
    if !voter.is_down() {
        lock::acquire(cluster, voter)?;
    }
    handover::away_from(cluster, voter).map_or(Ok(()), |chain| Err(NotYet::First(chain)))
}

/// A compare-and-swap on the EtcdCluster. None gives the claim back.
pub fn write_claim(cluster: &Facts, claim: Option<Claim>) -> Action {
    Action::Edit(cluster.target_of_self(), vec![Edit::Claim(claim)])
}
