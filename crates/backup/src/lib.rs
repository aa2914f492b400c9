//! Where snapshots are stored, and what a Job is told and answers. No I/O.

mod bundle;
mod cluster_id;
pub mod env;
mod files;
mod index;
mod layout;
mod lineage;
mod manifest;
pub mod past;
mod report;
mod restorable;
mod retention;
mod revision;
mod segment;
mod survey;
mod timeline;

pub use bundle::{BadBundle, Bundle, BundleName, MAX_BUNDLE_HEAD_BYTES};
pub use cluster_id::{BadClusterId, ClusterId};
pub use files::{
    BUNDLE_FOLDER, Compression, Encryption, LOG_FOLDER, looks_like_file, manifest_file,
    snapshot_file, snapshot_of_file, snapshot_of_manifest,
};
pub use index::{INDEX_FILE, Indexed, MAX_INDEX_BYTES, read_index, write_index};
pub use layout::{LayoutError, S3Object, VolumeFile};
pub use lineage::{Lineage, NoHistory, choose_history};
pub use manifest::{MAX_MANIFEST_BYTES, Manifest, ManifestError};
pub use report::{
    Artifact, Drill, EXIT_PERMANENT, FolderState, Following, LogEnd, OlderPoint, Report, Undo,
};
pub use restorable::{NEWEST_TESTED, Unrestorable, check_can_bump, check_restorable};
pub use retention::{LogFloor, Retention, SegmentFate};
pub use revision::revision_after_restore;
pub use segment::{
    BadSegment, Change, ChangeTooLarge, ChangeWriter, Event, MAX_SEGMENT_BYTES, Segment,
    SegmentName, SegmentWriter,
};
pub use survey::{HistorySurvey, Range, SnapshotSurvey, Survey};
pub use timeline::{Answer, Base, Point, Search, TIME_TOLERANCE_MS, Timeline, Window};
pub use version::{Minor, Version};

/// With more than this in use, clients notice when a member reads its whole database under a lock,
/// as it does for a hash or a defragmentation.
pub const SMALL_DATABASE_BYTES: i64 = 32 << 20;

/// The change log spools no further segment once it has this much on disk.
pub const SPOOL_BYTES: u64 = 512 << 20;
