//! What a snapshot's database says about itself. etcdutl tells neither the version nor the exact
//! revision.

use std::io::{Read, Seek};

use backup::{Minor, Version};

use crate::bbolt::{Database, Error, Result};

/// What etcd records until it has heard from every member.
const UNDECIDED: Minor = Minor(3, 0);
/// An etcd with no writes is at this revision.
const FIRST_REVISION: i64 = 1;

#[derive(Debug, PartialEq, Eq)]
pub struct Contents {
    pub version: Option<Minor>,
    pub revision: i64,
    /// 0 if there is no key.
    pub last_key_revision: i64,
}

impl Contents {
    pub const NO_BUCKETS: &str = "etcd's buckets are missing";

    pub fn read(file: impl Read + Seek) -> Result<Self> {
        let mut database = Database::open_current(file)?;
        let keys = database.bucket(b"key")?;
        let meta = database.bucket(b"meta")?;
        let (Some(keys), Some(meta)) = (keys, meta) else {
            return Err(Error::Malformed(Self::NO_BUCKETS));
        };

        let last_key_revision = revision(database.last_key(keys)?)?;
        let scheduled = revision(database.get(meta, b"scheduledCompactRev")?)?;
        let finished = revision(database.get(meta, b"finishedCompactRev")?)?;

        let storage = version(database.get(meta, b"storageVersion")?)?;
        let cluster = match database.bucket(b"cluster")? {
            Some(cluster) => version(database.get(cluster, b"clusterVersion")?)?,
            None => None,
        };
        Ok(Self {
            // They differ during a version change, and etcd refuses data if either is too new.
            version: storage.max(cluster).filter(|found| *found != UNDECIDED),
            revision: last_key_revision.max(scheduled.max(finished).max(FIRST_REVISION)),
            last_key_revision,
        })
    }
}

/// A stored revision starts with its main part, big-endian.
fn revision(stored: Option<Vec<u8>>) -> Result<i64> {
    let Some(stored) = stored else { return Ok(0) };
    stored
        .first_chunk()
        .map(|main| i64::from_be_bytes(*main))
        .filter(|main| *main >= 0)
        .ok_or(Error::Malformed("a revision is not a number"))
}

fn version(stored: Option<Vec<u8>>) -> Result<Option<Minor>> {
    let Some(stored) = stored else {
        return Ok(None);
    };
    match Version::parse(&String::from_utf8_lossy(&stored)) {
        Some(version) => Ok(Some(version.minor())),
        None => Err(Error::Malformed("its version is not a version")),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use fastrand::Rng;

    use super::*;
    use crate::bbolt::fixture::{Entries, database};

    fn stored(revision: i64) -> Vec<u8> {
        [&revision.to_be_bytes()[..], b"_", &[0; 8]].concat()
    }

    fn file(last_key: i64, compacted: i64, storage: Option<&str>, cluster: &str) -> Vec<u8> {
        let keys = (2..=last_key).map(|r| (stored(r), vec![7; 9])).collect();
        let mut meta = Entries::from([(b"finishedCompactRev".into(), stored(compacted))]);
        meta.extend(storage.map(|version| (b"storageVersion".into(), version.into())));
        let cluster = Entries::from([(b"clusterVersion".into(), cluster.into())]);
        database(&[("cluster", cluster), ("key", keys), ("meta", meta)])
    }

    fn read(file: &[u8]) -> Result<Contents> {
        Contents::read(Cursor::new(file))
    }

    #[test]
    fn the_revision_counts_compactions() {
        for (last_key, compacted, expected) in [(0, 0, 1), (40, 30, 40), (40, 50, 50)] {
            let contents = read(&file(last_key, compacted, None, "3.5.0")).unwrap();
            assert_eq!(contents.revision, expected);
            assert_eq!(contents.last_key_revision, last_key);
        }
    }

    #[test]
    fn the_version_is_the_newer_of_the_two() {
        for (storage, cluster, expected) in [
            (None, "3.5.0", Some(Minor(3, 5))),
            (Some("3.6.0"), "3.5.0", Some(Minor(3, 6))),
            (Some("3.6.0"), "3.7.0", Some(Minor(3, 7))),
            (None, "3.0.0", None),
        ] {
            let contents = read(&file(3, 0, storage, cluster)).unwrap();
            assert_eq!(contents.version, expected);
        }
    }

    #[test]
    fn no_damage_makes_the_reader_panic_or_loop() {
        let intact = file(40, 30, Some("3.6.0"), "3.6.0");
        let used: Vec<_> = (0..intact.len()).filter(|at| intact[*at] != 0).collect();
        let mut refused = 0;
        for seed in 0..5_000 {
            let mut rng = Rng::with_seed(seed);
            let mut file = intact.clone();
            for _ in 0..rng.usize(1..20) {
                let at = used[rng.usize(..used.len())];
                let (byte, length) = ([rng.u8(..20), rng.u8(..), 255], rng.usize(1..9));
                file[at..at + length].fill(byte[rng.usize(..3)]);
            }
            if rng.u8(..10) == 0 {
                file.truncate(rng.usize(..file.len()));
            }
            match read(&file) {
                Ok(contents) => assert!(contents.revision >= contents.last_key_revision),
                Err(Error::Malformed(_)) => refused += 1,
                Err(error) => panic!("seed {seed}: {error}"),
            }
        }
        assert!(refused > 500, "the damage rarely reached anything");
    }
}
