//! Chooses the member to copy, and reads its snapshot.

use std::time::Duration;

use backup::{ClusterId, SMALL_DATABASE_BYTES, env};
use etcd_client::{Client, SnapshotResponse, SnapshotStreaming};
use futures::future::join_all;
use tokio::time::timeout;
use transport::{Error, Result};

use super::access::Access;
use super::agreement::{self, Hashing};
use super::member::{Member, Unfit, reason};
use super::witnesses::Witnesses;
use crate::integrity::HASH_BYTES;

const STATUS_DEADLINE: Duration = Duration::from_secs(30);
const STALL_DEADLINE: Duration = Duration::from_secs(60);

pub fn parse_endpoints(list: &str) -> Result<Vec<&str>> {
    let endpoints = list.split(',').map(str::trim).filter(|e| !e.is_empty());
    let endpoints: Vec<_> = endpoints.collect();
    let problem = if endpoints.is_empty() {
        "names no member; list their client URLs"
    } else if list.contains('@') {
        "holds a user name; give that in ETCD_USERNAME, and the password in ETCD_PASSWORD"
    } else {
        return Ok(endpoints);
    };
    Err(Error::Permanent(format!("{} {problem}", env::ENDPOINTS)))
}

pub struct Source {
    pub endpoint: String,
    pub cluster_id: ClusterId,
    /// The snapshot holds at least this revision.
    pub revision: i64,
    pub version: String,
    /// Of the whole snapshot, as etcd announced it.
    pub size: u64,
    first: Option<SnapshotResponse>,
    stream: SnapshotStreaming,
    member_id: u64,
    witnesses: Option<Witnesses>,
    client: Client,
}

impl Source {
    /// As `choose`, whatever cluster the members belong to.
    pub async fn first_fit(endpoints: &[&str], access: &Access) -> Result<Self> {
        Self::choose(endpoints, access, None, Hashing::Snapshots).await
    }

    /// The first of `endpoints` that is fit and holds the same data as most of those that are.
    /// The leader comes last, as it has the most to do. `if_large` applies to a database that is too
    /// large to scan.
    pub async fn choose(
        endpoints: &[&str],
        access: &Access,
        cluster: Option<ClusterId>,
        if_large: Hashing,
    ) -> Result<Self> {
        let (mut refusals, mut strangers) = (Vec::new(), 0);
        let mut fit: Vec<Member> = Vec::new();
        let probes = join_all(
            endpoints
                .iter()
                .map(|endpoint| Member::probe(endpoint, access)),
        )
        .await;
        for (endpoint, probe) in endpoints.iter().zip(probes) {
            match probe {
                Ok(member) if cluster.is_some_and(|id| id != member.cluster_id) => {
                    let why = format!("it belongs to another cluster, {}", member.cluster_id);
                    refusals.push(pass_over(endpoint, Unfit::Because(why), access)?);
                    strangers += 1;
                }
                // A member that has two addresses must not vouch for itself.
                Ok(member) if fit.iter().any(|other| other.id == member.id) => {}
                Ok(member) => fit.push(member),
                Err(unfit) => refusals.push(pass_over(endpoint, unfit, access)?),
            }
        }
        if let Some(cluster) = cluster.filter(|_| strangers == endpoints.len()) {
            return Err(Error::Permanent(format!(
                "no member of cluster {cluster} is there to back up ({}); correct {} or {}",
                refusals.join("; "),
                env::ENDPOINTS,
                env::CLUSTER_ID
            )));
        }
        fit.sort_by_key(|member| member.is_leader);
        let is_large = fit.iter().any(|it| it.used_bytes > SMALL_DATABASE_BYTES);
        let hashing = if is_large { if_large } else { Hashing::Scan };
        // With the source, so many make a majority.
        let witnesses = if hashing == Hashing::Deferred {
            fit.len() / 2
        } else {
            0
        };
        let agreeing = agreement::majority(fit, hashing).await?;
        let reached_by_all = agreeing
            .iter()
            .map(|it| it.revision)
            .min()
            .unwrap_or_default();
        for member in &agreeing {
            let endpoint = member.endpoint.clone();
            match Self::open(member.clone()).await {
                Ok(mut source) => {
                    let others = agreeing
                        .iter()
                        .filter(|it| it.id != member.id)
                        .take(witnesses);
                    source.witnesses =
                        (witnesses > 0).then(|| Witnesses::call(others, reached_by_all));
                    let Self { revision, size, .. } = source;
                    tracing::info!(endpoint, revision, size, "copying a snapshot");
                    return Ok(source);
                }
                Err(unfit) => refusals.push(pass_over(&endpoint, unfit, access)?),
            }
        }
        Err(Error::Retryable(format!(
            "no member can give an up-to-date snapshot ({}); \
             check that the cluster is running and has quorum",
            refusals.join("; ")
        )))
    }

    async fn open(mut member: Member) -> std::result::Result<Self, Unfit> {
        let start = async {
            let mut stream = member.client.snapshot().await?;
            stream.message().await.map(|first| (first, stream))
        };
        let (first, stream) = timeout(STALL_DEADLINE, start)
            .await
            .map_err(|_| Unfit::late("its snapshot did not start"))??;
        let first = first.ok_or_else(|| Unfit::Because("it sent an empty snapshot".into()))?;
        let received = (first.blob().len() + HASH_BYTES) as u64;
        Ok(Self {
            endpoint: member.endpoint,
            cluster_id: member.cluster_id,
            revision: member.revision,
            version: member.version,
            size: first.remaining_bytes().saturating_add(received),
            first: Some(first),
            stream,
            member_id: member.id,
            witnesses: None,
            client: member.client,
        })
    }

    pub async fn read(&mut self) -> Result<Option<SnapshotResponse>> {
        let message = self.receive().await?;
        if let (Some(witnesses), Some(message)) = (&mut self.witnesses, &message) {
            witnesses.update(message.blob());
        }
        Ok(message)
    }

    /// Whether a majority is known to hold the data that was read. To ask once all of it has been.
    pub async fn is_confirmed(&mut self) -> bool {
        match self.witnesses.take() {
            Some(witnesses) => witnesses.agree().await,
            None => true,
        }
    }

    async fn receive(&mut self) -> Result<Option<SnapshotResponse>> {
        if let Some(first) = self.first.take() {
            return Ok(Some(first));
        }
        let reason = match timeout(STALL_DEADLINE, self.stream.message()).await {
            Ok(Ok(message)) => return Ok(message),
            Ok(Err(error)) => reason(&error),
            Err(_) => format!("nothing came for {} s", STALL_DEADLINE.as_secs()),
        };
        Err(Error::Retryable(format!(
            "the snapshot from {} broke off ({reason}) and was not stored; check that member",
            self.endpoint
        )))
    }

    /// The member's own revision, which its snapshot cannot be beyond. It needs no quorum.
    pub async fn revision_now(&mut self, access: &Access) -> Result<i64> {
        let ask = async {
            let mut status = match self.client.status().await {
                Ok(status) => status,
                // A login can expire during a long stream.
                Err(_) => access.connect(&self.endpoint).await?.status().await?,
            };
            let header = status.take_header().filter(|header| {
                (header.cluster_id(), header.member_id()) == (self.cluster_id.0, self.member_id)
                    && header.revision() >= self.revision
            });
            header.ok_or_else(|| Unfit::Because("another member answers in its place".into()))
        };
        let reason = match timeout(STATUS_DEADLINE, ask).await {
            Ok(Ok(header)) => return Ok(header.revision()),
            Ok(Err(Unfit::NeedsAuth)) => return Err(access.refusal(&self.endpoint)),
            Ok(Err(Unfit::Because(reason))) => reason,
            Err(_) => format!("no answer within {} s", STATUS_DEADLINE.as_secs()),
        };
        Err(Error::Retryable(format!(
            "{} gave no revision after its snapshot ({reason}), so that was not stored; \
             check that member",
            self.endpoint
        )))
    }
}

/// Words for why the member is not used, or an error if no other could be either.
fn pass_over(endpoint: &str, unfit: Unfit, access: &Access) -> Result<String> {
    match unfit {
        Unfit::NeedsAuth => Err(access.refusal(endpoint)),
        Unfit::Because(reason) => {
            tracing::warn!("passing over {endpoint}: {reason}");
            Ok(format!("{endpoint}: {reason}"))
        }
    }
}
