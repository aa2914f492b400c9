//! Turns a stored snapshot into a local database file, and checks every layer on the way.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use backup::Manifest;
use bytes::{Buf, Bytes};
use tokio::sync::mpsc::{self, Receiver};
use transport::volume::off_thread;
use transport::{Download, Error, Result};

use super::point::Request;
use super::{Fetched, WRITE_BUFFER_BYTES, refused, unusable};
use crate::catalog::Stored;
use crate::checksum::Checksum;
use crate::codec::{self, Identities, MAGIC_BYTES, Undecodable};
use crate::integrity::{Damage, Verified, Verifier};

const PIECES_IN_FLIGHT: usize = 4;
const WRONG_CHECKSUM: &str =
    "it is damaged: its content does not match the checksum in its manifest";
const NO_HASH: &str = "if it is a copy of a member's snap/db, set skipHashCheck: true";
const PACKED: &str = "unpack it first if it is an archive, or packed by other than gzip or zstd";

/// The file goes to the request's scratch space, unless it can be read where it is.
pub async fn fetch(stored: Stored, request: &Request<'_>) -> Result<Fetched> {
    let (identities, data_dir) = (&request.identities, request.data_dir);
    let Stored {
        mut download,
        uri,
        manifest,
    } = stored;
    let start = read_start(&mut download).await?;
    let is_encoded = codec::is_encoded(&start);
    let adds_hash = request.may_lack_hash && manifest.is_none();
    let in_place = download.local_path().filter(|_| !is_encoded && !adds_hash);
    let in_place = in_place.map(Path::to_owned);
    let expected = manifest.as_ref().map(|it| it.database_bytes);
    let copies = if in_place.is_some() { 1 } else { 2 };
    let size = expected.unwrap_or(download.size());
    let needed = size.saturating_mul(copies);
    data_dir.check_room(&uri, needed).await?;

    let path = in_place.clone().unwrap_or(data_dir.scratch_download());
    let mut copy = None;
    if in_place.is_none() {
        let file = data_dir.create_download().await?;
        let file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        copy = Some((file, path.clone()));
    }
    // A plain file is its own content, and so is hashed only once.
    let of_encoded = manifest.as_ref().filter(|_| is_encoded);
    let of_plain = manifest.as_ref().filter(|_| !is_encoded);
    let unpacking = Unpacking {
        manifest: of_plain.cloned(),
        uri: uri.clone(),
        identities: identities.clone(),
        limit: expected.unwrap_or(u64::MAX),
        adds_hash,
        copy,
    };
    let (pieces, incoming) = mpsc::channel(PIECES_IN_FLIGHT);
    let (fed, unpacked) = tokio::join!(
        feed(start, &mut download, pieces, of_encoded, &uri),
        off_thread(move || unpacking.run(Incoming(incoming, Bytes::new()))),
    );
    // A broken download or a wrong checksum explains whatever else went wrong.
    fed?;
    let database_bytes = unpacked?;
    if database_bytes > size {
        // No manifest said how far it would unpack.
        data_dir.check_room(&uri, database_bytes).await?;
    }
    Ok(Fetched {
        file: path,
        name: uri,
        time: manifest.map(|it| it.began.into()).or(download.modified()),
    })
}

async fn read_start(download: &mut Download) -> Result<Bytes> {
    let mut start = Vec::new();
    while start.len() < MAGIC_BYTES
        && let Some(piece) = download.read().await?
    {
        start.extend_from_slice(&piece);
    }
    Ok(start.into())
}

/// With a manifest, it reads to the end even if nothing takes the pieces any more.
async fn feed(
    start: Bytes,
    download: &mut Download,
    pieces: mpsc::Sender<Bytes>,
    manifest: Option<&Manifest>,
    uri: &str,
) -> Result<()> {
    let (mut checksum, mut next) = (Checksum::new(), Some(start));
    while let Some(piece) = next {
        if manifest.is_some() {
            checksum.update(&piece);
        }
        let is_taken = pieces.send(piece).await.is_ok();
        if manifest.map_or(!is_taken, |it| checksum.size > it.size_bytes) {
            break;
        }
        next = download.read().await?;
    }
    if manifest.is_some_and(|it| !checksum.matches(it)) {
        return Err(unusable(uri, WRONG_CHECKSUM));
    }
    Ok(())
}

/// The pieces to come, and what is left of the last.
struct Incoming(Receiver<Bytes>, Bytes);

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(pieces, rest) = self;
        while rest.is_empty() {
            match pieces.blocking_recv() {
                Some(piece) => *rest = piece,
                None => return Ok(0),
            }
        }
        let count = buffer.len().min(rest.len());
        rest.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

struct Unpacking {
    uri: String,
    identities: Identities,
    limit: u64,
    /// One that describes the content.
    manifest: Option<Manifest>,
    /// Gives the copy of a bare database the hash that etcdutl expects.
    adds_hash: bool,
    copy: Option<(BufWriter<File>, PathBuf)>,
}

impl Unpacking {
    /// Returns the size of the database.
    fn run(mut self, stored: Incoming) -> Result<u64> {
        let uri = &self.uri;
        let undecodable = |why: Undecodable| match why {
            Undecodable::Damaged(_) | Undecodable::TooLarge(_) => unusable(uri, why),
            _ => refused(uri, why),
        };
        let damaged = |why: Damage| match why {
            Damage::NoHash => refused(uri, format!("{why}; {NO_HASH}")),
            Damage::NotASnapshot => unusable(uri, format!("{why}; {PACKED}")),
            _ => unusable(uri, why),
        };
        let mut content = codec::decode(stored, &self.identities).map_err(undecodable)?;
        let (mut verifier, mut size) = (Verifier::new(), 0);
        let mut buffer = vec![0; WRITE_BUFFER_BYTES];
        loop {
            let count = content.read(&mut buffer);
            let piece = &buffer[..count.map_err(|error| undecodable(error.into()))?];
            size += piece.len() as u64;
            if piece.is_empty() {
                if let Some((file, path)) = &mut self.copy {
                    let hash = verifier.missing_hash().filter(|_| self.adds_hash);
                    let hash = hash.as_ref().map_or(&[][..], AsRef::as_ref);
                    verifier.update(hash).map_err(damaged)?;
                    let written = file.write_all(hash).and_then(|()| file.flush());
                    written.map_err(|error| Error::writing(path, &error))?;
                }
                let is_it = |it: &Verified, manifest: &Manifest| {
                    (it.size, &it.sha256) == (manifest.size_bytes, &manifest.sha256)
                };
                return match (verifier.finish(), &self.manifest) {
                    (Ok(_), None) => Ok(size),
                    (Ok(content), Some(manifest)) if is_it(&content, manifest) => Ok(size),
                    (_, Some(_)) => Err(unusable(uri, WRONG_CHECKSUM)),
                    (Err(why), None) => Err(damaged(why)),
                };
            } else if size > self.limit {
                return Err(undecodable(Undecodable::TooLarge(self.limit)));
            }
            verifier.update(piece).map_err(damaged)?;
            if let Some((file, path)) = &mut self.copy {
                let written = file.write_all(piece);
                written.map_err(|error| Error::writing(path, &error))?;
            }
        }
    }
}
