//! What a new cluster or a recovery goes back to.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Backup, EtcdCluster, Id, LocalRef, Location, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    /// One snapshot file, or a backup folder. Defaults to the folder of spec.backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Location>,
    /// The state to go back to. Defaults to the latest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: RestoreTarget,
    /// A Secret whose key "identity" holds an age identity file. Defaults to that of spec.backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity_secret_ref: Option<LocalRef>,
    /// What a new cluster does if the folder holds nothing: Fail, the default, or StartEmpty.
    /// A store that cannot be read never counts as empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_no_backup: Option<IfNoBackup>,
    /// Take a file that lacks etcd's hash, such as a copy of a member's snap/db. Damage to such
    /// a file can go unnoticed. A file that has a hash is still checked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_hash_check: bool,
    /// Make a new cluster a standby: it keeps applying the source's backups, and serves no one
    /// until this is false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follow: bool,
}

/// How far a standby has followed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StandbyStatus {
    /// The last revision of the source that it holds.
    pub revision: i64,
    /// When the source was last known to be at that revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// The source's cluster ID.
    #[serde(rename = "clusterID", skip_serializing_if = "is_default")]
    pub cluster_id: String,
}

/// What a new cluster was restored to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RestoredStatus {
    /// The last revision of the source that the cluster holds.
    pub revision: i64,
    /// The time that the data goes back to.
    #[serde(skip_serializing_if = "is_default")]
    pub time: String,
    /// The cluster that the data came from, if its backup says.
    #[serde(rename = "clusterID", skip_serializing_if = "is_default")]
    pub cluster_id: String,
    /// A snapshot that was of no use, for which an older one and the change log stood in.
    #[serde(skip_serializing_if = "is_default")]
    pub passed_over: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RestoreTarget {
    /// Leave out every write after this time, such as "2026-12-25T09:00:00Z".
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub time: String,
    /// Leave out every write after this revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub revision: Option<i64>,
    /// Whose backups to use, where the folder holds those of several cluster IDs.
    #[serde(default, rename = "clusterID", skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub cluster_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum IfNoBackup {
    Fail,
    StartEmpty,
}

impl Restore {
    /// With what it leaves out taken from the cluster's `spec.backup`.
    pub fn completed(&self, backup: Option<&Backup>, namespace: &str, cluster: &str) -> Self {
        let mut all = self.clone();
        if let Some(backup) = backup {
            let mut folder = backup.folder(namespace, cluster);
            // Or it is first asked for as a file, which a policy for the folder alone would deny.
            if folder.pvc.is_none() {
                folder.path_mut().into_iter().for_each(|it| it.push('/'));
            }
            all.source.get_or_insert(folder);
            all.identity_secret_ref = all.identity_secret_ref.or(backup.identity().cloned());
        }
        if let Some(id) = Id::typed(&all.target.cluster_id) {
            all.target.cluster_id = id.into();
        }
        all
    }

    /// As `completed`. With no source, it takes the backups of the cluster's ID unless it names another.
    pub fn of_own(&self, cluster: &EtcdCluster, id: &str) -> Self {
        let mut asked = self.clone();
        if asked.source.is_none() && asked.target.cluster_id.is_empty() {
            asked.target.cluster_id = id.into();
        }
        let namespace = cluster.namespace().unwrap_or_default();
        asked.completed(
            cluster.spec.backup.as_ref(),
            &namespace,
            &cluster.name_any(),
        )
    }

    /// It asks for the cluster's own latest state, which its volumes hold if they are left.
    pub fn is_standing_order(&self) -> bool {
        is_default(&self.target)
            && (self.source.is_none() || self.if_no_backup == Some(IfNoBackup::StartEmpty))
    }
}

/// Volumes record this text, so it must not change for a restore that has no target.
impl fmt::Display for Restore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => source.fmt(f)?,
            None => f.write_str("the cluster's backups")?,
        }
        let RestoreTarget {
            time,
            revision,
            cluster_id,
        } = &self.target;
        if !cluster_id.is_empty() {
            write!(f, " of {cluster_id}")?;
        }
        match revision {
            Some(revision) => write!(f, " at revision {revision}"),
            None if time.is_empty() => Ok(()),
            None => write!(f, " at {time}"),
        }
    }
}
