//! `snapshot`: streams one to a file on this machine, which appears only once its hash is checked.

use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use ring::digest::{self, SHA256};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::args::Global;
use crate::etcd::{Etcd, within};
use crate::output::{self, size};
use crate::target::Target;
use crate::terminal::{confirm, tell};

const HASH_BYTES: usize = 32;
/// For each piece of the stream.
const STALL_SECONDS: u64 = 60;

/// A file that only its owner can read, beside the one that it is to become.
pub async fn begin_file(global: &Global, path: &Path) -> Result<NamedTempFile> {
    let shown = path.display();
    if let Ok(found) = path.symlink_metadata() {
        ensure!(
            found.is_file(),
            "{shown} is not a plain file; name one to write"
        );
        confirm(global, &format!("{shown} exists, and is overwritten.")).await?;
    }
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    ensure!(
        folder.is_dir(),
        "cannot write {shown}: create the folder {} first",
        folder.display()
    );
    NamedTempFile::new_in(folder).with_context(|| format!("cannot write {shown}"))
}

pub fn finish_file(file: NamedTempFile, path: &Path) -> Result<()> {
    let done = file.as_file().sync_all();
    let done = done.and_then(|()| file.persist(path).map(drop).map_err(|it| it.error));
    done.with_context(|| format!("cannot write {}", path.display()))
}

/// A snapshot ends in the SHA-256 of all before that.
struct Check {
    digest: digest::Context,
    tail: Vec<u8>,
}

impl Check {
    fn new() -> Self {
        Self {
            digest: digest::Context::new(&SHA256),
            tail: Vec::new(),
        }
    }

    fn update(&mut self, data: &[u8]) {
        self.tail.extend_from_slice(data);
        let settled = self.tail.len().saturating_sub(HASH_BYTES);
        self.digest.update(self.tail.drain(..settled).as_slice());
    }

    fn holds(self) -> bool {
        self.digest.finish().as_ref() == self.tail
    }
}

pub async fn save(target: &Target<'_>, path: &Path) -> Result<()> {
    let mut file = begin_file(target.global(), path).await?;
    let etcd = Etcd::of(target).await?;
    // A follower spares the leader. Without quorum, the most advanced member has lost the least.
    let rank = |it: &&crate::etcd::Link| {
        let index = it.status.as_ref().map(|it| it.raft_applied_index());
        (
            it.member_list.is_some(),
            it.member_list.is_some() && !it.leads(),
            index,
        )
    };
    let voters = etcd
        .links
        .iter()
        .filter(|it| it.status.as_ref().is_some_and(|it| !it.is_learner()));
    let link = voters
        .max_by_key(rank)
        .map_or_else(|| etcd.best(target), Ok)?;
    let name = &link.name;
    if let Some(why) = etcd.trouble(link) {
        tell(format!("warning: {name} may lack the latest writes: {why}"));
    }
    tell(format!("Streaming a snapshot from {name}"));
    let failure = || format!("cannot take a snapshot from {name}, so no file was written");
    let mut client = link.connection()?.client();
    let mut stream = within(STALL_SECONDS, client.snapshot())
        .await
        .with_context(failure)?;
    let (mut check, mut bytes, mut told) = (Check::new(), 0, Instant::now());
    while let Some(piece) = within(STALL_SECONDS, stream.message())
        .await
        .with_context(failure)?
    {
        let written = file.write_all(piece.blob());
        written.with_context(|| format!("cannot write {}", path.display()))?;
        check.update(piece.blob());
        bytes += piece.blob().len() as i64;
        if told.elapsed().as_secs() >= 2 {
            told = Instant::now();
            let all = bytes.saturating_add_unsigned(piece.remaining_bytes());
            tell(format!("{} of {}", size(bytes), size(all)));
        }
    }
    ensure!(
        check.holds(),
        "{}: it does not match its hash; try again",
        failure()
    );
    finish_file(file, path)?;
    let shown = path.display().to_string();
    let line = format!("Saved {shown} ({}), and checked its hash", size(bytes));
    output::result(
        target.global(),
        &json!({"file": shown, "member": name, "sizeBytes": bytes}),
        line,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_snapshot_passes_however_it_is_cut_up() {
        let whole = [&[7; 512], digest::digest(&SHA256, &[7; 512]).as_ref()].concat();
        let passes = |data: &[u8], piece| {
            let mut check = Check::new();
            data.chunks(piece).for_each(|it| check.update(it));
            check.holds()
        };
        assert!([1, 31, 512, 600].iter().all(|piece| passes(&whole, *piece)));
        assert!(!passes(&whole[..512], 64) && !passes(&whole[1..], 64) && !passes(&[], 1));
    }
}
