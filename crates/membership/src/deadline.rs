//! Deadlines that a member misses only by its own slowness.

use std::time::Duration;

/// Several times the turns on a processor that a call needs, with its TLS handshake.
const TICKS: u32 = 30;

/// None if `call` has not ended within `deadline`.
///
/// On a busy node this process can wait seconds for a processor, with the answer lying unread.
/// So the deadline is counted in ticks, and a tick that comes late counts as one.
pub async fn in_time<T>(deadline: Duration, call: impl Future<Output = T>) -> Option<T> {
    let expiry = async {
        for _ in 0..TICKS {
            tokio::time::sleep(deadline / TICKS).await;
        }
    };
    tokio::select! {
        biased;
        answer = call => Some(answer),
        () = expiry => None,
    }
}
