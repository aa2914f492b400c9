//! The executor's calls to etcd that outlast a pass, and what it remembers of them.

mod defragmenter;
mod flusher;
mod lock;

use observe::{Probes, Recalled};
use plan::{Failure, Plan};

#[derive(Default)]
pub struct Background {
    pub defragmenter: defragmenter::Defragmenter,
    pub lock: lock::Lock,
    flusher: flusher::Flusher,
}

impl Background {
    /// To call before etcd is asked. A finished call then comes with the sizes from after it, and
    /// a lock is used only with answers from after it was taken.
    pub fn recall(&mut self, has_disruption_slot: bool, failures: Vec<Failure>) -> Recalled {
        self.flusher.begin_observation();
        Recalled {
            has_disruption_slot,
            failures,
            defragmentation: self.defragmenter.latest(),
            locked_at: self.lock.taken_at(),
        }
    }

    /// These entries change nothing, so they need no live read first.
    pub fn commit_no_ops(&mut self, plan: &Plan, probes: &Probes) {
        if let Some(request) = &plan.flush
            && let Some(connection) = probes.connection(&request.via)
        {
            self.flusher.start(request, connection.clone());
        }
        if let Some(voter) = plan
            .no_op
            .as_ref()
            .and_then(|it| probes.connection(it))
            .cloned()
        {
            tokio::spawn(async move {
                if let Err(error) = voter.propose_no_op().await {
                    tracing::debug!(%error, "cannot commit a no-op entry");
                }
            });
        }
    }
}
