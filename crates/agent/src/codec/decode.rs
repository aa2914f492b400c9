//! Undoes whatever was done to a file, going by its first bytes and never by its name.

use std::io::{self, BufReader, Cursor, Read};

use age::DecryptError;

use super::Identities;

const AGE_MAGIC: &[u8] = b"age-encryption.org/";
const ZSTD_MAGIC: &[u8] = &[0x28, 0xB5, 0x2F, 0xFD];
const GZIP_MAGIC: &[u8] = &[0x1F, 0x8B];
/// Enough for `is_encoded` to tell.
pub const MAGIC_BYTES: usize = AGE_MAGIC.len();
/// The library would read a header of any length into memory.
const MAX_AGE_HEADER_BYTES: usize = 64 << 10;
const AGE_HEADER_END: &[u8] = b"\n--- ";
/// 128 MiB, which is also the most that the zstd program unpacks without being told to.
const MAX_WINDOW_LOG: u32 = 27;
/// The library has no type for this error.
const WINDOW_TOO_LARGE: &str = "requires too much memory";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecodable {
    #[error(
        "it is encrypted, and no identity was given; \
         set identitySecretRef to a Secret that holds the age identity"
    )]
    NoIdentity,
    #[error(
        "it is encrypted to none of the given identities; \
         add the age identity of that time to the Secret that identitySecretRef names"
    )]
    WrongIdentity,
    #[error("it is damaged: it cannot be decrypted or decompressed ({0})")]
    Damaged(String),
    #[error(
        "it was packed with a zstd window of over 128 MiB; \
         unpack it with zstd -d --long=31, and restore the result"
    )]
    WideWindow,
    #[error("it holds more than the {0} bytes that it may")]
    TooLarge(u64),
}

impl From<io::Error> for Undecodable {
    fn from(error: io::Error) -> Self {
        match error.to_string() {
            words if words.contains(WINDOW_TOO_LARGE) => Self::WideWindow,
            words => Self::Damaged(words),
        }
    }
}

pub fn is_encoded(start: &[u8]) -> bool {
    let magics = [AGE_MAGIC, ZSTD_MAGIC, GZIP_MAGIC];
    magics.iter().any(|magic| start.starts_with(magic))
}

/// The content of `stored`. Damage may show only when the last of it is read.
pub fn decode<'a>(
    stored: impl Read + 'a,
    identities: &Identities,
) -> Result<Box<dyn Read + 'a>, Undecodable> {
    let (start, mut reader) = peek(stored, MAX_AGE_HEADER_BYTES)?;
    if start.starts_with(AGE_MAGIC) {
        reader = decrypt(&start, reader, identities)?;
    }
    let (start, reader) = peek(reader, ZSTD_MAGIC.len())?;
    if start.starts_with(GZIP_MAGIC) {
        return Ok(Box::new(flate2::read::MultiGzDecoder::new(reader)));
    } else if start != ZSTD_MAGIC {
        return Ok(reader);
    }
    let mut decoder = zstd::Decoder::new(reader)?;
    decoder.window_log_max(MAX_WINDOW_LOG)?;
    Ok(Box::new(decoder))
}

impl Identities {
    /// For data that fits in memory, and may hold up to `limit` bytes.
    pub fn decode(&self, stored: &[u8], limit: usize) -> Result<Vec<u8>, Undecodable> {
        let (mut content, limit) = (Vec::new(), limit as u64);
        let mut reader = decode(stored, self)?.take(limit.saturating_add(1));
        if reader.read_to_end(&mut content)? as u64 > limit {
            return Err(Undecodable::TooLarge(limit));
        }
        Ok(content)
    }
}

/// The first bytes, and a reader that still has them.
fn peek<'a>(mut reader: impl Read + 'a, bytes: usize) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut start = Vec::new();
    reader.by_ref().take(bytes as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(reader))))
}

fn decrypt<'a>(
    start: &[u8],
    reader: Box<dyn Read + 'a>,
    identities: &Identities,
) -> Result<Box<dyn Read + 'a>, Undecodable> {
    if identities.is_empty() {
        return Err(Undecodable::NoIdentity);
    }
    let mut windows = start.windows(AGE_HEADER_END.len());
    if !windows.any(|it| it == AGE_HEADER_END) {
        let why = format!("its age header does not end within {MAX_AGE_HEADER_BYTES} bytes");
        return Err(Undecodable::Damaged(why));
    }
    let decryptor = age::Decryptor::new_buffered(BufReader::new(reader));
    match decryptor.and_then(|it| it.decrypt(identities.iter())) {
        Ok(reader) => Ok(Box::new(reader)),
        Err(DecryptError::NoMatchingKeys) => Err(Undecodable::WrongIdentity),
        Err(_) => Err(Undecodable::Damaged("its age header is not valid".into())),
    }
}
