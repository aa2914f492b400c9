//! Where snapshots are stored, and what a Job is told and answers. No I/O.

pub mod env;
mod layout;
mod report;
mod revision;
mod version;

pub use layout::{LayoutError, S3Object, VolumeFile};
pub use report::{Artifact, Drill, EXIT_PERMANENT, FolderState, LogEnd, Report};
pub use revision::revision_after_restore;
pub use version::{Minor, Unrestorable, Version, check_can_bump, check_restorable};
