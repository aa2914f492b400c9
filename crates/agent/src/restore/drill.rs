//! Proves a backup: restores its latest state and an older one, boots each on loopback and reads
//! all of it.

use std::process::ExitCode;
use std::time::Instant;

use backup::{
    Drill, Manifest, OlderPoint, Report, Timeline, Version, check_restorable, env, manifest_file,
};
use etcd_client::Client;
use ring::digest::{SHA256, digest};
use transport::{Error, Result};

use super::build::{Built, SourceArgs, build};
use super::data_dir::DataDir;
use super::etcdutl::{Etcdutl, LONE_MEMBER};
use super::loopback::{Etcd, Server, cannot};
use super::pages::Pages;
use super::point::Origin;
use super::target::Target;
use super::{DEADLINE_MINUTES, refused};
use crate::catalog::{self, Found, History, log_runs};
use crate::outcome::ReportArgs;
use crate::settings::required;
use crate::stop::Stop;

/// Enough to show that the log can be read there, and few enough to take seconds.
const OLDER_REVISIONS: i64 = 10_000;
const MAX_WITHHELD: usize = 20;
const MAX_PAGE_KEYS: usize = 10_000;

#[derive(clap::Args)]
pub struct DrillArgs {
    /// A directory to work in. Nothing is left there
    #[arg(long, env = env::DATA_DIR)]
    data_dir: Option<String>,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub async fn drill(args: DrillArgs) -> ExitCode {
    let outcome = async {
        let data_dir = DataDir::paced(required(&args.data_dir, env::DATA_DIR)?);
        let outcome = run(&args.source, &data_dir).await;
        if let Err(error) = data_dir.remove_scratch().await {
            tracing::warn!("{error}");
        }
        outcome.map(Report::Drilled)
    };
    args.report.conclude(outcome.await)
}

async fn run(source: &SourceArgs, data_dir: &DataDir) -> Result<Drill> {
    let began = Instant::now();
    let mut stop = Stop::after_minutes("drill", DEADLINE_MINUTES)?;
    let etcdutl = stop.guard(source.etcdutl()).await?;
    stop.guard(data_dir.reset_scratch()).await?;
    let origin = stop.guard(source.origin(Target::Latest, Some(&etcdutl), data_dir));
    let origin = origin.await?.map_err(|uri| {
        let why = "it holds no backup; check that snapshots are being stored there";
        refused(&uri, why)
    })?;
    // A restore would get by without it, but someone should know.
    if let Some(unusable) = origin.passed_over {
        return Err(unusable.why);
    }
    let (built, keys) = prove(origin, &etcdutl, data_dir, &mut stop).await?;
    let milliseconds = u64::try_from(began.elapsed().as_millis()).unwrap_or(u64::MAX);
    let older = prove_older(source, &built.uri, &etcdutl, data_dir).await;
    let older = older.map_err(|error| {
        let words = format!("the latest state can be restored, but an older one cannot: {error}");
        match error {
            Error::Permanent(_) => Error::Permanent(words),
            Error::Retryable(_) => Error::Retryable(words),
        }
    })?;
    Ok(Drill {
        uri: built.uri,
        revision: built.revision,
        keys,
        milliseconds,
        older,
    })
}

/// An earlier snapshot than `latest`, and some of the log that follows it.
async fn prove_older(
    source: &SourceArgs,
    latest: &str,
    etcdutl: &Etcdutl,
    data_dir: &DataDir,
) -> Result<Option<OlderPoint>> {
    let mut stop = Stop::after_minutes("drill", DEADLINE_MINUTES)?;
    let found = catalog::find(&source.store, source.history.read()?, None);
    let Found::History(history) = stop.guard(found).await? else {
        return Ok(None);
    };
    let Some(snapshot) = stop.guard(choose_older(&history, latest, etcdutl)).await? else {
        return Ok(None);
    };
    let proof = async {
        let runs = stop
            .guard(log_runs(&history.log(), snapshot.min_revision))
            .await?;
        let reach = Timeline::new(Vec::new(), runs).reach(snapshot.min_revision);
        let target = match reach > snapshot.max_revision {
            true => Target::Revision(reach.min(snapshot.max_revision + OLDER_REVISIONS)),
            false => Target::Latest,
        };
        stop.guard(data_dir.reset_scratch()).await?;
        let request = source.request(target, data_dir)?;
        let origin = stop.guard(request.beginning_at(&history, snapshot)).await?;
        prove(origin, etcdutl, data_dir, &mut stop).await
    };
    match proof.await {
        Ok((built, _)) => Ok(Some(OlderPoint {
            file: snapshot.file.clone(),
            revision: built.revision,
        })),
        // It has been pruned meanwhile.
        Err(_)
            if history
                .folder
                .is_gone(&manifest_file(snapshot.name()))
                .await? =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Another each day, and the same all day, so that a failure does not pass by being tried again.
async fn choose_older<'a>(
    history: &'a History,
    latest: &str,
    etcdutl: &Etcdutl,
) -> Result<Option<&'a Manifest>> {
    let is_older = |it: &&Manifest| history.folder.uri(&it.file) != latest;
    let suits = |it: &&Manifest| {
        let version = Version::parse(&it.etcd_version);
        version.is_some_and(|it| check_restorable(it.minor(), etcdutl.version).is_ok())
    };
    let mut all = Vec::from_iter(history.manifests.iter().take_while(is_older).filter(suits));
    let day = jiff::Timestamp::now().as_second() / 86_400;
    let lot = |it: &&Manifest| {
        digest(&SHA256, format!("{day} {}", it.file).as_bytes())
            .as_ref()
            .to_vec()
    };
    all.sort_by_cached_key(lot);
    for snapshot in all.into_iter().take(MAX_WITHHELD) {
        match history.folder.find(&snapshot.file).await {
            Err(Error::Permanent(why)) => {
                tracing::warn!("passing over what may be archived: {why}")
            }
            found => return found.map(|_| Some(snapshot)),
        }
    }
    Ok(None)
}

/// Returns what was built, and the number of its keys.
async fn prove(
    origin: Origin,
    etcdutl: &Etcdutl,
    data_dir: &DataDir,
    stop: &mut Stop,
) -> Result<(Built, i64)> {
    let built = build(origin, &LONE_MEMBER, etcdutl, data_dir, stop).await?;
    data_dir.remove_download().await?;

    let unfit = |why| {
        let fix = "take a new snapshot, and check the cluster for corruption";
        Error::Permanent(format!("{} failed its drill: {why}; {fix}", built.uri))
    };
    let etcd = Etcd::start_alone(&etcdutl.etcd_beside(), &data_dir.scratch_output(), &[])?;
    let work = async |server: &Server| {
        let mut client = server.until_leading().await?;
        let keys = read_all(&client, built.new_revision)
            .await?
            .map_err(unfit)?;
        client.hash_kv(0).await.map_err(cannot("hash its keys"))?;
        client.hash().await.map_err(cannot("hash its database"))?;
        Ok(keys)
    };
    let keys = stop.guard(etcd.run(work, unfit)).await?;
    tracing::info!(built.revision, keys, "drilled {}", built.uri);
    Ok((built, keys))
}

/// Counts the keys by reading them, or says what is wrong with them. Leases expire meanwhile, so
/// it reads at the first revision, which etcd serves only if it started at exactly that one.
async fn read_all(client: &Client, revision: i64) -> Result<std::result::Result<i64, String>> {
    let mut pages = Pages::new(client, b"", revision, MAX_PAGE_KEYS);
    let (mut read, mut indexed, reading) = (0, None, format!("read revision {revision}"));
    while let Some(page) = pages.next().await.map_err(cannot(&reading))? {
        indexed.get_or_insert(page.count());
        read += page.kvs().len() as i64;
    }
    Ok(match indexed.unwrap_or(0) {
        indexed if indexed == read => Ok(read),
        indexed => Err(format!("etcd counts {indexed} keys, but gave {read}")),
    })
}
