//! The files of a surviving member. They are only ever read.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use formats::raft_snapshot;
use formats::wal::{self, Log, unreadable};
use transport::{Error, Result};

use super::unusable;

const SNAP_DIRECTORY: &str = "member/snap";
const BUFFER_BYTES: usize = 1 << 20;

pub struct Files {
    pub log: Log,
    /// The database, raft snapshots, and any database from the leader that is not yet in place.
    snap_files: Vec<PathBuf>,
    snap_bytes: u64,
}

impl Files {
    pub fn read(data_dir: &Path) -> Result<Self> {
        let log = Log::read(data_dir)?.filter(|log| log.end().index > 0);
        let log = log.ok_or_else(|| unusable(data_dir, "it holds no etcd data"))?;
        if log.is_of_removed_member() {
            let why = "its member had been removed from the cluster";
            return Err(unusable(data_dir, why));
        }
        let directory = data_dir.join(SNAP_DIRECTORY);
        if matches!(directory.join("db").try_exists(), Ok(false)) {
            return Err(unusable(data_dir, "its database file is missing"));
        }
        let (snap_files, snap_bytes) =
            list_snap_files(&directory).map_err(|error| unreadable(&directory, &error))?;
        Ok(Self {
            log,
            snap_files,
            snap_bytes,
        })
    }

    /// For the copy and the snapshot of it, side by side.
    pub fn room_needed(&self) -> u64 {
        let databases = self.snap_bytes.saturating_mul(2);
        databases.saturating_add(self.log.bytes)
    }

    pub fn copy_to(&self, data_dir: &Path, cluster_id: u64) -> Result<()> {
        let (snap, wal) = (data_dir.join(SNAP_DIRECTORY), data_dir.join(wal::DIRECTORY));
        for directory in [&snap, &wal] {
            fs::create_dir_all(directory).map_err(|error| Error::writing(directory, &error))?;
        }
        for file in &self.snap_files {
            let copy = snap.join(file.file_name().unwrap_or_default());
            copy_file(file, &copy)?;
            if copy.extension().is_some_and(|it| it == "snap") {
                mend_voters(&copy).map_err(|error| Error::writing(&copy, &error))?;
            }
        }
        wal::copy(&self.log, cluster_id, &wal)
    }
}

fn mend_voters(copy: &Path) -> io::Result<()> {
    let Some(mended) = raft_snapshot::mended(&fs::read(copy)?) else {
        return Ok(());
    };
    tracing::warn!("{} had other voters than its member list", copy.display());
    fs::write(copy, mended)
}

/// Leaves out what an interrupted transfer or defragmentation left behind.
fn list_snap_files(directory: &Path) -> io::Result<(Vec<PathBuf>, u64)> {
    let (mut files, mut bytes) = (Vec::new(), 0_u64);
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name == "db" || name.ends_with(".snap") || name.ends_with(".snap.db") {
            bytes = bytes.saturating_add(fs::metadata(entry.path())?.len());
            files.push(entry.path());
        }
    }
    Ok((files, bytes))
}

/// Unlike `fs::copy`, it tells which volume failed, and the copy is writable whatever the original.
fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let (reading, writing) = (|e| unreadable(from, &e), |e| Error::writing(to, &e));
    let mut input = File::open(from).map_err(reading)?;
    let mut output = File::create(to).map_err(writing)?;
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match input.read(&mut buffer).map_err(reading)? {
            0 => return Ok(()),
            count => output.write_all(&buffer[..count]).map_err(writing)?,
        }
    }
}
