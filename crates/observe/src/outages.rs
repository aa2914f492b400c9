//! Tells when a watch has failed for so long that the cache no longer follows the API server.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A restart of the API server is over by then.
const LASTING: Duration = Duration::from_secs(15);
/// A watch that works again says nothing, and one that does not fails again within this time.
const LONGEST_BACKOFF: Duration = Duration::from_secs(70);

/// The first and the last of a run of errors, by kind and by the namespace that is watched.
type Runs = HashMap<(String, Option<String>), (Instant, Instant)>;

#[derive(Default)]
pub struct Outages(Mutex<Runs>);

impl Outages {
    fn lock(&self) -> MutexGuard<'_, Runs> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_error(&self, kind: &str, namespace: Option<&str>, now: Instant) {
        let mut runs = self.lock();
        runs.retain(|_, (_, last)| now - *last < LONGEST_BACKOFF);
        let run = runs.entry((kind.into(), namespace.map(Into::into)));
        run.or_insert((now, now)).1 = now;
    }

    pub fn affect(&self, namespace: &str, now: Instant) -> bool {
        self.lock().iter().any(|((_, watched), (first, last))| {
            watched.as_deref().is_none_or(|it| it == namespace)
                && *last - *first >= LASTING
                && now - *last < LONGEST_BACKOFF
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_that_go_on_count_and_only_where_they_are() {
        let (outages, start) = (Outages::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        outages.note_error("Pod", Some("a"), at(0));
        outages.note_error("Secret", Some("a"), at(20));
        assert!(!outages.affect("a", at(20)));
        outages.note_error("Pod", Some("a"), at(30));
        assert!(outages.affect("a", at(31)) && !outages.affect("b", at(31)));
        assert!(!outages.affect("a", at(101)));
        outages.note_error("Pod", Some("a"), at(200));
        assert!(!outages.affect("a", at(200)));
    }
}
