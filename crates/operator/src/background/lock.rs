//! Remembers when this process took the lock among the operators. etcd does not say whose it is.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

#[derive(Default)]
pub struct Lock(Mutex<Option<Instant>>);

impl Lock {
    pub fn taken_at(&self) -> Option<Instant> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set(&self, taken_at: Option<Instant>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = taken_at;
    }
}
