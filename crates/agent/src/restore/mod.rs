//! Turns a backup or a survivor into the data directory of a new cluster's first member.

mod backend;
mod build;
mod data_dir;
mod drill;
mod etcdutl;
mod fetch;
mod keys;
mod log;
mod loopback;
mod pages;
mod point;
mod read_ahead;
mod replay;
mod standby;
mod survivor;
mod target;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use backup::{Report, env};
use formats::{Contents, bbolt};
use transport::volume::off_thread;
use transport::{Error, Result};

use crate::catalog::nothing_at;
use crate::outcome::ReportArgs;
use crate::settings::{given, required};
use crate::stop::{Stop, TOLD_TO_STOP};
use build::{SourceArgs, build};
use data_dir::DataDir;
pub use drill::{DrillArgs, drill};
use etcdutl::Member;
pub use keys::{DiffArgs, KeyLogArgs, UndoArgs, diff, key_log, undo};
use point::Origin;
use standby::{Standby, StandbyArgs};
pub use target::Target;
use target::TargetArgs;

const DEADLINE_MINUTES: u64 = 30;
const WRITE_BUFFER_BYTES: usize = 1 << 20;
/// Reported by a run that had nothing to do. No etcd is ever at this revision.
const NOTHING_RESTORED: Report = Report::Restored {
    revision: 0,
    time: None,
    cluster_id: None,
    passed_over: None,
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
    #[command(flatten)]
    standby: StandbyArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    source: SourceArgs,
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
    match restore_once(&args).await {
        // A standby ends only when it is told to, and that is no failure to report. Its Pod must
        // not go on to start etcd, though.
        Err(Error::Retryable(why))
            if why.contains(TOLD_TO_STOP) && args.standby.is_asked() == Ok(true) =>
        {
            ExitCode::FAILURE
        }
        outcome => args.report.conclude(outcome),
    }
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
        fill(args, &data_dir, &mut stop).await
    };
    let tidying = async {
        data_dir.remove_scratch().await?;
        match outcome {
            Ok(_) => data_dir.remove_standby().await,
            Err(_) => Ok(()),
        }
    };
    if let Err(error) = tidying.await {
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

async fn fill(args: &RestoreArgs, data_dir: &DataDir, stop: &mut Stop) -> Result<Report> {
    let member = Member {
        name: required(&args.member_name, env::MEMBER_NAME)?,
        peer_urls: required(&args.peer_urls, env::PEER_URLS)?,
        cluster: required(&args.initial_cluster, env::INITIAL_CLUSTER)?,
        token: required(&args.initial_cluster_token, env::INITIAL_CLUSTER_TOKEN)?,
    };
    let (source, target) = (&args.source, args.target.read()?);
    let has_target = target != Target::Latest || source.history.read()?.is_some();
    let may_start_empty = args.target.may_start_empty()?;
    let etcdutl = stop.guard(source.etcdutl()).await?;
    stop.guard(data_dir.reset_scratch()).await?;

    let standby = Standby::new(source, &etcdutl, data_dir);
    if args.standby.is_asked()? {
        return standby.follow(&args.standby, target, stop).await;
    }
    let mut origin = if let Some(followed) = standby.conclude(target, stop).await? {
        followed
    } else if source.store.is_survivor() {
        let survivor = required(&args.survivor_data_dir, env::SURVIVOR_DATA_DIR)?;
        if target != Target::Latest {
            let why = "it has only its latest state; drop the target, or recover from a backup";
            return Err(refused("a survivor", why));
        }
        let fetched = survivor::fetch(Path::new(survivor), &etcdutl, data_dir);
        (stop.guard(async { Origin::of(fetched.await?).await })).await?
    } else {
        match stop
            .guard(source.origin(target, Some(&etcdutl), data_dir))
            .await?
        {
            Ok(origin) => origin,
            Err(uri) if !may_start_empty => return Err(nothing_at(&uri)),
            Err(uri) if has_target => {
                let why = "it holds no backup, and StartEmpty does not apply where there is a \
                           target; correct the source, or drop the target";
                return Err(refused(&uri, why));
            }
            Err(uri) => {
                tracing::info!("{uri} holds no backup, so the cluster starts empty");
                return Ok(NOTHING_RESTORED);
            }
        }
    };
    origin.reached = origin.reached.max(args.revision_reached);
    let passed_over = origin.passed_over.take().map(|it| it.uri);
    let built = build(origin, &member, &etcdutl, data_dir, stop).await?;
    let report = Report::Restored {
        revision: built.revision,
        time: built.time.and_then(in_whole_seconds),
        cluster_id: built.cluster_id.map(Into::into),
        passed_over,
    };
    stop.guard(data_dir.adopt_output(report.clone())).await?;
    tracing::info!(built.revision, built.new_revision, "restored {}", built.uri);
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
    let fix = "use an intact file from an EtcdSnapshot or from etcdctl snapshot save or, in a backup \
 folder, move this one's manifest away, so that an older snapshot and the change log are used";
    refused(uri, format!("{why}; {fix}"))
}
