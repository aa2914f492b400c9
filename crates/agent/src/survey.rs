//! Says what a backup folder can give back. It reads manifests and names, and so needs no key.

use std::process::ExitCode;
use std::time::Duration;

use backup::{ClusterId, Encryption, FolderState, HistorySurvey, Manifest, SnapshotSurvey, Survey};
use tokio::time::timeout;
use transport::{Error, Folder, Result};

use crate::catalog::{self, Found, History};
use crate::outcome::answer;
use crate::prune::in_whole_seconds;
use crate::store::StoreArgs;

const MAX_RANGES: usize = 12;
/// A snapshot's Job is not held up for longer.
const SUMMARY_DEADLINE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct SurveyArgs {
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn survey(args: SurveyArgs) -> ExitCode {
    answer(look(&args.store).await.map(|it| serde_json::json!(it)))
}

async fn look(store: &StoreArgs) -> Result<Survey> {
    let root = store.folder().await?;
    let mut histories = Vec::new();
    // Credentials may be good for one file only.
    let ids = match catalog::history_ids(&root).await {
        Err(Error::Permanent(_)) => Vec::new(),
        ids => ids?,
    };
    for id in ids {
        histories.push(
            match History::read(&root.child(&id.to_string()), id).await {
                Err(Error::Permanent(why)) => HistorySurvey {
                    cluster_id: Some(id),
                    troubles: vec![why],
                    ..HistorySurvey::default()
                },
                history => describe(&history?).await?,
            },
        );
    }
    if histories.is_empty() {
        match catalog::find(store, None, None).await? {
            Found::History(history) => histories.push(describe(&history).await?),
            Found::File(file) => {
                let unknown = SnapshotSurvey {
                    uri: file.uri.clone(),
                    size_bytes: file.download.size(),
                    ..SnapshotSurvey::default()
                };
                let manifest = file.manifest.as_ref();
                histories.push(HistorySurvey {
                    cluster_id: manifest.map(|it| it.cluster_id),
                    snapshots: vec![manifest.map_or(unknown, |it| snapshot(file.uri.clone(), it))],
                    ..HistorySurvey::default()
                });
            }
            Found::Empty(_) => {}
        }
    }
    histories.sort_by_key(|it| {
        (
            it.snapshots.last().map(|it| it.time.clone()),
            it.ancestors.len(),
        )
    });
    let uri = root.uri("");
    Ok(Survey { uri, histories })
}

async fn describe(history: &History) -> Result<HistorySurvey> {
    let uri = |it: &Manifest| history.folder.uri(&it.file);
    let (whole, lost): (Vec<_>, Vec<_>) = history
        .manifests
        .iter()
        .partition(|it| history.lists(&it.file));
    let lost = lost.into_iter().map(|it| format!("{} is missing", uri(it)));
    Ok(HistorySurvey {
        cluster_id: Some(history.id),
        ancestors: history.lineage().ancestors,
        ranges: history.ranges().await?,
        snapshots: whole.into_iter().map(|it| snapshot(uri(it), it)).collect(),
        troubles: history.unusable.iter().cloned().chain(lost).collect(),
    })
}

fn snapshot(uri: String, manifest: &Manifest) -> SnapshotSurvey {
    SnapshotSurvey {
        uri,
        time: in_whole_seconds(manifest.began),
        revision: manifest.min_revision,
        etcd_version: manifest.etcd_version.clone(),
        size_bytes: manifest.size_bytes,
        database_bytes: manifest.database_bytes,
        encrypted: manifest.encryption != Encryption::None,
    }
}

/// Notes the newest ranges of a history and of its `ancestors`, which come nearest first.
pub async fn summarise(
    root: &Folder,
    own: &History,
    ancestors: &[ClusterId],
    state: &mut FolderState,
) {
    let ranges = &mut state.ranges;
    let work = async {
        *ranges = own.ranges().await?;
        for (index, id) in ancestors.iter().enumerate() {
            if ranges.len() <= MAX_RANGES && !ancestors[..index].contains(id) {
                let earlier = History::read(&root.child(&id.to_string()), *id).await?;
                ranges.splice(..0, earlier.ranges().await?);
            }
        }
        Result::Ok(())
    };
    let outcome = timeout(SUMMARY_DEADLINE, work).await;
    if let Ok(Err(error)) = &outcome {
        tracing::warn!("cannot tell all that can be restored: {error}");
    }
    let surplus = ranges.len().saturating_sub(MAX_RANGES);
    ranges.drain(..surplus);
    state.has_more_ranges = surplus > 0 || outcome != Ok(Ok(()));
}
