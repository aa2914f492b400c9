//! How an upload is cut up.

/// The smallest part that S3 takes, but for the last.
const MIN_PART_BYTES: u64 = 5 << 20;
const MAX_PARTS: u64 = 10_000;
/// For all parts in memory, the one being filled included.
const MEMORY_BYTES: u64 = 20 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Parts {
    /// Of every part but the last. Some stores refuse uneven parts.
    pub size: usize,
    pub in_memory: usize,
}

impl Parts {
    pub fn for_total(total: u64) -> Self {
        let size = total.div_ceil(MAX_PARTS).max(MIN_PART_BYTES);
        Self {
            size: size as usize,
            in_memory: (MEMORY_BYTES / size).max(1) as usize,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_suffice_and_fit_in_memory() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let total = rng.u64(..=MEMORY_BYTES * MAX_PARTS) >> rng.u32(..24);
            let parts = Parts::for_total(total);
            let size = parts.size as u64;
            assert!(size >= MIN_PART_BYTES && total.div_ceil(size) <= MAX_PARTS);
            assert!((1..=MEMORY_BYTES / size).contains(&(parts.in_memory as u64)));
        }
    }
}
