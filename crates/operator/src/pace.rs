//! How long a worker waits between passes.

use std::time::Duration;

use plan::Next;

use crate::workers::Bell;

/// No real change takes this many passes without one that finds nothing to do.
const RUNAWAY_PASSES: u32 = 50;

#[derive(Clone, Copy, Debug)]
pub enum Pass {
    Idle(Next),
    Acted,
    Failed,
}

#[derive(Default)]
pub struct Pace {
    busy_passes: u32,
    has_waited: bool,
}

impl Pace {
    /// Returns whether there should be another pass.
    pub async fn wait(&mut self, pass: Pass, bell: &mut Bell) -> bool {
        self.busy_passes = match pass {
            Pass::Idle(Next::ObserveLive) => self.busy_passes,
            Pass::Idle(_) => 0,
            _ => self.busy_passes.saturating_add(1),
        };
        let is_runaway = self.busy_passes > RUNAWAY_PASSES;
        if is_runaway {
            // Something undoes or refuses our writes. Our own writes ring the bell, so ignore it.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let delay = match pass {
            Pass::Idle(Next::OnChange) => return false,
            // Or all clusters would be observed in the same instant, from the start on.
            Pass::Idle(Next::After(delay)) if !self.has_waited => delay.mul_f64(fastrand::f64()),
            Pass::Idle(Next::After(delay)) => delay,
            Pass::Idle(Next::ObserveLive) | Pass::Acted => Duration::ZERO,
            Pass::Failed if is_runaway => Duration::from_secs(9),
            Pass::Failed => Duration::from_millis(300),
        };
        self.has_waited |= tokio::time::timeout(delay, bell.changed()).await.is_err();
        bell.mark_unchanged();
        bell.has_changed().is_ok()
    }
}
