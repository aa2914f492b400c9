//! Takes one snapshot: first the file, then the manifest that makes it count.

use std::time::Duration;

use backup::{FolderState, Manifest, env, snapshot_file};
use jiff::Timestamp;
use tokio::time::timeout;
use transport::{Error, Result, Upload};

use super::access::Access;
use super::agreement::Hashing;
use super::slot::Slot;
use super::source::Source;
use crate::checksum::Checksum;
use crate::codec::{Encoder, Encoding};
use crate::integrity::{Damage, Verifier};
use crate::options::Options;
use crate::prune;
use crate::stop::Stop;
use crate::store::StoreArgs;

const DEADLINE_MINUTES: u64 = 25;
const TIDY_DEADLINE: Duration = Duration::from_secs(10);
const MAX_UID_BYTES: usize = 128;

pub(super) struct Order<'a> {
    pub name: &'a str,
    pub uid: &'a str,
    pub endpoints: &'a [&'a str],
    pub access: &'a Access,
    pub store: &'a StoreArgs,
    pub options: &'a Options,
    pub in_folder: bool,
    pub scheduled: bool,
    pub bridge: bool,
    pub extra: bool,
}

pub(super) struct Taken {
    pub manifest: Manifest,
    pub uri: String,
    pub folder: Option<FolderState>,
}

/// Stores a snapshot in the cluster's history for the change log to go on from. It prunes
/// nothing: what could not be logged may be the very mistake that someone wants to undo.
///
/// `name` is its UID too, so a name that is already stored returns that snapshot. It ends by
/// itself on SIGTERM: await it to the end, or an unfinished upload stays behind.
pub async fn take_into_history(
    name: &str,
    endpoints: &[&str],
    access: &Access,
    store: &StoreArgs,
    options: &Options,
) -> Result<Manifest> {
    let order = Order {
        name,
        uid: name,
        endpoints,
        access,
        store,
        options,
        in_folder: true,
        scheduled: true,
        bridge: true,
        extra: false,
    };
    Ok(order.carry_out().await?.manifest)
}

impl Order<'_> {
    pub async fn carry_out(&self) -> Result<Taken> {
        let mut stop = Stop::after_minutes("snapshot", DEADLINE_MINUTES)?;
        check_uid(self.uid)?;
        let (encoding, retention) = (&self.options.encoding, self.options.retention);
        let root = stop.guard(self.store.folder_for(self.name)).await?;
        let slot = Slot {
            folder: match self.in_folder {
                true => root.child(&self.options.history()?.to_string()),
                false => root.clone(),
            },
            name: self.name,
            file: snapshot_file(self.name, encoding.compression, encoding.encryption()),
            uid: self.uid,
            in_folder: self.in_folder,
        };
        let mut hashing = Hashing::Deferred;
        let manifest = loop {
            match self.fill(&slot, &mut stop, hashing).await? {
                Some(manifest) => break manifest,
                None => hashing = Hashing::Snapshots,
            }
            tracing::warn!("no majority has confirmed that snapshot; comparing all members first");
        };
        let folder = match self.in_folder && !self.bridge {
            true => Some(prune::tend(&root, &manifest, retention, &mut stop).await),
            false => None,
        };
        Ok(Taken {
            uri: slot.folder.uri(&manifest.file),
            manifest,
            folder,
        })
    }

    /// None if nothing was stored, since the deferred comparison did not confirm the snapshot.
    async fn fill(
        &self,
        slot: &Slot<'_>,
        stop: &mut Stop,
        hashing: Hashing,
    ) -> Result<Option<Manifest>> {
        let destination = stop.guard(slot.destination(self.scheduled)).await?;
        if let Some(manifest) = stop.guard(slot.finished_earlier()).await? {
            tracing::info!("an earlier attempt has stored this snapshot");
            return Ok(Some(manifest));
        }
        let began = now();
        let source = Source::choose(
            self.endpoints,
            self.access,
            self.options.cluster_id,
            hashing,
        );
        let mut source = stop.guard(source).await?;
        let size = Encoding::upper_bound(source.size);
        let mut upload = stop.guard(destination.begin(size)).await?;
        let stored = async {
            let manifest = self.copy(&mut source, &mut upload, slot, began).await?;
            if !source.is_confirmed().await {
                return Ok(None);
            }
            let is_stale = slot.withdraw_manifest().await?;
            upload.finish().await?;
            Ok(Some((manifest, is_stale)))
        };
        let (manifest, is_stale) = match stop.guard(stored).await {
            Ok(Some(stored)) => stored,
            unfinished => {
                upload.abort().await;
                return unfinished.map(|_| None);
            }
        };
        drop((source, upload));
        stop.guard(slot.publish(&manifest, is_stale)).await?;
        // The snapshot is good whatever comes of this, and narrow credentials may not do it.
        let tidying = timeout(TIDY_DEADLINE, slot.folder.discard_rivals(&slot.file));
        if let Ok(Err(error)) = tidying.await {
            tracing::info!("{error}");
        }
        Ok(Some(manifest))
    }

    async fn copy(
        &self,
        source: &mut Source,
        upload: &mut Upload,
        slot: &Slot<'_>,
        began: Timestamp,
    ) -> Result<Manifest> {
        let endpoint = source.endpoint.clone();
        let damaged = |damage: Damage| {
            Error::Retryable(format!(
                "the snapshot that {endpoint} sent was not stored, as {damage}; check that member"
            ))
        };
        let encoding = &self.options.encoding;
        let (mut verifier, mut checksum) = (Verifier::new(), Checksum::new());
        let mut encoder = Encoder::new(encoding)?;
        while let Some(message) = source.read().await? {
            verifier.update(message.blob()).map_err(damaged)?;
            if encoding.is_plain() {
                upload.write(message.blob()).await?;
            } else {
                let encoded = encoder.update(message.blob())?;
                checksum.update(&encoded);
                upload.write(&encoded).await?;
            }
            // When encoding is the slowest step, nothing above waits, and a signal would go unseen.
            tokio::task::yield_now().await;
        }
        let database = verifier.finish().map_err(damaged)?;
        let max_revision = source.revision_now(self.access).await?;
        // The clock may have been set back.
        let ended = now().max(began);
        let encoded = encoder.finish()?;
        checksum.update(&encoded);
        upload.write(&encoded).await?;
        // Hashing is most of the work, and the verifier has hashed a plain file already.
        let (size_bytes, sha256) = match encoding.is_plain() {
            true => (database.size, database.sha256),
            false => (checksum.size, checksum.sha256()),
        };
        Ok(Manifest {
            cluster_id: source.cluster_id,
            ancestors: Vec::from_iter(
                self.options
                    .ancestors
                    .iter()
                    .copied()
                    .filter(|id| *id != source.cluster_id),
            ),
            min_revision: source.revision,
            max_revision,
            began,
            ended,
            etcd_version: source.version.clone(),
            file: slot.file.clone(),
            compression: encoding.compression,
            encryption: encoding.encryption(),
            size_bytes,
            sha256,
            database_bytes: database.size,
            scheduled: self.scheduled,
            // An earlier release would otherwise count it.
            bridge: self.bridge || self.extra,
            extra: self.extra,
            uid: self.uid.into(),
        })
    }
}

/// In whole milliseconds, as the change log counts.
fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

/// The UID goes into an HTTP header and a file name.
fn check_uid(uid: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if uid.len() <= MAX_UID_BYTES && uid.chars().all(allowed) {
        return Ok(());
    }
    Err(Error::Permanent(format!(
        "{} is {uid:?}; use up to {MAX_UID_BYTES} letters, digits, dots, dashes and underscores",
        env::SNAPSHOT_UID
    )))
}
