//! Looks at some keys as they were, and puts them back. It starts no etcd, and no key or value
//! goes into a log line or a report.

mod deletions;
mod diff;
mod history;
mod live;
mod past;
mod undo;

pub use diff::{DiffArgs, diff};
pub use history::{KeyLogArgs, key_log};
pub use undo::{UndoArgs, undo};

const DEADLINE_MINUTES: u64 = 12 * 60;
