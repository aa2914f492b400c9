//! Makes a snapshot of all that a stopped member holds, the end of its log included. Only etcd can
//! apply that log, so it runs for a moment on a copy.

mod etcd;
mod files;
mod log;

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use etcd_client::{AlarmAction, AlarmOptions, AlarmType, Client};
use tokio::fs::File;
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::time::{sleep, timeout};
use transport::volume::off_thread;
use transport::{Error, Result};

use super::data_dir::DataDir;
use super::etcdutl::Etcdutl;
use super::{Fetched, WRITE_BUFFER_BYTES};
use crate::integrity::{Damage, Verifier};
use crate::snapshot::access::Access;
use crate::snapshot::member::{Unfit, reason};
use crate::snapshot::source::Source;
use etcd::Etcd;
use files::Files;

/// Short, since leases run from the moment that etcd leads until the snapshot begins. Each then
/// has its whole time to live again, and a second more.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const STATUS_DEADLINE: Duration = Duration::from_secs(10);
/// Lets an etcd that broke off a call finish dying, as its last words say more than the call's.
const EXIT_GRACE: Duration = Duration::from_secs(2);

pub async fn fetch(survivor: &Path, etcdutl: &Etcdutl, data_dir: &DataDir) -> Result<Fetched> {
    let name = format!("the survivor in {}", survivor.display());
    backup::check_can_bump(etcdutl.version).map_err(|why| super::refused(&name, why))?;
    let path = survivor.to_owned();
    let files = off_thread(move || Files::read(&path)).await?;
    data_dir.check_room(&name, files.room_needed()).await?;

    let (end, time) = (files.log.end(), files.log.last_written());
    tracing::info!(end.term, end.index, "copying {name}");
    let (copy, cluster_id) = (data_dir.scratch_copy(), fastrand::u64(1..));
    off_thread(move || files.copy_to(&copy, cluster_id)).await?;

    let (program, minor) = (etcdutl.etcd_beside(), etcdutl.version.minor);
    let mut etcd = Etcd::start(&program, minor, &data_dir.scratch_copy())?;
    let (url, access, file) = (
        etcd.url.clone(),
        etcd.access.clone(),
        data_dir.scratch_download(),
    );
    let work = async {
        let outcome = async {
            let mut client = until_applied(&url, &access, cluster_id, end.index).await;
            clear_alarms(&mut client).await.map_err(|error| {
                Error::Retryable(format!("cannot clear etcd's alarms: {}", reason(&error)))
            })?;
            save_snapshot(&url, &access, &file).await
        };
        let outcome = outcome.await;
        if let Err(Error::Retryable(_)) = outcome {
            sleep(EXIT_GRACE).await;
        }
        outcome
    };
    tokio::select! {
        outcome = work => outcome?,
        error = etcd.failure(survivor) => return Err(error),
    }
    drop(etcd);
    data_dir.remove_copy().await?;
    Ok(Fetched { file, name, time })
}

async fn until_applied(url: &str, access: &Access, cluster_id: u64, index: u64) -> Client {
    loop {
        let ask = async {
            let mut client = access.connect(url).await?;
            Ok::<_, Unfit>((client.status().await?, client))
        };
        match timeout(STATUS_DEADLINE, ask).await {
            Ok(Ok((status, client)))
                if status.header().map(|header| header.cluster_id()) == Some(cluster_id)
                    && status.raft_applied_index() > index =>
            {
                return client;
            }
            _ => sleep(POLL_INTERVAL).await,
        }
    }
}

/// A snapshot carries alarms along, and they would stop the new cluster's writes.
async fn clear_alarms(client: &mut Client) -> std::result::Result<(), etcd_client::Error> {
    let raised = client
        .alarm(AlarmAction::Get, AlarmType::None, None)
        .await?;
    for alarm in raised.alarms() {
        let (kind, member) = (alarm.alarm(), alarm.member_id());
        tracing::warn!("clearing the alarm {kind:?} of member {member:x}");
        let mut options = AlarmOptions::new();
        options.with_member(member);
        let cleared = client.alarm(AlarmAction::Deactivate, kind, Some(options));
        cleared.await?;
    }
    Ok(())
}

async fn save_snapshot(url: &str, access: &Access, path: &Path) -> Result<()> {
    let unwritable = |error| Error::writing(path, &error);
    let damaged = |damage: Damage| {
        Error::Retryable(format!(
            "the snapshot of the survivor's copy was not used, as {damage}; check the volume"
        ))
    };
    let mut source = Source::first_fit(&[url], access).await?;
    let file = File::create(path).await.map_err(unwritable)?;
    let mut file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
    let mut verifier = Verifier::new();
    while let Some(message) = source.read().await? {
        verifier.update(message.blob()).map_err(damaged)?;
        file.write_all(message.blob()).await.map_err(unwritable)?;
    }
    verifier.finish().map_err(damaged)?;
    file.flush().await.map_err(unwritable)
}

fn unusable(survivor: &Path, why: impl Display) -> Error {
    Error::Permanent(format!(
        "cannot restore the survivor in {}: {why}; recover from another member or from a backup",
        survivor.display()
    ))
}
