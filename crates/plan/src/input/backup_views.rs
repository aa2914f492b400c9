//! The objects of `spec.backup`, trimmed to what decisions depend on.

use api::{EtcdSnapshot, FolderStatus, Reason, SnapshotPhase, Version, names};
use backup::Report;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use pod::metadata::annotation;

use crate::input::pod_status::reports;
use crate::input::{Meta, PodView, Trouble, remembered};

/// An EtcdSnapshot that a schedule asked for.
#[derive(Clone, Debug, Default)]
pub struct SnapshotView {
    pub meta: Meta,
    pub folder: String,
    /// As in [`api::Place`].
    pub copy: String,
    pub is_extra: bool,
    pub requested: Timestamp,
    /// Of the parts of `spec.backup` that decide how it is stored.
    pub digest: Option<u64>,
    /// The cluster's `spec.version` when it was asked for.
    pub spec_version: Option<Version>,
    pub phase: Option<SnapshotPhase>,
    /// When it failed if it has, and until then when it last began to wait or to start.
    pub ended: Timestamp,
    pub reason: Option<Reason>,
    pub message: String,
    /// These four are set once it is Complete.
    pub revision: i64,
    pub taken: Option<Timestamp>,
    pub etcd_version: Option<Version>,
    pub left: FolderStatus,
}

impl SnapshotView {
    pub fn is_complete(&self) -> bool {
        self.phase == Some(SnapshotPhase::Complete)
    }

    pub fn has_failed(&self) -> bool {
        self.phase == Some(SnapshotPhase::Failed)
    }

    pub fn is_finished(&self) -> bool {
        self.is_complete() || self.has_failed()
    }

    pub fn time(&self) -> Timestamp {
        self.taken.unwrap_or(self.requested)
    }
}

impl From<&EtcdSnapshot> for SnapshotView {
    fn from(snapshot: &EtcdSnapshot) -> Self {
        let note = |key| annotation(&snapshot.metadata, key).unwrap_or_default();
        let status = remembered::snapshot_report(snapshot);
        let ready = status.conditions.into_iter().next();
        let ended = ready
            .as_ref()
            .map(|it| it.last_transition_time.0)
            .unwrap_or_default();
        let (reason, message) = ready
            .map(|it| (Reason::of(&it), it.message))
            .unwrap_or_default();
        let artifact = status.artifact.unwrap_or_default();
        let meta = Meta::from(&snapshot.metadata);
        Self {
            folder: note(names::FOLDER_ANNOTATION).into(),
            copy: note(names::COPY_ANNOTATION).into(),
            is_extra: !note(names::EXTRA_ANNOTATION).is_empty(),
            revision: artifact.revision,
            requested: note(names::REQUESTED_ANNOTATION)
                .parse()
                .unwrap_or(meta.created_at),
            digest: note(names::SETTINGS_ANNOTATION).parse().ok(),
            spec_version: Version::parse(note(names::VERSION_ANNOTATION)),
            phase: remembered::snapshot_phase(snapshot),
            ended,
            reason,
            message,
            taken: artifact.time.map(|time| time.0),
            etcd_version: Version::parse(&artifact.etcd_version),
            left: status.folder.unwrap_or_default(),
            meta,
        }
    }
}

/// The Pod of the change log or of a drill.
#[derive(Clone, Debug)]
pub struct AgentView {
    pub pod: PodView,
    pub folder: String,
    pub report: Option<Report>,
}

impl From<&Pod> for AgentView {
    fn from(pod: &Pod) -> Self {
        let folder = annotation(&pod.metadata, names::FOLDER_ANNOTATION);
        Self {
            pod: pod.into(),
            folder: folder.unwrap_or_default().into(),
            report: reports(pod).last(),
        }
    }
}

impl AgentView {
    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.pod.trouble, Some(Trouble::Ended(_)))
    }
}
