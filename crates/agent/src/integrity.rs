//! Checks a snapshot as it streams by: a bbolt file, then the SHA-256 of that file.

use formats::bbolt::BBOLT_MAGIC;
use ring::digest::{Context, Digest, SHA256};

pub const HASH_BYTES: usize = 32;
const MAGIC_OFFSET: usize = 16;
const HEAD_BYTES: usize = MAGIC_OFFSET + size_of::<u32>();
/// Every bbolt page size is a multiple of this, which is how etcd tells that a hash follows.
const SECTOR_BYTES: u64 = 512;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("it is not an uncompressed etcd snapshot")]
    NotASnapshot,
    #[error("it has no hash at its end, so it is a copied database file or was cut short")]
    NoHash,
    #[error("it is truncated or has bytes added")]
    WrongLength,
    #[error("it is damaged: its content does not match the hash at its end")]
    WrongHash,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Verified {
    pub size: u64,
    /// Hex digest of all of the snapshot, its trailing hash included.
    pub sha256: String,
}

pub struct Verifier {
    digest: Context,
    head: Vec<u8>,
    /// The last bytes so far. They stay out of the digest until more follow.
    tail: Vec<u8>,
    size: u64,
}

impl Verifier {
    pub fn new() -> Self {
        Self {
            digest: Context::new(&SHA256),
            head: Vec::new(),
            tail: Vec::new(),
            size: 0,
        }
    }

    /// Fails early on something that is no snapshot at all.
    pub fn update(&mut self, data: &[u8]) -> Result<(), Damage> {
        self.size += data.len() as u64;
        let missing = HEAD_BYTES - self.head.len();
        self.head.extend(data.iter().take(missing));
        if self.head.len() == HEAD_BYTES && !self.head.ends_with(&BBOLT_MAGIC.to_ne_bytes()) {
            return Err(Damage::NotASnapshot);
        }
        self.tail.extend_from_slice(data);
        let settled = self.tail.len().saturating_sub(HASH_BYTES);
        self.digest.update(self.tail.drain(..settled).as_slice());
        Ok(())
    }

    /// The hash that would have to follow what has come so far, if that is a whole database.
    pub fn missing_hash(&self) -> Option<Digest> {
        let mut digest = self.digest.clone();
        digest.update(&self.tail);
        (self.size > 0 && self.size.is_multiple_of(SECTOR_BYTES)).then(|| digest.finish())
    }

    pub fn finish(mut self) -> Result<Verified, Damage> {
        if self.head.len() < HEAD_BYTES {
            return Err(Damage::NotASnapshot);
        }
        match (self.size % SECTOR_BYTES) as usize {
            HASH_BYTES => {}
            0 => return Err(Damage::NoHash),
            _ => return Err(Damage::WrongLength),
        }
        if self.digest.clone().finish().as_ref() != self.tail {
            return Err(Damage::WrongHash);
        }
        self.digest.update(&self.tail);
        Ok(Verified {
            size: self.size,
            sha256: hex::encode(self.digest.finish()),
        })
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use ring::digest::digest;

    use super::*;

    fn snapshot(rng: &mut Rng) -> Vec<u8> {
        let mut data = vec![0; 512 * rng.usize(1..8)];
        rng.fill(&mut data);
        data[MAGIC_OFFSET..HEAD_BYTES].copy_from_slice(&BBOLT_MAGIC.to_ne_bytes());
        data.extend_from_slice(digest(&SHA256, &data).as_ref());
        data
    }

    fn verify(rng: &mut Rng, mut data: &[u8]) -> Result<Verified, Damage> {
        let mut verifier = Verifier::new();
        while !data.is_empty() {
            let (piece, rest) = data.split_at(rng.usize(..100).min(data.len()));
            verifier.update(piece)?;
            data = rest;
        }
        verifier.finish()
    }

    #[test]
    fn a_whole_snapshot_passes_however_it_is_split_and_no_damaged_one_does() {
        for seed in 0..500 {
            let rng = &mut Rng::with_seed(seed);
            let mut data = snapshot(rng);
            let expected = Verified {
                size: data.len() as u64,
                sha256: hex::encode(digest(&SHA256, &data)),
            };
            assert_eq!(verify(rng, &data), Ok(expected), "seed {seed}");

            let database = &data[..data.len() - HASH_BYTES];
            assert_eq!(verify(rng, database), Err(Damage::NoHash));
            let at = rng.usize(..data.len());
            assert!(verify(rng, &data[..at]).is_err(), "seed {seed}");
            data[at] ^= 1 << rng.u32(..8);
            assert!(verify(rng, &data).is_err(), "seed {seed}");
        }
    }
}
