//! The size and SHA-256 of a stored file, as its manifest gives them.

use backup::Manifest;
use ring::digest::{Context, SHA256};

pub struct Checksum {
    digest: Context,
    pub size: u64,
}

impl Checksum {
    pub fn new() -> Self {
        Self {
            digest: Context::new(&SHA256),
            size: 0,
        }
    }

    pub async fn of(mut download: transport::Download) -> transport::Result<Self> {
        let mut checksum = Self::new();
        while let Some(piece) = download.read().await? {
            checksum.update(&piece);
            tokio::task::yield_now().await;
        }
        Ok(checksum)
    }

    pub fn update(&mut self, data: &[u8]) {
        self.digest.update(data);
        self.size += data.len() as u64;
    }

    pub fn sha256(&self) -> String {
        hex::encode(self.digest.clone().finish())
    }

    pub fn matches(&self, manifest: &Manifest) -> bool {
        self.size == manifest.size_bytes && self.sha256() == manifest.sha256
    }
}
