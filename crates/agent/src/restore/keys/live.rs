//! The serving cluster, and how its keys differ from those of the past.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use backup::{ClusterId, env};
use etcd_client::{Client, GetOptions};
use tokio::time::{sleep, timeout};
use transport::{Error, Result};

use super::super::pages::Pages;
use super::past::{Past, Stored};
use crate::options::cluster_id;
use crate::settings::required;
use crate::snapshot::access::AccessArgs;
use crate::snapshot::member::{Unfit, reason};
use crate::snapshot::source::parse_endpoints;

/// Few enough for no client to notice.
const PAGE_KEYS: usize = 500;
const CALL_DEADLINE: Duration = Duration::from_secs(30);
/// Together longer than an election or the restart of a member.
const ATTEMPTS: usize = 10;
const RETRY_PAUSE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct LiveArgs {
    /// Client URLs of the members, separated by commas. They are tried in turn
    #[arg(long, env = env::ENDPOINTS)]
    endpoints: Option<String>,
    /// The cluster that they must belong to, in hex
    #[arg(long, env = env::CLUSTER_ID)]
    cluster_id: Option<String>,
    #[command(flatten)]
    access: AccessArgs,
}

pub async fn in_time<T>(call: impl Future<Output = T>) -> Result<T> {
    let answer = timeout(CALL_DEADLINE, call).await;
    answer.map_err(|_| Error::Retryable("etcd did not answer; check the cluster".into()))
}

pub fn refused_by_etcd(error: etcd_client::Error) -> Error {
    Error::Retryable(format!("etcd says: {}; check the cluster", reason(&error)))
}

impl LiveArgs {
    pub fn cluster_id(&self) -> Result<Option<ClusterId>> {
        cluster_id(&self.cluster_id, env::CLUSTER_ID)
    }

    /// Does `work` with a client and the current revision. After a failure it begins again, on
    /// another member.
    pub async fn run<T>(&self, mut work: impl AsyncFnMut(Client, i64) -> Result<T>) -> Result<T> {
        let endpoints = parse_endpoints(required(&self.endpoints, env::ENDPOINTS)?)?;
        let mut attempts = endpoints.iter().cycle().take(ATTEMPTS).peekable();
        loop {
            let endpoint = attempts.next().copied().unwrap_or_default();
            let outcome = async {
                let (client, revision) = self.connect(endpoint, &endpoints).await?;
                work(client, revision).await
            };
            match outcome.await {
                Err(Error::Retryable(why)) if attempts.peek().is_some() => {
                    tracing::warn!("{endpoint}: {why}")
                }
                outcome => return outcome,
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn connect(&self, endpoint: &str, all: &[&str]) -> Result<(Client, i64)> {
        let access = self.access.read(all)?;
        let unfit = |unfit| match unfit {
            Unfit::NeedsAuth => access.refusal(endpoint),
            Unfit::Because(why) => {
                Error::Retryable(format!("cannot use {endpoint}: {why}; check the cluster"))
            }
        };
        let mut client = in_time(access.connect(endpoint)).await?.map_err(unfit)?;
        let read = in_time(client.get("health", Some(GetOptions::new().with_count_only()))).await?;
        let read = read.map_err(|error| unfit(error.into()))?;
        let (found, revision) = read
            .header()
            .map_or((0, 0), |it| (it.cluster_id(), it.revision()));
        match self.cluster_id()? {
            Some(wanted) if wanted.0 != found => Err(Error::Permanent(format!(
                "{endpoint} belongs to cluster {}, not to {wanted}, as after a recovery; ask again with the new cluster ID",
                ClusterId(found)
            ))),
            _ => Ok((client, revision)),
        }
    }
}

/// A key that is not as it was.
pub struct Difference {
    pub key: Vec<u8>,
    pub then: Option<Stored>,
    /// When it was last written, if it exists.
    pub mod_revision: Option<i64>,
}

/// Compares the keys under `prefix` at `revision` with `past`, and hands out the differences in
/// order. Once etcd has compacted that revision, it reads the latest instead.
pub async fn compare(
    client: &Client,
    prefix: &str,
    revision: i64,
    past: &Past,
    mut take: impl AsyncFnMut(Difference) -> Result<()>,
) -> Result<()> {
    let prefix = prefix.as_bytes();
    let (mut pages, mut done) = (
        Pages::new(client, prefix, revision, PAGE_KEYS),
        None::<Vec<u8>>,
    );
    let missing = |(rest, then): (&Vec<u8>, &Stored)| Difference {
        key: [prefix, rest].concat(),
        then: Some(*then),
        mod_revision: None,
    };
    loop {
        let page = match in_time(pages.next()).await? {
            Err(error) if membership::is_compacted(&error) && pages.revision != 0 => {
                pages.revision = 0;
                continue;
            }
            page => page.map_err(refused_by_etcd)?,
        };
        let Some(page) = page else { break };
        for now in page.kvs() {
            let rest = now.key().strip_prefix(prefix).unwrap_or_default();
            let (after, mut then) = (done.as_deref().map_or(Unbounded, Excluded), None);
            for (key, stored) in past.keys.range::<[u8], _>((after, Included(rest))) {
                match key == rest {
                    true => then = Some(*stored),
                    false => take(missing((key, stored))).await?,
                }
            }
            done = Some(rest.into());
            let is_same = match then {
                Some(it) => {
                    (it.lease, it.length) == (now.lease(), now.value().len())
                        && past.value(it)? == now.value()
                }
                None => false,
            };
            if !is_same {
                let (key, mod_revision) = (now.key().into(), Some(now.mod_revision()));
                take(Difference {
                    key,
                    then,
                    mod_revision,
                })
                .await?;
            }
        }
    }
    let after = done.as_deref().map_or(Unbounded, Excluded);
    for entry in past.keys.range::<[u8], _>((after, Unbounded)) {
        take(missing(entry)).await?;
    }
    Ok(())
}
