//! The two names that a snapshot takes in a store. No manifest may ever describe a file other than
//! the one beside it, whichever attempt is killed and when.

use backup::{Manifest, manifest_file};
use transport::{Destination, Error, Folder, Result};

use crate::catalog::read_manifest;
use crate::checksum::Checksum;
use crate::prune;

pub(super) struct Slot<'a> {
    pub folder: Folder,
    pub name: &'a str,
    pub file: String,
    pub uid: &'a str,
    /// Outside a backup folder, credentials that may only write the one file are enough.
    pub in_folder: bool,
}

impl Slot<'_> {
    pub async fn destination(&self, scheduled: bool) -> Result<Destination> {
        let mut owner = self.uid.to_owned();
        if self.in_folder && scheduled {
            owner += &prune::mark(&self.file);
        }
        self.folder.destination(&self.file, &owner).await
    }

    /// What an earlier attempt completed stands. The change log may build on it, and a run that
    /// follows a lost status must not put today's data in its place.
    pub async fn finished_earlier(&self) -> Result<Option<Manifest>> {
        match self.replaceable_manifest().await? {
            Some(it) if it.uid == self.uid && self.holds(&it).await? => Ok(Some(it)),
            _ => Ok(None),
        }
    }

    /// Makes way for a new file. Returns whether an outdated manifest is still there.
    pub async fn withdraw_manifest(&self) -> Result<bool> {
        let Some(manifest) = self.replaceable_manifest().await? else {
            return Ok(false);
        };
        // Another's may be that of a run that has just won the file, as storing ours will show.
        if manifest.uid != self.uid {
            return Ok(true);
        }
        match self.folder.delete(&[manifest_file(self.name)]).await {
            Ok(()) => Ok(false),
            // It is overwritten in a moment.
            Err(Error::Permanent(_)) => Ok(true),
            Err(error) => Err(error),
        }
    }

    pub async fn publish(&self, manifest: &Manifest, over_outdated: bool) -> Result<()> {
        if self.in_folder && !self.holds(manifest).await? {
            return Err(Error::Retryable(format!(
                "{} does not read back as it was written, so it does not count as a backup; \
                 check the store",
                self.folder.uri(&self.file)
            )));
        }
        let (file, json) = (manifest_file(self.name), manifest.to_json());
        match self.folder.put(&file, json.into()).await {
            Err(Error::Permanent(why)) if !self.in_folder && !over_outdated => {
                tracing::warn!("the snapshot has no manifest: {why}");
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// The manifest that is there, or an error if it must stay.
    async fn replaceable_manifest(&self) -> Result<Option<Manifest>> {
        let manifest = match read_manifest(&self.folder, self.name).await {
            Ok(None) => return Ok(None),
            Ok(Some(manifest)) => manifest,
            Err(Error::Permanent(_)) if !self.in_folder => return Ok(None),
            Err(error) => return Err(error),
        };
        if let Ok(manifest) = manifest {
            // Whose a file of the same name is, the destination finds out.
            let is_free = manifest.uid == self.uid || manifest.file == self.file;
            if is_free || self.folder.find(&manifest.file).await?.is_none() {
                return Ok(Some(manifest));
            }
        }
        Err(Error::Permanent(format!(
            "{} already exists and was not written by this snapshot; use another snapshot name",
            self.folder.uri(&manifest_file(self.name))
        )))
    }

    /// Reads the stored file back.
    async fn holds(&self, manifest: &Manifest) -> Result<bool> {
        match self.folder.find(&manifest.file).await? {
            Some(download) => Ok(Checksum::of(download).await?.matches(manifest)),
            None => Ok(false),
        }
    }
}
