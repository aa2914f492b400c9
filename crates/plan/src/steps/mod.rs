//! Chooses the next step: a founding, a change of membership, a restart, a defragmentation, a call
//! to etcd, or a wait.

mod calls;
pub mod claims;
mod defrag_restart;
mod defrag_run;
mod defragment;
mod founding;
mod miscounting;
mod removal;
mod resize;
mod restart;
pub mod sharing;
mod spreading;

use api::State;

pub use self::defrag_run::Run;
use crate::assess::{Assessment, growth};
use crate::facts::held::is_held;
use crate::facts::{Member, hashes};
use crate::gate::{Disruption, NotYet, Permit};
use crate::output::{Chain, Wait};

#[derive(Clone, Debug)]
pub enum Step {
    Do(Chain),
    Disrupt(Disruption),
    /// Write down where a member is going, before it goes there.
    Mark {
        member: String,
        state: State,
        keep_volume: bool,
        note: String,
    },
    /// Give a member the cluster's settings, for its next Pod.
    Retarget(String),
    Wait(Wait),
    Settled,
}

impl Step {
    /// It waits only for the operator's own work in the background, and a step follows at once.
    pub fn is_brief_wait(&self) -> bool {
        matches!(self, Self::Wait(Wait::Flush { .. } | Wait::VoterCheck(_)))
    }

    pub fn is_idle(&self) -> bool {
        matches!(self, Self::Wait(_) | Self::Settled)
    }

    /// What comes of asking the gate: `go` once there is a permit, and until then what it needs.
    fn gated<'a>(answer: Result<Permit<'a>, NotYet>, go: impl FnOnce(Permit<'a>) -> Self) -> Self {
        match answer {
            Ok(permit) => go(permit),
            Err(NotYet::First(chain)) => Self::Do(chain),
            Err(NotYet::Wait(wait)) => Self::Wait(wait),
        }
    }

    fn disrupt(cluster: &Assessment, permit: Permit, after: Chain) -> Self {
        permit
            .spend(cluster, after)
            .map_or_else(Self::Wait, Self::Disrupt)
    }
}

enum Rule {
    /// Any answer is the step, even a wait.
    Decides(fn(&Assessment) -> Option<Step>),
    /// A wait lets the later rules have their say, so that a long wait never starves a repair.
    Proposes(fn(&Assessment) -> Option<Step>),
    /// The same, for each member that is ours to act on, oldest first.
    ForEachMember(fn(&Assessment, &Member) -> Option<Step>),
    /// Proposes only while the members' data agree. A resize could copy the wrong data, or remove
    /// the only right copy.
    Planned(fn(&Assessment) -> Option<Step>),
}

/// The priority of steps. The first rule that acts wins, and `Rule` says what becomes of a wait.
const ORDER: [Rule; 22] = [
    Rule::Decides(not_allowed),
    Rule::Decides(founding::step),
    Rule::Decides(claims::release),
    Rule::Proposes(defragment::proceed),
    Rule::Proposes(defrag_restart::conclude),
    Rule::Decides(paused),
    Rule::Decides(without_quorum),
    Rule::Decides(miscounting::step),
    Rule::Proposes(removal::drop_stray_learner),
    Rule::ForEachMember(removal::finish),
    Rule::ForEachMember(removal::remove_if_broken),
    Rule::Proposes(sharing::give_up_join),
    Rule::Proposes(sharing::retire),
    Rule::Proposes(calls::disarm_corrupt),
    Rule::Proposes(calls::disarm_space),
    Rule::Proposes(calls::prepare_version),
    Rule::Proposes(restart::finish),
    Rule::ForEachMember(restart::revive),
    Rule::Planned(spreading::step),
    Rule::Planned(resize::step),
    Rule::Planned(restart::roll),
    Rule::Planned(defragment::step),
];

pub fn next(cluster: &Assessment) -> Step {
    let step = first_in_order(cluster);
    let security = cluster
        .certificates
        .awaited
        .as_ref()
        // Status lists that restart among what waits for a window.
        .filter(|it| cluster.window.is_open || !matches!(it, Wait::Trust { .. }))
        .or(cluster.auth.awaited.as_ref());
    // No Pod can start without certificates, so any other wait would hide the cause.
    let is_the_cause = matches!(step, Step::Wait(_))
        && !step.is_brief_wait()
        && cluster.certificates.trust.is_none();
    match security {
        Some(wait) if is_the_cause || matches!(step, Step::Settled) => Step::Wait(wait.clone()),
        _ => step,
    }
}

fn first_in_order(cluster: &Assessment) -> Step {
    let members = || cluster.members.iter().filter(|member| !member.obstructed);
    let mut first_wait = None;
    for rule in ORDER {
        let proposals = match rule {
            Rule::Decides(decide) => match decide(cluster) {
                Some(step) => return step,
                None => continue,
            },
            Rule::Planned(_) if hashes::is_in_doubt(cluster) => vec![Step::Wait(Wait::Agreement)],
            Rule::Proposes(propose) | Rule::Planned(propose) => Vec::from_iter(propose(cluster)),
            Rule::ForEachMember(propose) => {
                members().filter_map(|it| propose(cluster, it)).collect()
            }
        };
        for step in proposals {
            match step {
                // A flush runs only while it is the wait that is reported, and it is soon over.
                Step::Wait(Wait::Flush { .. }) => return step,
                // Report this wait above others: reporting it is what queues the cluster for a
                // slot.
                Step::Wait(Wait::DisruptionSlot) => first_wait = Some(step),
                // A retirement waits for our members, and the learner is why they cannot come.
                Step::Wait(Wait::OtherLearner(..))
                    if matches!(first_wait, Some(Step::Wait(Wait::OwnVoters(_)))) =>
                {
                    first_wait = Some(step)
                }
                Step::Wait(_) => _ = first_wait.get_or_insert(step),
                step => return step,
            }
        }
    }
    let growth = || members().find_map(|it| volume_growth(cluster, it));
    first_wait.or_else(growth).unwrap_or(Step::Settled)
}

fn not_allowed(cluster: &Assessment) -> Option<Step> {
    match cluster.mode.may_take_steps {
        true => None,
        false if cluster.is_taking_over => Some(Step::Wait(Wait::Takeover)),
        false => Some(Step::Settled),
    }
}

fn paused(cluster: &Assessment) -> Option<Step> {
    cluster.is_paused().then_some(Step::Settled)
}

/// A sole member has no quorum while it is being defragmented, and that is the better reason.
fn without_quorum(cluster: &Assessment) -> Option<Step> {
    let wait = || defragment::proceed(cluster).unwrap_or(Step::Wait(Wait::Quorum));
    cluster.member_list.is_none().then(wait)
}

fn volume_growth(cluster: &Assessment, member: &Member) -> Option<Step> {
    let capacity = member.volume?.capacity_bytes?;
    (capacity < api::bytes(&growth::volume_size(cluster))? && !is_held(cluster, member))
        .then(|| Step::Wait(Wait::VolumeGrowth(member.name.clone())))
}
