//! The member's data directory. `member` is built aside and renamed in, so it is whole or absent.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use backup::{Following, Report};
use rustix::fs::{Mode, OFlags};
use transport::volume::{off_thread, sync};
use transport::{Error, Result};

const MIB: u64 = 1 << 20;
/// etcdutl allocates a whole segment of the write-ahead log.
const WAL_BYTES: u64 = 64 * MIB;

#[derive(Clone)]
pub struct DataDir {
    root: PathBuf,
    /// Data reaches the disk as it is written. Gigabytes at once stall every other writer's fsync.
    pub is_paced: bool,
}

impl DataDir {
    pub fn new(root: &str) -> Self {
        let (root, is_paced) = (root.into(), false);
        Self { root, is_paced }
    }

    /// For work that no one waits for, on a disk that serving members may share.
    pub fn paced(root: &str) -> Self {
        let (root, is_paced) = (root.into(), true);
        Self { root, is_paced }
    }

    fn member(&self) -> PathBuf {
        self.root.join("member")
    }

    /// The report of the run that built `member`.
    fn receipt(&self) -> PathBuf {
        self.root.join("restored.json")
    }

    /// Inside the data directory: nothing else is writable, and a rename cannot cross volumes.
    fn scratch(&self) -> PathBuf {
        self.root.join(".restore")
    }

    /// What a standby has applied so far. Unlike the scratch space, it outlasts a run.
    pub fn standby(&self) -> PathBuf {
        self.root.join("standby")
    }

    /// Beside the standby's data, and written once that is whole.
    fn standby_note(&self) -> PathBuf {
        self.standby().join("following.json")
    }

    /// What the standby last noted, if it has data.
    pub async fn standby_progress(&self) -> Result<Option<Following>> {
        self.change(|dir| match fs::read(dir.standby_note()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => Ok(serde_json::from_slice(&read?).ok()),
        })
        .await
    }

    /// Puts the scratch copy in place of any earlier data.
    pub async fn adopt_copy_as_standby(&self, progress: Following) -> Result<()> {
        self.remove_standby().await?;
        self.change(move |dir| {
            fs::rename(dir.scratch_copy(), dir.standby())?;
            sync_tree(&dir.standby())?;
            fs::write(dir.standby_note(), serde_json::to_vec(&progress)?)?;
            sync_tree(&dir.standby())?;
            sync(&dir.root)
        })
        .await
    }

    /// Only for the time in it, which a promotion reports if the store is gone.
    pub async fn note_standby_progress(&self, progress: Following) -> Result<()> {
        self.change(move |dir| {
            let next = dir.standby_note().with_extension("next");
            fs::write(&next, serde_json::to_vec(&progress)?)?;
            sync(&next)?;
            fs::rename(next, dir.standby_note())
        })
        .await
    }

    pub async fn remove_standby(&self) -> Result<()> {
        self.change(|dir| {
            // First, so that half of the data never passes for all of it.
            unless_absent(fs::remove_file(dir.standby_note()))?;
            unless_absent(sync(&dir.standby()))?;
            unless_absent(fs::remove_dir_all(dir.standby()))
        })
        .await
    }

    pub fn scratch_download(&self) -> PathBuf {
        self.scratch().join("snapshot.db")
    }

    /// For an etcd on loopback to run on.
    pub fn scratch_copy(&self) -> PathBuf {
        self.scratch().join("copy")
    }

    pub fn scratch_output(&self) -> PathBuf {
        self.scratch().join("data")
    }

    pub async fn create_download(&self) -> Result<fs::File> {
        self.change(|dir| {
            let mut flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::CLOEXEC;
            flags.set(OFlags::DSYNC, dir.is_paced);
            Ok(rustix::fs::open(dir.scratch_download(), flags, Mode::RUSR | Mode::WUSR)?.into())
        })
        .await
    }

    pub async fn sync_scratch(&self) -> Result<()> {
        self.change(|dir| sync_tree(&dir.scratch())).await
    }

    pub async fn has_member(&self) -> Result<bool> {
        self.change(|dir| dir.member().try_exists()).await
    }

    pub async fn earlier_report(&self) -> Result<Option<Report>> {
        self.change(|dir| match fs::read(dir.receipt()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => Ok(serde_json::from_slice(&read?).ok()),
        })
        .await
    }

    pub async fn remove_copy(&self) -> Result<()> {
        self.change(|dir| fs::remove_dir_all(dir.scratch_copy()))
            .await
    }

    pub async fn remove_download(&self) -> Result<()> {
        self.change(|dir| unless_absent(fs::remove_file(dir.scratch_download())))
            .await
    }

    pub async fn remove_scratch(&self) -> Result<()> {
        self.change(|dir| unless_absent(fs::remove_dir_all(dir.scratch())))
            .await
    }

    /// Also frees the space that a killed attempt still holds.
    pub async fn reset_scratch(&self) -> Result<()> {
        self.remove_scratch().await?;
        self.change(|dir| {
            let mut private = DirBuilder::new();
            private.recursive(true).mode(0o700).create(dir.scratch())
        })
        .await
    }

    pub async fn check_room(&self, uri: &str, size: u64) -> Result<()> {
        let volume = self.change(|dir| Ok(rustix::fs::statvfs(&dir.root)?));
        let volume = volume.await?;
        let free = volume.f_bavail.saturating_mul(volume.f_frsize);
        let needed = size.saturating_add(WAL_BYTES);
        // A filesystem without a limit reports no blocks at all.
        if volume.f_blocks == 0 || free >= needed {
            return Ok(());
        }
        Err(Error::Permanent(format!(
            "cannot restore {uri}: it needs {} MiB free in {}, which has {} MiB; \
             use a larger spec.storage.size",
            needed.div_ceil(MIB),
            self.root.display(),
            free / MIB
        )))
    }

    pub async fn adopt_output(&self, report: Report) -> Result<()> {
        self.change(move |dir| {
            // Once `member` is there, no later run would come back for the download.
            unless_absent(fs::remove_file(dir.scratch_download()))?;
            let built = dir.scratch_output().join("member");
            sync_tree(&built)?;
            fs::write(dir.receipt(), serde_json::to_vec(&report)?)?;
            sync(&dir.receipt())?;
            sync(&dir.root)?;
            fs::rename(built, dir.member())?;
            sync(&dir.root)
        })
        .await
    }

    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let dir = self.clone();
        off_thread(move || work(&dir).map_err(|error| Error::writing(&dir.root, &error))).await
    }
}

fn unless_absent(removal: io::Result<()>) -> io::Result<()> {
    match removal {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            sync_tree(&entry?.path())?;
        }
    }
    sync(path)
}
