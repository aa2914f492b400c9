//! What an unrelated program waits for meanwhile, which tells the machine's stalls from etcd's.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use e2e::lab;

const PAUSE: Duration = Duration::from_millis(10);

pub struct Probe(Arc<AtomicU64>);

impl Probe {
    /// Writes a page beside the members' volumes, and syncs it.
    pub fn of_disk() -> Self {
        let file = File::create(lab::folder().join("volumes/probe")).unwrap();
        Self::repeating(move || {
            file.write_all_at(&[1; 4096], 0).unwrap();
            file.sync_data().unwrap();
        })
    }

    /// Only sleeps, so it waits for nothing but a core.
    pub fn of_processor() -> Self {
        Self::repeating(|| ())
    }

    fn repeating(work: impl Fn() + Send + 'static) -> Self {
        let longest = Arc::<AtomicU64>::default();
        let shared = Arc::downgrade(&longest);
        std::thread::spawn(move || {
            while let Some(longest) = shared.upgrade() {
                let began = Instant::now();
                std::thread::sleep(PAUSE);
                work();
                let waited = began.elapsed().saturating_sub(PAUSE);
                longest.fetch_max(waited.as_micros() as u64, Ordering::Relaxed);
            }
        });
        Self(longest)
    }

    /// In milliseconds, since the last time that this was asked.
    pub fn longest_wait(&self) -> f64 {
        self.0.swap(0, Ordering::Relaxed) as f64 / 1000.0
    }
}
