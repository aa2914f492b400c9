//! Runs a defragmentation in the background, since it can take minutes.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use membership::Connection;
use plan::Defragmentation;

type Outcome = Arc<OnceLock<Result<(), String>>>;

#[derive(Default)]
pub struct Defragmenter(Mutex<Option<(String, i64, Outcome)>>);

impl Defragmenter {
    pub fn start(&self, member: &str, since: i64, connection: Connection) {
        let outcome = Outcome::default();
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((member.into(), since, outcome.clone()));
        tokio::spawn(async move {
            outcome.set(
                connection
                    .defragment()
                    .await
                    .map_err(|error| error.to_string()),
            )
        });
    }

    pub fn latest(&self) -> Option<Defragmentation> {
        let (member, since, outcome) = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()?;
        Some(Defragmentation {
            member,
            since,
            result: outcome.get().cloned(),
        })
    }
}
