//! Chooses the member to copy, and reads its snapshot.

use std::time::Duration;

use backup::env;
use etcd_client::{
    AlarmAction, AlarmType, Client, GetOptions, SnapshotResponse, SnapshotStreaming,
};
use tokio::time::timeout;
use transport::{Error, Result, describe};

use crate::integrity::HASH_BYTES;

const PROBE_DEADLINE: Duration = Duration::from_secs(10);
const STALL_DEADLINE: Duration = Duration::from_secs(60);
/// An alarm with this member ID is about the whole cluster.
const EVERY_MEMBER: u64 = 0;

pub fn parse_endpoints(list: &str) -> Result<Vec<&str>> {
    let endpoints = list.split(',').map(str::trim).filter(|e| !e.is_empty());
    let endpoints: Vec<_> = endpoints.collect();
    let problem = if endpoints.is_empty() {
        "names no member; list their client URLs"
    } else if list.contains('@') {
        "holds a user name, but authentication is not supported yet; use etcdctl snapshot save"
    } else if endpoints.iter().any(|e| e.starts_with("https://")) {
        "holds an https URL, but TLS is not supported yet; use etcdctl snapshot save"
    } else {
        return Ok(endpoints);
    };
    Err(Error::Permanent(format!("{} {problem}", env::ENDPOINTS)))
}

pub struct Source {
    pub endpoint: String,
    /// The snapshot holds at least this revision.
    pub revision: i64,
    pub version: String,
    /// Of the whole snapshot, as etcd announced it.
    pub size: u64,
    first: Option<SnapshotResponse>,
    stream: SnapshotStreaming,
    _connection: Client,
}

/// Why one member cannot be the source.
enum Unfit {
    NeedsAuth,
    Because(String),
}

impl From<etcd_client::Error> for Unfit {
    fn from(error: etcd_client::Error) -> Self {
        let reason = reason(&error);
        if reason.contains("user name is empty") {
            return Self::NeedsAuth;
        }
        Self::Because(reason)
    }
}

impl Source {
    pub async fn first_fit(endpoints: &[&str]) -> Result<Self> {
        let mut refusals = Vec::new();
        for endpoint in endpoints {
            match Self::open(endpoint).await {
                Ok(source) => {
                    let Self { revision, size, .. } = source;
                    tracing::info!(endpoint, revision, size, "copying a snapshot");
                    return Ok(source);
                }
                Err(Unfit::NeedsAuth) => {
                    return Err(Error::Permanent(format!(
                        "{endpoint} requires authentication, which is not supported yet; \
                         use etcdctl snapshot save"
                    )));
                }
                Err(Unfit::Because(reason)) => {
                    tracing::warn!("passing over {endpoint}: {reason}");
                    refusals.push(format!("{endpoint}: {reason}"));
                }
            }
        }
        Err(Error::Retryable(format!(
            "no member can give an up-to-date snapshot ({}); \
             check that the cluster is running and has quorum",
            refusals.join("; ")
        )))
    }

    async fn open(endpoint: &str) -> std::result::Result<Self, Unfit> {
        let late = |what: &str| Unfit::Because(format!("{what} in time"));
        // A client with several endpoints would spread these calls over them.
        let mut client = Client::connect([endpoint], None).await?;
        let (revision, version) = timeout(PROBE_DEADLINE, probe(&mut client))
            .await
            .map_err(|_| late("it served no linearizable read"))??;

        let start = async {
            let mut stream = client.snapshot().await?;
            stream.message().await.map(|first| (first, stream))
        };
        let (first, stream) = timeout(STALL_DEADLINE, start)
            .await
            .map_err(|_| late("its snapshot did not start"))??;
        let first = first.ok_or_else(|| Unfit::Because("it sent an empty snapshot".into()))?;
        let received = (first.blob().len() + HASH_BYTES) as u64;
        Ok(Self {
            endpoint: endpoint.into(),
            revision,
            version,
            size: first.remaining_bytes().saturating_add(received),
            first: Some(first),
            stream,
            _connection: client,
        })
    }

    pub async fn read(&mut self) -> Result<Option<SnapshotResponse>> {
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
}

/// The member's revision and version, if it is neither behind, cut off nor corrupt.
async fn probe(client: &mut Client) -> std::result::Result<(i64, String), Unfit> {
    let read = GetOptions::new().with_count_only();
    let read = client.get("health", Some(read)).await?;
    let Some(header) = read.header() else {
        return Err(Unfit::Because("its answer had no revision".into()));
    };
    let alarms = client
        .alarm(AlarmAction::Get, AlarmType::None, None)
        .await?;
    if alarms.alarms().iter().any(|raised| {
        raised.alarm() == AlarmType::Corrupt
            && [header.member_id(), EVERY_MEMBER].contains(&raised.member_id())
    }) {
        return Err(Unfit::Because("it has a CORRUPT alarm".into()));
    }
    Ok((header.revision(), client.status().await?.version().into()))
}

fn reason(error: &etcd_client::Error) -> String {
    let etcd_client::Error::GRpcStatus(status) = error else {
        return error.to_string();
    };
    match std::error::Error::source(status) {
        Some(cause) => describe(cause),
        None => status.message().into(),
    }
}
