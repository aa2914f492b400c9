//! Commits no-op entries in the background.

use membership::Connection;
use plan::Flush;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tracing::Instrument;

/// A new operator may find a thousand clusters to flush.
static UNHURRIED: Semaphore = Semaphore::const_new(2);

#[derive(Default)]
pub struct Flusher {
    /// At most one. It is cancelled when this is dropped.
    under_way: JoinSet<()>,
    is_awaited: bool,
    /// No request is taken from an observation that may be older than the end of the last flush.
    is_busy: bool,
}

impl Flusher {
    /// To call before etcd is asked.
    pub fn begin_observation(&mut self) {
        self.is_busy &= self.under_way.try_join_next().is_none();
    }

    pub fn start(&mut self, request: &Flush, connection: Connection) {
        let &Flush {
            entries,
            is_awaited,
            ..
        } = request;
        if self.is_busy && (self.is_awaited || !is_awaited) {
            return;
        }
        *self = Self {
            under_way: JoinSet::new(),
            is_awaited,
            is_busy: true,
        };
        self.under_way.spawn(
            async move {
                let _place = match is_awaited {
                    true => None,
                    false => UNHURRIED.acquire().await.ok(),
                };
                match connection.flush(entries).await {
                    Ok(()) => {
                        tracing::info!(entries, "committed no-op entries for a raft snapshot")
                    }
                    Err(error) => tracing::warn!(%error, "cannot commit no-op entries"),
                }
            }
            .in_current_span(),
        );
    }
}
