//! Ends work early on a signal or at the overall deadline, and leaves the caller to clean up.

use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep_until};
use transport::{Error, Result};

pub const TOLD_TO_STOP: &str = "told to stop";

pub struct Stop {
    task: &'static str,
    minutes: u64,
    deadline: Instant,
    terminate: Signal,
    interrupt: Signal,
}

impl Stop {
    pub fn after_minutes(task: &'static str, minutes: u64) -> Result<Self> {
        let listen = |kind| {
            signal(kind).map_err(|e| Error::Retryable(format!("cannot listen for signals: {e}")))
        };
        Ok(Self {
            task,
            minutes,
            deadline: Instant::now() + Duration::from_secs(minutes * 60),
            terminate: listen(SignalKind::terminate())?,
            interrupt: listen(SignalKind::interrupt())?,
        })
    }

    /// Moves the deadline, which still counts from the start.
    pub fn extend_to(&mut self, minutes: u64) {
        self.deadline += Duration::from_secs(minutes.saturating_sub(self.minutes) * 60);
        self.minutes = self.minutes.max(minutes);
    }

    pub async fn guard<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Self { task, minutes, .. } = *self;
        let stopped = || format!("the {task} was {TOLD_TO_STOP} before it had finished");
        let message = tokio::select! {
            result = work => return result,
            _ = self.terminate.recv() => stopped(),
            _ = self.interrupt.recv() => stopped(),
            () = sleep_until(self.deadline) => format!(
                "the {task} did not finish within {minutes} minutes; \
                 check the speed of the network, the store and the disk"
            ),
        };
        Err(Error::Retryable(message))
    }
}
