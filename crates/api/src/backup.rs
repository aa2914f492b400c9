//! `spec.backup`, and what is reported about it.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, Location, Template, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// The store. Files go to <key or subPath>/<folder>/<cluster ID>/.
    pub destination: Location,
    /// More stores. Each gets snapshots, drills and a change log of its own, so that it is whole
    /// without the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4))]
    pub copies: Vec<BackupCopy>,
    /// Defaults to <namespace>/<name>.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 512))]
    pub folder: String,
    /// When snapshots are taken: five cron fields or a name, in UTC or after CRON_TZ=Europe/Berlin.
    /// Defaults to @hourly.
    /// The first is taken at once.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 128))]
    pub schedule: String,
    /// Which scheduled snapshots are deleted. The newest never is. If unset, none is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retention: Retention,
    /// zstd, or none, which is the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
    /// Encrypts snapshots and the change log with age.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encryption: Option<Encryption>,
    /// Drills, which restore the latest backup, boot it and read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// The change log, with which a restore can go to any revision or second. It needs a bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continuous: Option<Continuous>,
    /// Merged over the Pods of snapshots, drills and the change log, whose container is
    /// snapshot-agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod_template: Template,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BackupCopy {
    #[serde(flatten)]
    pub location: Location,
    /// Defaults to the retention of spec.backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
}

/// One of the stores of a `spec.backup`.
#[derive(Clone, Debug)]
pub struct Place<'a> {
    /// Ends the names of a copy's Pods and snapshots. Empty for the destination.
    pub copy: String,
    /// The spec as if this store were its destination.
    pub spec: Cow<'a, Backup>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retention {
    /// Keep at most this many.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub count: Option<i32>,
    /// Keep none that is older than this, such as 36h or 30d.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub max_age: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Compression {
    None,
    Zstd,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Encryption {
    /// age public keys, which begin with age1. The identity of any one of them decrypts.
    #[schemars(length(min = 1, max = 16), inner(length(max = 128)))]
    pub recipients: Vec<String>,
    /// A Secret whose key "identity" holds an age identity file. Drills and restores need it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity_secret_ref: Option<LocalRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Verify {
    /// When drills run. Defaults to @daily. The first follows the first snapshot.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 128))]
    pub schedule: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Continuous {
    /// How long a write may wait before it is stored, from 100ms to 5m. Defaults to 1s.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub flush_interval: Option<String>,
}

impl Backup {
    /// The folder that holds one subfolder for each cluster ID.
    pub fn folder(&self, namespace: &str, cluster: &str) -> Location {
        match self.folder.trim_matches(['/', ' ']) {
            "" => self.destination.below(&format!("{namespace}/{cluster}")),
            folder => self.destination.below(folder),
        }
    }

    /// The destination, and then each copy. A store that is named twice counts once, or two
    /// retentions would prune one folder.
    pub fn places(&self) -> Vec<Place<'_>> {
        let own = Place {
            copy: String::new(),
            spec: Cow::Borrowed(self),
        };
        let mut all = vec![own];
        let address = |it: &Location| format!("{} {}", it.server(), it.below(""));
        for BackupCopy {
            location,
            retention,
        } in &self.copies
        {
            if all
                .iter()
                .any(|it| address(&it.spec.destination) == address(location))
            {
                continue;
            }
            let spec = Self {
                destination: location.clone(),
                copies: Vec::new(),
                retention: retention.as_ref().unwrap_or(&self.retention).clone(),
                continuous: self.continuous.clone().filter(|_| location.pvc.is_none()),
                ..self.clone()
            };
            all.push(Place {
                copy: format!("{:08x}", crate::names::digest(&address(location)) as u32),
                spec: Cow::Owned(spec),
            });
        }
        all
    }

    /// The destination and the copies.
    pub fn stores(&self) -> impl Iterator<Item = &Location> {
        let copies = self.copies.iter().map(|it| &it.location);
        std::iter::once(&self.destination).chain(copies)
    }

    pub fn identity(&self) -> Option<&LocalRef> {
        self.encryption.as_ref()?.identity_secret_ref.as_ref()
    }
}

impl Continuous {
    pub fn flush_milliseconds(&self) -> u128 {
        let parse = |text: &str| match text.strip_suffix("ms") {
            Some(milliseconds) => milliseconds.parse().ok(),
            None => crate::parse_duration(text).map(|it| it.as_millis()),
        };
        self.flush_interval
            .as_deref()
            .and_then(parse)
            .unwrap_or(1000)
    }
}

/// How fresh and how proven the backups of the current cluster ID are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BackupStatus {
    /// The folder that they are in.
    #[serde(skip_serializing_if = "is_default")]
    pub uri: String,
    /// When the last good snapshot was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_time: Option<Time>,
    /// When the last drill that passed began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_verified_time: Option<Time>,
    /// When the oldest scheduled snapshot that is kept was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recoverable_from: Option<Time>,
    /// The last drill that has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_drill: Option<DrillStatus>,
    /// What could be restored when the last snapshot was stored, oldest first. It includes the
    /// clusters that this one was recovered or restored from, and has at most 12 ranges.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recoverable: Vec<RecoverableRange>,
    /// Whether there may be earlier ranges, which 'kubectl etcd backups --scan' lists.
    #[serde(skip_serializing_if = "is_default")]
    pub more_recoverable: bool,
    /// The same for each of spec.backup.copies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<CopyStatus>,
}

/// The states of one cluster between two times.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RecoverableRange {
    /// The cluster that they are of. To restore an earlier one's, put this in target.clusterID.
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
    /// The time of the first.
    pub from: String,
    /// The time of the last.
    pub to: String,
    /// The revision of the first.
    pub from_revision: i64,
    /// The revision of the last.
    pub to_revision: i64,
    /// Whether every revision in between can be restored. If not, only snapshots can.
    pub continuous: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CopyStatus {
    /// Ends the names of its Pods and EtcdSnapshots.
    pub id: String,
    /// The folder that its backups are in.
    pub uri: String,
    /// What the condition BackupHealthy would be for this copy alone.
    pub healthy: bool,
    /// That condition's reason.
    pub reason: String,
    /// That condition's message.
    pub message: String,
    /// When the last good snapshot was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_time: Option<Time>,
    /// When the last drill that passed began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_verified_time: Option<Time>,
    /// The last drill that has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_drill: Option<DrillStatus>,
    /// What could be restored from it when its last snapshot was stored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recoverable: Vec<RecoverableRange>,
}

impl BackupStatus {
    /// That of the destination if `copy` is empty, and otherwise that of the copy, in the same form.
    pub fn of(&self, copy: &str) -> Option<Cow<'_, Self>> {
        if copy.is_empty() {
            return Some(Cow::Borrowed(self));
        }
        let own = self.copies.iter().find(|it| it.id == copy)?.clone();
        Some(Cow::Owned(Self {
            uri: own.uri,
            last_success_time: own.last_success_time,
            last_verified_time: own.last_verified_time,
            last_drill: own.last_drill,
            recoverable: own.recoverable,
            ..Self::default()
        }))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DrillStatus {
    /// When it began.
    pub time: Time,
    /// Whether the backup was restored, booted and read.
    pub passed: bool,
    /// How long that took, rounded up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration_seconds: i64,
    /// What it found, or why it failed.
    pub message: String,
    /// Where it ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_store_counts_once_however_it_is_spelled() {
        let at = |endpoint, key| json!({"s3": {"endpoint": endpoint, "bucket": "b", "key": key}});
        for (destination, copy, places) in [
            (
                at("", "k"),
                at("https://s3.eu-west-1.amazonaws.com/", "/k/"),
                1,
            ),
            (at("minio", "k"), at("HTTPS://Minio:443", "k"), 1),
            (at("minio", "k"), at("minio:9000", "k"), 2),
            (at("minio", "k"), at("minio", "other"), 2),
        ] {
            let backup = json!({"destination": destination, "copies": [copy, copy]});
            let backup: Backup = serde_json::from_value(backup).unwrap();
            assert_eq!(backup.places().len(), places, "{copy}");
        }
    }
}
