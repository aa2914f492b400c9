//! What a store says about each snapshot, so that a restore needs nothing but the store.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ClusterId, Compression, Encryption, snapshot_file, snapshot_of_file};

pub const MAX_MANIFEST_BYTES: usize = 16 << 10;
const VERSION: u64 = 1;
const VERSION_FIELD: &str = "formatVersion";
const CHECKSUM_FIELD: &str = "crc32c";

/// Sorted by name, which the checksum depends on.
type Fields = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    #[serde(rename = "clusterID")]
    pub cluster_id: ClusterId,
    /// The clusters that this one was restored or recovered from, nearest first.
    #[serde(rename = "ancestorIDs", default)]
    pub ancestors: Vec<ClusterId>,
    /// The snapshot holds every write up to this revision.
    pub min_revision: i64,
    /// It holds no write after this one.
    pub max_revision: i64,
    /// From before `min_revision` was read.
    #[serde(with = "rfc3339")]
    pub began: Timestamp,
    /// From after `max_revision` was read.
    #[serde(with = "rfc3339")]
    pub ended: Timestamp,
    pub etcd_version: String,
    /// It lies beside the manifest.
    pub file: String,
    pub compression: Compression,
    pub encryption: Encryption,
    /// Of the stored file.
    pub size_bytes: u64,
    /// Hex digest of the stored file.
    pub sha256: String,
    /// Of the file once it is decrypted and decompressed.
    pub database_bytes: u64,
    /// Only these are ever pruned.
    pub scheduled: bool,
    /// The change log took it, to go on past a revision that it could not store.
    #[serde(default)]
    pub bridge: bool,
    /// It was taken only to keep replays short. Like a bridge, it does not count for retention.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub extra: bool,
    /// Of the run that stored it.
    pub uid: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    #[error("it is larger than the {MAX_MANIFEST_BYTES} bytes that a manifest may have")]
    TooLarge,
    #[error("it has format version {0}, and this release reads only version {VERSION}")]
    UnknownVersion(u64),
    #[error("it is damaged ({0})")]
    Damaged(String),
}

impl Manifest {
    pub fn parse(bytes: &[u8]) -> Result<Self, ManifestError> {
        if bytes.len() > MAX_MANIFEST_BYTES {
            return Err(ManifestError::TooLarge);
        }
        // The parser's own words would quote the file, which may be anything.
        let fields = serde_json::from_slice(bytes);
        let mut fields: Fields = fields.map_err(|_| damaged("it is not a JSON object"))?;
        match fields.get(VERSION_FIELD).and_then(Value::as_u64) {
            Some(VERSION) => {}
            Some(other) => return Err(ManifestError::UnknownVersion(other)),
            None => return Err(damaged("it has no formatVersion")),
        }
        // One wrong digit in a revision or a time would otherwise choose another snapshot.
        if fields.remove(CHECKSUM_FIELD) != Some(checksum(&fields)) {
            return Err(damaged("its content does not match its crc32c"));
        }
        let manifest = Self::deserialize(Value::from_iter(fields));
        let manifest = manifest.map_err(|error| damaged(&error.to_string()))?;
        manifest.check()?;
        Ok(manifest)
    }

    pub fn to_json(&self) -> Vec<u8> {
        let fields = serde_json::to_value(self).and_then(serde_json::from_value);
        let mut fields: Fields = fields.unwrap_or_default();
        fields.insert(VERSION_FIELD.into(), VERSION.into());
        sealed(fields)
    }

    /// Of the snapshot.
    pub fn name(&self) -> &str {
        snapshot_of_file(&self.file).unwrap_or(&self.file)
    }

    /// Sorts the snapshots of one cluster, oldest first. Revisions lead, as clocks can be wrong.
    pub fn order(&self) -> (i64, Timestamp, &str) {
        (self.min_revision, self.began, &self.file)
    }

    fn check(&self) -> Result<(), ManifestError> {
        let is_digest = |text: &str| {
            text.len() == 64 && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
        };
        if self.file != snapshot_file(self.name(), self.compression, self.encryption)
            || self.file.contains(|c: char| c == '/' || c.is_control())
        {
            Err(damaged("file is not the name of such a snapshot"))
        } else if !(0..=self.max_revision).contains(&self.min_revision) {
            Err(damaged("its revisions are out of order"))
        } else if self.ended < self.began {
            Err(damaged("it ended before it began"))
        } else if !is_digest(&self.sha256) {
            Err(damaged("sha256 is not 64 hex digits"))
        } else {
            Ok(())
        }
    }
}

fn damaged(why: &str) -> ManifestError {
    ManifestError::Damaged(why.chars().take(200).collect())
}

fn checksum(fields: &Fields) -> Value {
    let compact = serde_json::to_vec(fields).unwrap_or_default();
    format!("{:08x}", crc32c::crc32c(&compact)).into()
}

fn sealed(mut fields: Fields) -> Vec<u8> {
    fields.insert(CHECKSUM_FIELD.into(), checksum(&fields));
    let mut json = serde_json::to_vec_pretty(&fields).unwrap_or_default();
    json.push(b'\n');
    json
}

mod rfc3339 {
    use jiff::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(time: &Timestamp, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(time)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Timestamp, D::Error> {
        let time = String::deserialize(from)?.parse();
        time.map_err(|_| de::Error::custom("a time is not in RFC 3339"))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use fastrand::Rng;
    use serde_json::json;

    use super::*;

    pub fn any(rng: &mut Rng) -> Manifest {
        let compression = rng.choice([Compression::None, Compression::Zstd]).unwrap();
        let encryption = rng.choice([Encryption::None, Encryption::Age]).unwrap();
        let (revision, millisecond) = (rng.i64(0..1 << 60), rng.i64(0..1 << 42));
        let name = format!("é \"{}", rng.u64(..));
        Manifest {
            cluster_id: ClusterId(rng.u64(..)),
            ancestors: Vec::from_iter((0..rng.u8(..3)).map(|_| ClusterId(rng.u64(..)))),
            min_revision: revision,
            max_revision: revision + rng.i64(0..3),
            began: Timestamp::from_millisecond(millisecond).unwrap(),
            ended: Timestamp::from_millisecond(millisecond + rng.i64(0..3)).unwrap(),
            etcd_version: "3.6.14".into(),
            file: snapshot_file(&name, compression, encryption),
            compression,
            encryption,
            size_bytes: rng.u64(..),
            sha256: format!("{:064x}", rng.u128(..)),
            database_bytes: rng.u64(..),
            scheduled: rng.bool(),
            bridge: rng.bool(),
            extra: false,
            uid: "uid".into(),
        }
    }

    fn with(field: &str, value: Value) -> Result<Manifest, ManifestError> {
        let json = any(&mut Rng::with_seed(1)).to_json();
        let mut fields: Fields = serde_json::from_slice(&json).unwrap();
        fields.remove(CHECKSUM_FIELD);
        fields.insert(field.into(), value);
        Manifest::parse(&sealed(fields))
    }

    #[test]
    fn a_manifest_comes_back_and_no_damage_changes_what_it_says() {
        for seed in 0..2_000 {
            let rng = &mut Rng::with_seed(seed);
            let manifest = any(rng);
            let mut json = manifest.to_json();
            assert_eq!(Manifest::parse(&json).as_ref(), Ok(&manifest));
            assert!(Manifest::parse(&json[..rng.usize(..json.len() - 1)]).is_err());
            for _ in 0..3 {
                let at = rng.usize(..json.len());
                json[at] ^= 1 << rng.u32(..8);
                if let Ok(read) = Manifest::parse(&json) {
                    assert_eq!(read, manifest, "seed {seed}");
                }
            }
            rng.fill(&mut json);
            assert!(Manifest::parse(&json).is_err(), "seed {seed}");
        }
    }

    #[test]
    fn size_and_version_are_refused_by_name() {
        let mut json = any(&mut Rng::with_seed(1)).to_json();
        json.resize(MAX_MANIFEST_BYTES, b' ');
        assert!(Manifest::parse(&json).is_ok());
        json.push(b' ');
        assert_eq!(Manifest::parse(&json), Err(ManifestError::TooLarge));
        let newer = Manifest::parse(br#"{"formatVersion": 2, "file": []}"#);
        assert_eq!(newer, Err(ManifestError::UnknownVersion(2)));
        assert!(Manifest::parse(&[b'['; MAX_MANIFEST_BYTES]).is_err());
        assert!(with("addedLater", json!("anything")).is_ok());
    }

    #[test]
    fn a_right_checksum_does_not_excuse_nonsense() {
        let file = any(&mut Rng::with_seed(1)).file;
        for (field, value) in [
            ("file", json!(format!("../{file}"))),
            ("file", json!("notes.txt")),
            ("minRevision", json!(-1)),
            ("maxRevision", json!(0)),
            ("ended", json!("1960-01-01T00:00:00Z")),
            ("began", json!("yesterday")),
            ("sha256", json!("abc")),
            ("clusterID", json!(7)),
            ("compression", json!("gzip")),
        ] {
            let read = with(field, value);
            assert!(matches!(read, Err(ManifestError::Damaged(_))), "{field}");
        }
    }
}
