use serde::{Deserialize, Serialize};

/// An agent exits with this code when trying again cannot help, so that its Job fails at once.
pub const EXIT_PERMANENT: u8 = 3;

/// An agent's last words. It writes them as JSON to its container's termination message, which
/// the operator reads from the Pod's status without any right to logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Report {
    Stored(Artifact),
    Restored {
        revision: i64,
        /// What the data goes back to, in RFC 3339, UTC and whole seconds: when the snapshot was
        /// stored, or when the survivor last wrote to its log.
        #[serde(default)]
        time: Option<String>,
    },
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
