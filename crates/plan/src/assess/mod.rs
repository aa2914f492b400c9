//! Judgements about the facts, as values. Each part is made from the parts before it alone.

pub mod absence;
pub mod auth;
pub mod backups;
pub mod certificates;
pub mod defrag;
pub mod defrag_policy;
pub mod desired;
pub mod diagnosis;
pub mod fit;
pub mod growth;
pub mod join;
pub mod outdated;
pub mod problems;
pub mod recovery;
pub mod shrink;
pub mod space;
mod spec;
pub mod spread;
pub mod stalls;
pub mod start;
pub mod versions;
pub mod window;

use std::collections::BTreeMap;
use std::ops::Deref;

pub use self::auth::Auth;
pub use self::backups::Backups;
pub use self::certificates::Certificates;
pub use self::certificates::managed::{Order, Signer};
pub use self::certificates::rotation::{Record, Rotation};
pub use self::join::JoinFailure;
pub use self::problems::Problems;
pub use self::recovery::tasks::{Tasks, Unfinished};
pub use self::recovery::{Outcome, Recoveries, Stage};
pub use self::spec::{Goal, SpecCheck};
pub use self::start::Start;
pub use self::versions::Preparation;
pub use self::window::Window;
use crate::facts::{Facts, Member};

pub struct Assessment<'a> {
    facts: &'a Facts<'a>,
    pub goal: Goal,
    /// The working members whose new Pod could not run on their node, and why.
    pub cannot_return: BTreeMap<String, String>,
    /// False if the spec or the volumes halt the cluster, or if it has a problem and no members:
    /// another operator may own its objects. `certificates` and `auth` are then empty.
    pub may_write_secrets: bool,
    pub certificates: Certificates,
    pub auth: Auth,
    pub window: Window,
    pub recovery: Recoveries<'a>,
    pub start: Start<'a>,
    pub mode: Mode,
    pub problems: Problems,
}

/// What the operator may do to the members.
#[derive(Clone, Copy)]
pub struct Mode {
    /// A problem makes every step a guess.
    pub is_halted: bool,
    pub may_take_steps: bool,
    /// Whether the members' objects are kept in line.
    pub may_tend: bool,
}

impl Mode {
    fn of(facts: &Facts, is_halted: bool, recovery: Stage) -> Self {
        let is_ours_to_run = !is_halted && !facts.is_taking_over;
        Self {
            is_halted,
            may_take_steps: is_ours_to_run
                && facts.unknown_claim.is_none()
                && !facts.spec.suspend
                && recovery != Stage::Fenced,
            // A recovery goes on in a suspended cluster, and needs Pods stopped and started.
            may_tend: is_ours_to_run
                && (!facts.spec.suspend || matches!(recovery, Stage::Fenced | Stage::Committed)),
        }
    }
}

impl<'a> Assessment<'a> {
    pub fn of(facts: &'a Facts<'a>) -> Self {
        let spec = spec::check(facts);
        let problems = Problems::of(facts, &spec);

        // None of this disrupts a member, so it goes on in a suspended cluster too.
        let may_write_secrets =
            !spec.is_halted && (problems.is_empty() || !facts.members.is_empty());
        let (certificates, auth) = match may_write_secrets {
            true => (certificates::review(facts), auth::review(facts)),
            false => Default::default(),
        };
        let problems = problems.with_security(&certificates, &auth);

        // Recoveries are reviewed before the start, which halts on DataLost: a recovery is the way
        // out of that.
        let recovery = recovery::review(facts, &spec, &problems);
        let start = match Mode::of(facts, spec.is_halted, recovery.stage).may_take_steps {
            true => start::review(facts, &spec.goal, &certificates, &problems),
            false => Start::Idle,
        };
        let is_halted = spec.is_halted || matches!(start, Start::Halted(_));
        Self {
            facts,
            cannot_return: fit::misfits(facts, &spec.goal),
            goal: spec.goal,
            may_write_secrets,
            window: window::review(facts, &certificates),
            certificates,
            auth,
            mode: Mode::of(facts, is_halted, recovery.stage),
            problems: problems.with_start(&start),
            recovery,
            start,
        }
    }

    /// The members, and then the founders that have no objects yet.
    pub fn expected_members(&self) -> impl Iterator<Item = &Member<'a>> {
        let unborn = match &self.start {
            Start::Founding(unborn) => unborn.as_slice(),
            _ => &[],
        };
        self.members.iter().chain(unborn)
    }
}

/// The facts are read through their assessment, so that later phases need one argument.
impl<'a> Deref for Assessment<'a> {
    type Target = Facts<'a>;

    fn deref(&self) -> &Facts<'a> {
        self.facts
    }
}
