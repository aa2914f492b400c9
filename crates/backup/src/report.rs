use serde::{Deserialize, Serialize};

use crate::Range;

/// An agent exits with this code when trying again cannot help, so that its Job fails at once.
pub const EXIT_PERMANENT: u8 = 3;

/// What an agent reports when it ends. It writes this as JSON to its container's termination message, which
/// the operator reads from the Pod's status without any right to logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Report {
    Stored(Artifact),
    Restored {
        revision: i64,
        /// What the data goes back to, in RFC 3339, UTC and whole seconds: when the snapshot was
        /// stored, when the change log saw the revision, or when the survivor last wrote.
        #[serde(default)]
        time: Option<String>,
        /// The cluster that the data came from, if a manifest names it.
        #[serde(default, rename = "clusterID", skip_serializing_if = "Option::is_none")]
        cluster_id: Option<String>,
        /// The URI of an unusable snapshot, for which an older one and the change log stood in.
        #[serde(
            default,
            rename = "passedOver",
            skip_serializing_if = "Option::is_none"
        )]
        passed_over: Option<String>,
    },
    Drilled(Drill),
    Undone(Undo),
    Inspected {
        /// `None` for a disk that has no write-ahead log.
        log: Option<LogEnd>,
    },
    /// Names the object, the cause and the fix in plain words.
    Failed {
        message: String,
    },
}

/// A snapshot that is stored whole, with its hash checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    pub uri: String,
    pub size_bytes: i64,
    /// Hex digest of the stored file.
    pub sha256: String,
    /// The snapshot holds every write up to at least this revision.
    pub revision: i64,
    pub etcd_version: String,
    /// When it was taken, in RFC 3339, UTC and whole seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// Only for a snapshot in a backup folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<FolderState>,
}

/// A backup folder as a snapshot left it. Times are in RFC 3339, UTC and whole seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FolderState {
    /// When the oldest snapshot of this cluster that is left was taken.
    pub oldest: Option<String>,
    /// The same, of those that a schedule asked for. Every earlier one of them is gone.
    pub oldest_scheduled: Option<String>,
    /// Up to five cluster IDs in the folder that this cluster does not descend from.
    pub unrelated: Vec<String>,
    /// Why the folder could not be read or pruned. The snapshot is good all the same.
    pub trouble: Option<String>,
    /// What can be restored, of this cluster and those that it descends from. Oldest first.
    pub ranges: Vec<Range>,
    /// Whether there may be earlier ones.
    pub has_more_ranges: bool,
}

/// A backup that was restored, booted and read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Drill {
    /// Of the snapshot that it began with.
    pub uri: String,
    pub revision: i64,
    pub keys: i64,
    pub milliseconds: u64,
    /// What it restored besides, if the history has an earlier snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub older: Option<OlderPoint>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OlderPoint {
    /// The snapshot that it began with.
    pub file: String,
    pub revision: i64,
}

/// What putting a prefix back has done, or would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Undo {
    pub source_revision: i64,
    pub source_time: String,
    pub revision_before: i64,
    pub created: i64,
    pub updated: i64,
    pub deleted: i64,
    /// Keys that were skipped, by the reason.
    pub changed_meanwhile: i64,
    pub lease_ended: i64,
}

/// How far a standby has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Following {
    /// 0 while it has no data.
    pub revision: i64,
    /// When the source was last known to be at that revision, in RFC 3339 and UTC.
    pub time: String,
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
    /// Why it is not getting on.
    pub trouble: Option<String>,
}

/// The last entry of a member's raft log. As in a raft election, the greater one is the more
/// advanced: by term, then by index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LogEnd {
    pub term: u64,
    pub index: u64,
}

impl Report {
    pub fn parse(termination_message: &str) -> Option<Self> {
        serde_json::from_str(termination_message).ok()
    }
}
