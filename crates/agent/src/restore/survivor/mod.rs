//! Makes a snapshot of all that a stopped member holds, the end of its log included. Only etcd can
//! apply that log, so it runs for a moment on a copy.

mod files;

use std::fmt::Display;
use std::path::Path;

use backup::Minor;
use etcd_client::{AlarmAction, AlarmOptions, AlarmType, Client, StatusResponse};
use transport::volume::off_thread;
use transport::{Error, Result};

use super::Fetched;
use super::data_dir::DataDir;
use super::etcdutl::{Etcdutl, flag};
use super::loopback::{Etcd, Server};
use crate::snapshot::member::reason;
use files::Files;

/// From this version on, etcd refuses to start with more learners than a flag allows.
const FIRST_WITH_MAX_LEARNERS: Minor = Minor(3, 6);

pub async fn fetch(survivor: &Path, etcdutl: &Etcdutl, data_dir: &DataDir) -> Result<Fetched> {
    let name = format!("the survivor in {}", survivor.display());
    backup::check_can_bump(etcdutl.version).map_err(|why| super::refused(&name, why))?;
    etcdutl.check_known(&name, "recover from a backup instead")?;
    let path = survivor.to_owned();
    let files = off_thread(move || Files::read(&path)).await?;
    data_dir.check_room(&name, files.room_needed()).await?;

    let (end, time) = (files.log.end(), files.log.last_written());
    tracing::info!(end.term, end.index, "copying {name}");
    let (copy, cluster_id) = (data_dir.scratch_copy(), fastrand::u64(1..));
    off_thread(move || files.copy_to(&copy, cluster_id)).await?;

    let mut flags = vec![flag("force-new-cluster", "true")];
    if etcdutl.version.minor() >= FIRST_WITH_MAX_LEARNERS {
        flags.push(flag("max-learners", "1000"));
    }
    let etcd = Etcd::start(&etcdutl.etcd_beside(), &data_dir.scratch_copy(), &flags)?;
    let file = data_dir.scratch_download();
    let has_applied = |status: &StatusResponse| {
        status.header().map(|header| header.cluster_id()) == Some(cluster_id)
            && status.raft_applied_index() > end.index
    };
    let work = async |server: &Server| {
        let mut client = server.until(has_applied).await?;
        clear_alarms(&mut client).await.map_err(|error| {
            Error::Retryable(format!("cannot clear etcd's alarms: {}", reason(&error)))
        })?;
        server.save_snapshot(data_dir).await
    };
    etcd.run(work, |why| unusable(survivor, why)).await?;
    data_dir.remove_copy().await?;
    Ok(Fetched { file, name, time })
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

fn unusable(survivor: &Path, why: impl Display) -> Error {
    Error::Permanent(format!(
        "cannot restore the survivor in {}: {why}; recover from another member or from a backup",
        survivor.display()
    ))
}
