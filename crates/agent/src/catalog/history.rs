//! The snapshots of one cluster, as their manifests describe them.

use std::time::SystemTime;

use backup::{
    Base, ClusterId, LOG_FOLDER, Lineage, MAX_MANIFEST_BYTES, Manifest, ManifestError, Range,
    Timeline, manifest_file, snapshot_of_manifest,
};
use futures::{StreamExt, stream};
use transport::{Entry, Error, Folder, Result};

use super::{Stored, log_runs};

const READS_AT_ONCE: usize = 16;

pub struct History {
    pub id: ClusterId,
    pub folder: Folder,
    /// Oldest first.
    pub manifests: Vec<Manifest>,
    /// For each manifest that cannot be used, its URI and why.
    pub unusable: Vec<String>,
    /// When the latest manifest was stored that the store will not hand out, as once it has
    /// archived it. A snapshot that can be read was taken later still.
    pub last_withheld: Option<SystemTime>,
    /// Everything right in the folder, sorted by name.
    pub files: Vec<Entry>,
    /// It has only some of the manifests, and none of the files.
    pub is_partial: bool,
}

impl History {
    /// Reads the folder that is named after the cluster `id`.
    pub async fn read(folder: &Folder, id: ClusterId) -> Result<Self> {
        let mut history = Self::of_any_cluster(folder).await?;
        history.id = id;
        for stray in history.manifests.extract_if(.., |it| it.cluster_id != id) {
            let uri = folder.uri(&manifest_file(stray.name()));
            let why = format!("{uri}: it belongs to cluster {}", stray.cluster_id);
            history.unusable.push(why);
        }
        Ok(history)
    }

    /// Reads a folder whose name does not say whose snapshots it holds, as one history each.
    pub async fn read_loose(folder: &Folder) -> Result<Vec<Self>> {
        let all = Self::of_any_cluster(folder).await?;
        let mut ids: Vec<_> = all.manifests.iter().map(|it| it.cluster_id).collect();
        if ids.is_empty() {
            all.check_manifests()?;
        }
        ids.sort();
        ids.dedup();
        let history = |id| {
            let manifests = all.manifests.iter().filter(|it| it.cluster_id == id);
            Self {
                id,
                folder: folder.clone(),
                manifests: manifests.cloned().collect(),
                unusable: all.unusable.clone(),
                last_withheld: all.last_withheld,
                files: all.files.clone(),
                is_partial: false,
            }
        };
        Ok(ids.into_iter().map(history).collect())
    }

    async fn of_any_cluster(folder: &Folder) -> Result<Self> {
        let (mut listing, mut files) = (folder.files(None), Vec::new());
        while let Some(file) = listing.next().await? {
            files.push(file);
        }
        let listed = files
            .iter()
            .filter_map(|it| Some((snapshot_of_manifest(&it.name)?.to_owned(), it.modified)));
        let reads = stream::iter(Vec::from_iter(listed)).map(|(name, stored)| {
            let folder = folder.clone();
            async move { (read_manifest(&folder, &name).await, name, stored) }
        });
        let mut reads = reads.buffered(READS_AT_ONCE);

        let (mut manifests, mut unusable) = (Vec::new(), Vec::new());
        let (mut newest_read, mut refusals) = (None, Vec::new());
        while let Some((read, name, stored)) = reads.next().await {
            match read {
                Ok(Some(Ok(manifest))) => {
                    // Not when it was stored: an old one may have been copied back since.
                    newest_read = newest_read.max(Some(manifest.ended.into()));
                    manifests.push(manifest);
                }
                Ok(Some(Err(why))) => {
                    unusable.push(format!("{}: {why}", folder.uri(&manifest_file(&name))));
                }
                // Pruned since it was listed.
                Ok(None) => {}
                Err(error @ Error::Permanent(_)) => refusals.push((stored, error)),
                Err(error) => return Err(error),
            }
        }
        let last_withheld = match refusals.into_iter().max_by_key(|it| (it.0.is_none(), it.0)) {
            Some((stored @ Some(_), error)) if stored < newest_read => {
                tracing::warn!("passing over older snapshots, of which the latest says: {error}");
                stored
            }
            Some((_, error)) => return Err(error),
            None => None,
        };
        manifests.sort_by(|a, b| a.order().cmp(&b.order()));
        Ok(Self {
            id: ClusterId(0),
            folder: folder.clone(),
            manifests,
            unusable,
            last_withheld,
            files,
            is_partial: false,
        })
    }

    pub fn lineage(&self) -> Lineage {
        Lineage::of(self.id, &self.manifests)
    }

    pub fn lists(&self, file: &str) -> bool {
        self.files
            .binary_search_by(|it| (*it.name).cmp(file))
            .is_ok()
    }

    /// What can be restored, if the files are as their names say.
    pub async fn ranges(&self) -> Result<Vec<Range>> {
        let whole = self.manifests.iter().filter(|it| self.lists(&it.file));
        let floor = self.manifests.first().map_or(0, |it| it.min_revision);
        let runs = log_runs(&self.log(), floor).await?;
        Ok(Timeline::new(whole.map(Base::from).collect(), runs).ranges(self.id))
    }

    pub fn log(&self) -> Folder {
        self.folder.child(LOG_FOLDER)
    }

    /// Nothing tells how new the snapshot behind a bad manifest is, so any one of them is in the
    /// way of choosing.
    pub fn check_manifests(&self) -> Result<()> {
        let Some(first) = self.unusable.first() else {
            return Ok(());
        };
        let others = match self.unusable.len() - 1 {
            0 => String::new(),
            count => format!(" (nor {count} more)"),
        };
        Err(Error::Permanent(format!(
            "cannot use the manifest {first}{others}, and its snapshot may be the newest; use a \
             release that reads it, move it away, or name one snapshot's file as the source"
        )))
    }

    pub fn newest(&self) -> Result<&Manifest> {
        self.manifests
            .last()
            .ok_or_else(|| no_manifest(&self.folder))
    }

    pub async fn open(&self, manifest: &Manifest) -> Result<Stored> {
        let uri = self.folder.uri(&manifest.file);
        let Some(download) = self.folder.find(&manifest.file).await? else {
            return Err(Error::Permanent(format!(
                "{uri} is missing, though its manifest is there; \
                 put it back, or move the manifest away to use an older snapshot"
            )));
        };
        Ok(Stored {
            download,
            uri,
            manifest: Some(manifest.clone()),
        })
    }
}

/// The manifest of the snapshot `name`, if there is such a file.
pub async fn read_manifest(
    folder: &Folder,
    name: &str,
) -> Result<Option<std::result::Result<Manifest, ManifestError>>> {
    let file = manifest_file(name);
    let content = folder.get_start(&file, MAX_MANIFEST_BYTES + 1).await?;
    Ok(content.map(|content| match Manifest::parse(&content)? {
        manifest if manifest.name() == name => Ok(manifest),
        _ => Err(ManifestError::Damaged("it describes another file".into())),
    }))
}

pub(super) fn no_manifest(folder: &Folder) -> Error {
    Error::Permanent(format!(
        "{} holds files, but no snapshot with a manifest, so the subPath or key names no snapshot \
         and no backup folder; give the whole path of one snapshot's file, or of the folder that \
         holds the folders named by cluster ID",
        folder.uri("")
    ))
}
