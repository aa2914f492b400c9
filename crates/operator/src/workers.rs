//! One task per cluster and per unfinished snapshot or key restore, so that none can delay another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use observe::Change;
use tokio::sync::{mpsc, watch};
use tokio::task::{Id, JoinSet};
use tokio::time::Instant;

use crate::{Context, clusters, key_restores, snapshots};

/// Tells a worker that something has changed. It closes at shutdown.
pub type Bell = watch::Receiver<()>;

/// A first pass dials, hashes and scrapes every member, and a thousand at once would double the
/// memory. They are spaced by the clock, so that one that hangs delays no other.
const START_GAP: Duration = Duration::from_millis(10);

pub struct Workers {
    context: Arc<Context>,
    tasks: JoinSet<Bell>,
    subjects: HashMap<Id, Change>,
    bells: HashMap<Change, watch::Sender<()>>,
    last_start: Instant,
}

impl Workers {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            tasks: JoinSet::new(),
            subjects: HashMap::new(),
            bells: HashMap::new(),
            last_start: Instant::now(),
        }
    }

    pub async fn dispatch(&mut self, changes: &mut mpsc::UnboundedReceiver<Change>) {
        loop {
            tokio::select! {
                Some(change) = changes.recv() => self.ring(change, Duration::ZERO),
                Some(ended) = self.tasks.join_next_with_id() => match ended {
                    Ok((id, bell)) => self.reap(id, bell.has_changed().unwrap_or(false).then_some(Duration::ZERO)),
                    Err(error) => {
                        tracing::error!(%error, "a worker failed, and will be restarted");
                        self.reap(error.id(), Some(Duration::from_secs(10)));
                    }
                },
                else => return,
            }
        }
    }

    fn ring(&mut self, subject: Change, delay: Duration) {
        if let Some(bell) = self.bells.get(&subject) {
            bell.send_replace(());
            return;
        }
        let (sender, mut bell) = watch::channel(());
        let (context, what) = (self.context.clone(), subject.clone());
        self.last_start = Instant::now().max(self.last_start + START_GAP);
        let start = self.last_start + delay;
        let task = self.tasks.spawn(async move {
            tokio::time::sleep_until(start).await;
            match what {
                Change::Cluster(key) => clusters::work(&context, key, &mut bell).await,
                // Boxed, or each cluster's task would have room for it too.
                Change::Snapshot(key) => Box::pin(snapshots::work(&context, key, &mut bell)).await,
                Change::KeyRestore(key) => {
                    Box::pin(key_restores::work(&context, key, &mut bell)).await
                }
            }
            bell
        });
        self.subjects.insert(task.id(), subject.clone());
        self.bells.insert(subject, sender);
    }

    /// A worker ends when it has nothing to poll for. One that was rung as it left starts again.
    fn reap(&mut self, id: Id, restart_after: Option<Duration>) {
        let Some(subject) = self.subjects.remove(&id) else {
            return;
        };
        self.bells.remove(&subject);
        if let Some(delay) = restart_after {
            self.ring(subject, delay);
        }
    }

    pub async fn abort(&mut self) {
        self.tasks.shutdown().await;
    }

    /// Lets each worker finish the pass that it is in.
    pub async fn drain(&mut self) {
        self.bells.clear();
        while self.tasks.join_next().await.is_some() {}
    }
}
