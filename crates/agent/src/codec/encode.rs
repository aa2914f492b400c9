use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};

use age::stream::StreamWriter;
use backup::{Compression, Encryption};
use transport::{Error, Result};

use super::Recipients;

/// zstd's default. Its window is 2 MiB.
const LEVEL: i32 = 3;

#[derive(Clone, Default)]
pub struct Encoding {
    pub compression: Compression,
    /// With none, nothing is encrypted.
    pub recipients: Recipients,
}

impl Encoding {
    pub fn encryption(&self) -> Encryption {
        if self.recipients.is_empty() {
            Encryption::None
        } else {
            Encryption::Age
        }
    }

    pub fn is_plain(&self) -> bool {
        self.compression != Compression::Zstd && self.recipients.is_empty()
    }

    /// The most that `size` bytes can grow to, if they do not compress at all.
    pub fn upper_bound(size: u64) -> u64 {
        size.saturating_add(size / 128 + (64 << 10))
    }

    /// For data that fits in memory.
    pub fn encode(&self, data: &[u8]) -> Result<Vec<u8>> {
        let mut encoder = Encoder::new(self)?;
        let mut encoded = encoder.update(data)?;
        encoded.extend(encoder.finish()?);
        Ok(encoded)
    }
}

/// Takes a stream piece by piece, and returns for each what is ready to be stored.
pub struct Encoder {
    zstd: Option<zstd::Encoder<'static, Vec<u8>>>,
    age: Option<(StreamWriter<Outlet>, Receiver<Vec<u8>>)>,
}

impl Encoder {
    pub fn new(encoding: &Encoding) -> Result<Self> {
        let (mut zstd, mut age) = (None, None);
        if encoding.compression == Compression::Zstd {
            let encoder = zstd.insert(zstd::Encoder::new(Vec::new(), LEVEL).map_err(failed)?);
            encoder.include_checksum(true).map_err(failed)?;
        }
        if !encoding.recipients.is_empty() {
            let (outlet, encrypted) = mpsc::channel();
            let encryptor = age::Encryptor::with_recipients(encoding.recipients.iter());
            let writer = encryptor.map_err(failed)?.wrap_output(Outlet(outlet));
            age = Some((writer.map_err(failed)?, encrypted));
        }
        Ok(Self { zstd, age })
    }

    pub fn update(&mut self, data: &[u8]) -> Result<Vec<u8>> {
        let compressed = match &mut self.zstd {
            Some(zstd) => {
                zstd.write_all(data).map_err(failed)?;
                std::mem::take(zstd.get_mut())
            }
            None => data.to_vec(),
        };
        let Some((age, encrypted)) = &mut self.age else {
            return Ok(compressed);
        };
        age.write_all(&compressed).map_err(failed)?;
        Ok(drain(encrypted))
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        let compressed = self.zstd.map(zstd::Encoder::finish).transpose();
        let compressed = compressed.map_err(failed)?.unwrap_or_default();
        let Some((mut age, encrypted)) = self.age else {
            return Ok(compressed);
        };
        age.write_all(&compressed).map_err(failed)?;
        age.finish().map_err(failed)?;
        Ok(drain(&encrypted))
    }
}

/// age gives no access to its writer until the end, so its output leaves through a channel.
struct Outlet(Sender<Vec<u8>>);

impl Write for Outlet {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.send(data.to_vec()).map_err(io::Error::other)?;
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn drain(pieces: &Receiver<Vec<u8>>) -> Vec<u8> {
    pieces.try_iter().collect::<Vec<_>>().concat()
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Retryable(format!(
        "cannot compress or encrypt the backup: {error}; check the Pod's memory limit"
    ))
}
