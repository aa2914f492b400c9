//! What the planner asks for, and what it has to say.

mod action;
mod conditions;
mod discard;
pub mod draft;
mod later;
pub mod patch;
mod problem;
mod wait;

pub use self::action::{AccountChange, Action, Call, Chain, Edit, Event, Object, Target};
pub use self::conditions::{Conditions, Verdict};
pub use self::discard::Discard;
pub use self::draft::{Draft, Fresh};
pub use self::later::{Compare, Flush, HandshakeRequest, Next, ReadVoters};
pub use self::problem::Problem;
pub use self::wait::{Snag, Wait};
