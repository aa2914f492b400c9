//! Turns a snapshot or a survivor into the data directory of a new cluster's first member.

mod bbolt;
mod contents;
mod data_dir;
mod etcdutl;
mod fetch;
mod survivor;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};

use backup::{Report, env};
use transport::volume::off_thread;
use transport::{Error, Result};

use crate::catalog::{self, Found};
use crate::codec::Identities;
use crate::outcome::ReportArgs;
use crate::settings::{given, required};
use crate::stop::Stop;
use crate::store::StoreArgs;
use contents::Contents;
use data_dir::DataDir;
use etcdutl::{Etcdutl, Member};

const DEADLINE_MINUTES: u64 = 30;
const WRITE_BUFFER_BYTES: usize = 1 << 20;
/// Reported by a run that had nothing to do. No etcd is ever at this revision.
const NOTHING_RESTORED: Report = Report::Restored {
    revision: 0,
    time: None,
    cluster_id: None,
};

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The member's data directory [default: /var/lib/etcd]
    #[arg(long, env = env::DATA_DIR)]
    data_dir: Option<String>,
    /// Name of the member
    #[arg(long, env = env::MEMBER_NAME)]
    member_name: Option<String>,
    /// The new cluster's members, as NAME=PEER_URL
    #[arg(long, env = env::INITIAL_CLUSTER)]
    initial_cluster: Option<String>,
    /// Token of the new cluster
    #[arg(long, env = env::INITIAL_CLUSTER_TOKEN)]
    initial_cluster_token: Option<String>,
    /// `existing` once the cluster has formed: nothing is restored then [default: new]
    #[arg(long, env = env::INITIAL_CLUSTER_STATE)]
    initial_cluster_state: Option<String>,
    /// The member's peer URLs, separated by commas
    #[arg(long, env = env::PEER_URLS)]
    peer_urls: Option<String>,
    /// A revision that the cluster has reached. The restored one starts well above it
    #[arg(long, env = env::REVISION_REACHED, default_value_t = 0)]
    revision_reached: i64,
    /// For the kind survivor, the data directory of a stopped member. It is only read
    #[arg(long, env = env::SURVIVOR_DATA_DIR)]
    survivor_data_dir: Option<String>,
    /// The etcdutl of the etcd that will run [default: /usr/local/bin/etcdutl]
    #[arg(long, env = "ETCDUTL_PATH")]
    etcdutl_path: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    report: ReportArgs,
}

/// A local snapshot whose hash has been checked.
struct Fetched {
    file: PathBuf,
    /// What messages call its source.
    name: String,
    /// When its source was last written.
    time: Option<SystemTime>,
}

/// Reports the revision and the time that the data goes back to.
pub async fn restore(args: RestoreArgs) -> ExitCode {
    args.report.conclude(restore_once(&args).await)
}

async fn restore_once(args: &RestoreArgs) -> Result<Report> {
    let mut stop = Stop::after_minutes("restore", DEADLINE_MINUTES)?;
    let root = given(&args.data_dir).unwrap_or("/var/lib/etcd");
    let data_dir = DataDir::new(root);
    // These come before any look at the source: a member must restart long after that is gone.
    if is_sealed(args)? {
        tracing::info!("the cluster has already formed, so nothing is restored");
        return Ok(NOTHING_RESTORED);
    }
    if given(&args.survivor_data_dir).map(Path::new) == Some(Path::new(root)) {
        return Err(Error::Permanent(format!(
            "{} and {} are the same; restore to a fresh volume",
            env::SURVIVOR_DATA_DIR,
            env::DATA_DIR
        )));
    }
    let outcome = if stop.guard(data_dir.has_member()).await? {
        tracing::info!("the member already has data, so nothing is restored");
        let earlier = stop.guard(data_dir.earlier_report()).await?;
        Ok(earlier.unwrap_or(NOTHING_RESTORED))
    } else {
        stop.guard(build(args, &data_dir)).await
    };
    if let Err(error) = data_dir.remove_scratch().await {
        tracing::warn!("{error}");
    }
    outcome
}

fn is_sealed(args: &RestoreArgs) -> Result<bool> {
    match given(&args.initial_cluster_state) {
        Some("existing") => Ok(true),
        Some("new") | None => Ok(false),
        Some(other) => Err(Error::Permanent(format!(
            "{} is {other:?}; set it to new or existing",
            env::INITIAL_CLUSTER_STATE
        ))),
    }
}

async fn build(args: &RestoreArgs, data_dir: &DataDir) -> Result<Report> {
    let member = Member {
        name: required(&args.member_name, env::MEMBER_NAME)?,
        peer_urls: required(&args.peer_urls, env::PEER_URLS)?,
        cluster: required(&args.initial_cluster, env::INITIAL_CLUSTER)?,
        token: required(&args.initial_cluster_token, env::INITIAL_CLUSTER_TOKEN)?,
    };
    let etcdutl = given(&args.etcdutl_path).unwrap_or("/usr/local/bin/etcdutl");
    let etcdutl = Etcdutl::at(Path::new(etcdutl)).await?;
    data_dir.reset_scratch().await?;

    let Fetched { file, name, time } = if args.store.is_survivor() {
        let survivor = required(&args.survivor_data_dir, env::SURVIVOR_DATA_DIR)?;
        survivor::fetch(Path::new(survivor), &etcdutl, data_dir).await?
    } else {
        let stored = match catalog::find(&args.store, None).await? {
            Found::File(stored) => *stored,
            Found::History(history) => history.open(history.newest()?).await?,
            Found::Empty(uri) => return Err(catalog::nothing_at(&uri)),
        };
        backup::check_can_bump(etcdutl.version).map_err(|why| refused(&stored.uri, why))?;
        fetch::fetch(stored, &Identities::default(), data_dir).await?
    };
    let contents = inspect(&file, &name).await?;
    match contents.version {
        Some(version) => {
            backup::check_restorable(version, etcdutl.version)
                .map_err(|why| refused(&name, why))?;
        }
        None => tracing::warn!("{name} does not say which etcd version wrote it"),
    }

    let now = UNIX_EPOCH.elapsed().unwrap_or_default();
    let new_revision =
        backup::revision_after_restore(contents.revision.max(args.revision_reached), now);
    // etcdutl counts from the last key, which a compaction can leave below the true revision.
    let bump = new_revision - contents.last_key_revision;
    let output = data_dir.scratch_output();
    etcdutl.restore(&file, &member, bump, &output).await?;
    let report = Report::Restored {
        revision: contents.revision,
        time: time.and_then(in_whole_seconds),
        cluster_id: None,
    };
    data_dir.adopt_output(report.clone()).await?;
    tracing::info!(contents.revision, new_revision, "restored {name}");
    Ok(report)
}

fn in_whole_seconds(time: SystemTime) -> Option<String> {
    Some(format!("{:.0}", jiff::Timestamp::try_from(time).ok()?))
}

async fn inspect(file: &Path, uri: &str) -> Result<Contents> {
    let (path, uri) = (file.to_owned(), uri.to_owned());
    off_thread(move || {
        let file = std::fs::File::open(&path).map_err(|e| Error::reading(&path, &e))?;
        Contents::read(file).map_err(|error| match error {
            bbolt::Error::Io(error) => Error::reading(&path, &error),
            malformed => unusable(&uri, malformed),
        })
    })
    .await
}

fn refused(uri: &str, why: impl Display) -> Error {
    Error::Permanent(format!("cannot restore {uri}: {why}"))
}

fn unusable(uri: &str, why: impl Display) -> Error {
    let fix = "use an intact file from an EtcdSnapshot or from etcdctl snapshot save";
    refused(uri, format!("{why}; {fix}"))
}
