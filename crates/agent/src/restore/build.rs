//! From a store to a data directory in the scratch space, for a restore and for a drill alike.

use std::path::Path;
use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use backup::{ClusterId, env};
use formats::Contents;
use transport::{Error, Result};

use super::data_dir::DataDir;
use super::etcdutl::{Etcdutl, Member};
use super::point::{Origin, Request};
use super::replay::replay;
use super::target::{HistoryArgs, Target};
use super::{backend, inspect, refused};
use crate::catalog::{self, Found};
use crate::codec::Identities;
use crate::options::switch;
use crate::settings::given;
use crate::stop::Stop;
use crate::store::StoreArgs;

/// A replay makes a few thousand revisions a second, and there may be a day of them.
pub const REPLAY_DEADLINE_MINUTES: u64 = 12 * 60;

#[derive(clap::Args)]
pub struct SourceArgs {
    /// The etcdutl of the etcd that will run [default: /usr/local/bin/etcdutl]
    #[arg(long, env = "ETCDUTL_PATH")]
    etcdutl_path: Option<String>,
    /// Take a file that lacks etcd's hash, such as a copy of a member's snap/db
    #[arg(long, env = env::SKIP_HASH_CHECK, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    skip_hash_check: Option<String>,
    #[command(flatten)]
    pub history: HistoryArgs,
    #[command(flatten)]
    pub store: StoreArgs,
}

impl SourceArgs {
    pub async fn etcdutl(&self) -> Result<Etcdutl> {
        let path = given(&self.etcdutl_path).unwrap_or("/usr/local/bin/etcdutl");
        Etcdutl::at(Path::new(path)).await
    }

    /// Never a flag, which other processes can see.
    pub fn identities(&self) -> Result<Identities> {
        Identities::parse(&std::env::var(env::IDENTITY).unwrap_or_default())
    }

    pub fn request<'a>(&self, target: Target, data_dir: &'a DataDir) -> Result<Request<'a>> {
        Ok(Request {
            target,
            cluster_id: self.history.read()?,
            identities: self.identities()?,
            data_dir,
            may_lack_hash: switch(&self.skip_hash_check, env::SKIP_HASH_CHECK)?,
            unusable: OnceLock::new(),
        })
    }

    /// The inner error is the URI of a source that provably holds nothing. `etcdutl` is the one that
    /// is to build on it, if any is.
    pub async fn origin(
        &self,
        target: Target,
        etcdutl: Option<&Etcdutl>,
        data_dir: &DataDir,
    ) -> Result<std::result::Result<Origin, String>> {
        let request = self.request(target, data_dir)?;
        let can_bump = |uri| {
            etcdutl
                .map_or(Ok(()), |it| backup::check_can_bump(it.version))
                .map_err(|why| refused(uri, why))
        };
        match catalog::find(&self.store, request.cluster_id, Some(target)).await? {
            Found::File(stored) => {
                can_bump(&stored.uri)?;
                request.in_file(*stored).await.map(Ok)
            }
            Found::History(history) => {
                can_bump(&history.folder.uri(""))?;
                request.in_history(&history).await.map(Ok)
            }
            Found::Empty(uri) => Ok(Err(uri)),
        }
    }
}

pub struct Built {
    /// Of the snapshot that it began with.
    pub uri: String,
    /// What the data goes back to.
    pub revision: i64,
    pub time: Option<SystemTime>,
    pub cluster_id: Option<ClusterId>,
    /// What etcd will start at.
    pub new_revision: i64,
}

/// Builds the scratch output of `data_dir`. A replay gives `stop` more time.
pub async fn build(
    origin: Origin,
    member: &Member<'_>,
    etcdutl: &Etcdutl,
    data_dir: &DataDir,
    stop: &mut Stop,
) -> Result<Built> {
    let Origin {
        mut snapshot,
        mut contents,
        ..
    } = origin;
    let name = snapshot.name.clone();
    check_version(&contents, &name, etcdutl)?;
    if origin.replay.is_some() {
        let way_out = format!("restore the snapshot alone, with {name} as the source");
        etcdutl.check_known("the change log", &way_out)?;
        stop.extend_to(REPLAY_DEADLINE_MINUTES);
    }
    let work = async {
        let mut leases = origin.leases;
        if let Some((log, revision)) = origin.replay {
            let replayed = replay(snapshot, log, revision, etcdutl, data_dir).await?;
            (snapshot, leases) = (replayed.0, Some(replayed.1));
            contents = inspect(&snapshot.file, &name).await?;
            if contents.revision != revision {
                return Err(Error::Retryable(format!(
                    "the replay on {name} left revision {}, not {revision}; check the volume",
                    contents.revision
                )));
            }
        }
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let age = snapshot.time.and_then(|time| time.elapsed().ok());
        let new_revision =
            backup::revision_after_restore(origin.reached, now, age.unwrap_or_default());
        // etcdutl counts from the last key, which a compaction can leave below the true revision.
        let bump = new_revision - contents.last_key_revision;
        let output = data_dir.scratch_output();
        (etcdutl.restore(&snapshot.file, data_dir, member, bump, &output)).await?;
        // Otherwise the operator disarms them, once the cluster runs.
        if etcdutl.is_known() {
            backend::edit(etcdutl, &output, leases).await?;
        }
        Ok(Built {
            uri: name,
            revision: contents.revision,
            time: snapshot.time,
            cluster_id: origin.cluster_id,
            new_revision,
        })
    };
    stop.guard(work).await
}

pub fn check_version(contents: &Contents, name: &str, etcdutl: &Etcdutl) -> Result<()> {
    let Some(version) = contents.version else {
        tracing::warn!("{name} does not say which etcd version wrote it");
        return Ok(());
    };
    backup::check_restorable(version, etcdutl.version).map_err(|why| refused(name, why))
}
