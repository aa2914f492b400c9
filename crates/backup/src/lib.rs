//! Where snapshots are stored, and what a Job is told and answers. No I/O.

pub mod env;
mod report;

pub use report::{Artifact, EXIT_PERMANENT, Report};
