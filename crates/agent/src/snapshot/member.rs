//! A connection to one member that is fit to be copied.

use std::time::Duration;

use backup::ClusterId;
use etcd_client::{AlarmAction, AlarmType, Client, GetOptions, ResponseHeader};
use tokio::time::timeout;
use transport::describe;

use super::access::Access;

const READ_DEADLINE: Duration = Duration::from_secs(10);
/// An alarm with this member ID is about the whole cluster.
const EVERY_MEMBER: u64 = 0;

/// Why one member cannot be the source.
pub enum Unfit {
    NeedsAuth,
    Because(String),
}

impl Unfit {
    pub fn late(what: &str) -> Self {
        Self::Because(format!("{what} in time"))
    }
}

impl From<etcd_client::Error> for Unfit {
    fn from(error: etcd_client::Error) -> Self {
        let reason = reason(&error);
        match error.into() {
            denial @ membership::Error::Denied(_) if !denial.is_stale_login() => Self::NeedsAuth,
            _ => Self::Because(reason),
        }
    }
}

#[derive(Clone)]
pub struct Member {
    pub endpoint: String,
    pub id: u64,
    pub cluster_id: ClusterId,
    pub is_leader: bool,
    pub version: String,
    pub used_bytes: i64,
    /// As of its latest linearizable read.
    pub revision: i64,
    pub client: Client,
    access: Access,
}

impl Member {
    /// Succeeds if it is neither behind, cut off nor known to be corrupt.
    pub async fn probe(endpoint: &str, access: &Access) -> Result<Self, Unfit> {
        in_time(async {
            let mut client = access.connect(endpoint).await?;
            let header = read(&mut client, endpoint, access).await?;
            let alarms = client.alarm(AlarmAction::Get, AlarmType::None, None);
            if alarms.await?.alarms().iter().any(|raised| {
                raised.alarm() == AlarmType::Corrupt
                    && [header.member_id(), EVERY_MEMBER].contains(&raised.member_id())
            }) {
                return Err(Unfit::Because("it has a CORRUPT alarm".into()));
            }
            let status = client.status().await?;
            Ok(Self {
                endpoint: endpoint.into(),
                id: header.member_id(),
                cluster_id: ClusterId(header.cluster_id()),
                is_leader: status.leader() == header.member_id(),
                version: status.version().into(),
                used_bytes: status.raft_used_db_size(),
                revision: header.revision(),
                client,
                access: access.clone(),
            })
        })
        .await
    }

    pub async fn read_revision(&mut self) -> Result<i64, Unfit> {
        let read = read(&mut self.client, &self.endpoint, &self.access);
        self.revision = in_time(read).await?.revision();
        Ok(self.revision)
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, Unfit>>) -> Result<T, Unfit> {
    let outcome = timeout(READ_DEADLINE, work).await;
    outcome.map_err(|_| Unfit::late("it served no linearizable read"))?
}

/// Asks again after a change of leader, and logs in again as often as a change to a user ends its
/// token. The caller sets the deadline.
async fn read(
    client: &mut Client,
    endpoint: &str,
    access: &Access,
) -> Result<ResponseHeader, Unfit> {
    let header = loop {
        let options = GetOptions::new().with_count_only();
        match client.get("health", Some(options)).await {
            Err(error) if membership::is_stale_login(&error) => {
                *client = access.connect(endpoint).await?
            }
            Err(error) if membership::is_leader_change(&error) => {}
            answer => break answer?.take_header(),
        }
    };
    header.ok_or_else(|| Unfit::Because("its answer had no revision".into()))
}

pub fn reason(error: &etcd_client::Error) -> String {
    let etcd_client::Error::GRpcStatus(status) = error else {
        return error.to_string();
    };
    match std::error::Error::source(status) {
        Some(cause) => describe(cause),
        None => status.message().into(),
    }
}
