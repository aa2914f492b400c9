//! Many segments in one file, byte for byte as they were stored, so that merging them needs no
//! key. docs/change-log-format.md has the layout.

use std::fmt;
use std::ops::Range;

use crate::SegmentName;
use crate::segment::number;

const MAGIC: &[u8; 8] = b"ETCDCBUN";
const VERSION: u32 = 1;
const START_BYTES: usize = 16;
const ENTRY_BYTES: usize = 32;
const MAX_SEGMENTS: usize = 10_000;
const FULL_BYTES: u64 = 2 << 30;
pub const MAX_BUNDLE_HEAD_BYTES: usize = START_BYTES + MAX_SEGMENTS * ENTRY_BYTES;

/// Names sort by their last revision, so a listing can begin at the first that reaches one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BundleName {
    /// What one segment would be called that held the same.
    pub span: SegmentName,
    /// Of its head. Two logs that merge different segments thus never write the same file.
    checksum: u32,
}

impl BundleName {
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.strip_suffix(".bundle")?.splitn(4, '-');
        let span = SegmentName {
            last: number(parts.next(), 20)?,
            time: number(parts.next(), 13)?,
            first: number(parts.next(), 20)?,
        };
        let checksum = number(parts.next(), 10)?;
        span.is_sound().then_some(Self { span, checksum })
    }

    /// Text that sorts right before the names of the bundles that reach `revision`.
    pub fn before_all_that_reach(revision: i64) -> String {
        format!("{:020}", revision.max(0))
    }
}

impl fmt::Display for BundleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SegmentName { first, last, time } = self.span;
        write!(
            f,
            "{last:020}-{time:013}-{first:020}-{:010}.bundle",
            self.checksum
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadBundle {
    #[error(
        "it has format version {0}, and this operator reads only version {VERSION}; \
         use the operator that wrote it, or a later one"
    )]
    UnknownVersion(u32),
    #[error("it is damaged: its list of segments does not match its name")]
    Damaged,
}

/// An unbroken run of segments, in the order of their names, each with its stored size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundle {
    segments: Vec<(SegmentName, u64)>,
    span: SegmentName,
    bytes: u64,
}

impl Bundle {
    pub fn starting_with(name: SegmentName, size: u64) -> Self {
        Self {
            segments: vec![(name, size)],
            span: name,
            bytes: size,
        }
    }

    /// False if it is full, or if the segment lies beyond a gap or in another period of `milliseconds`.
    /// Periods go by the clock, so the same bundles come out wherever the log begins.
    pub fn take(&mut self, name: SegmentName, size: u64, milliseconds: u64) -> bool {
        let is_taken = self.segments.len() < MAX_SEGMENTS
            && self.bytes < FULL_BYTES
            && name.time.checked_div(milliseconds)
                == self.segments[0].0.time.checked_div(milliseconds)
            && self.span.extend(name);
        if is_taken {
            self.segments.push((name, size));
            self.bytes = self.bytes.saturating_add(size);
        }
        is_taken
    }

    pub fn name(&self) -> BundleName {
        BundleName {
            span: self.span,
            checksum: crc32c::crc32c(&self.head()),
        }
    }

    /// What the file holds before its segments.
    pub fn head(&self) -> Vec<u8> {
        let count = self.segments.len() as u32;
        let mut head = [&MAGIC[..], &VERSION.to_be_bytes(), &count.to_be_bytes()].concat();
        for (name, size) in &self.segments {
            let fields = [name.first as u64, name.last as u64, name.time, *size];
            head.extend(fields.into_iter().flat_map(u64::to_be_bytes));
        }
        head
    }

    /// Each segment, with its place in the file.
    pub fn parts(&self) -> impl Iterator<Item = (SegmentName, Range<u64>)> {
        let mut end = (START_BYTES + self.segments.len() * ENTRY_BYTES) as u64;
        self.segments.iter().map(move |(name, size)| {
            let start = end;
            end = end.saturating_add(*size);
            (*name, start..end)
        })
    }

    /// Reads the start of the file that is stored as `name`.
    pub fn parse(start: &[u8], name: BundleName) -> Result<Self, BadBundle> {
        let word = |at: usize| Some(u32::from_be_bytes(*start.get(at..)?.first_chunk()?));
        match word(MAGIC.len()).filter(|_| start.starts_with(MAGIC)) {
            Some(VERSION) => {}
            Some(other) => return Err(BadBundle::UnknownVersion(other)),
            None => return Err(BadBundle::Damaged),
        }
        let read = || {
            let entries = start.get(START_BYTES..)?.as_chunks::<ENTRY_BYTES>().0;
            let mut entries = entries.get(..word(12)? as usize)?.iter().map(|entry| {
                let field = |index: usize| u64::from_be_bytes(entry.as_chunks().0[index]);
                let name = SegmentName {
                    first: field(0) as i64,
                    last: field(1) as i64,
                    time: field(2),
                };
                name.is_sound().then_some((name, field(3)))
            });
            let (first, size) = entries.next()??;
            let mut bundle = Self::starting_with(first, size);
            let is_whole =
                entries.all(|it| it.is_some_and(|(name, size)| bundle.take(name, size, u64::MAX)));
            is_whole.then_some(bundle)
        };
        read()
            .filter(|it| it.name() == name)
            .ok_or(BadBundle::Damaged)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::Timeline;

    /// With heartbeats, overlaps and gaps.
    fn log(rng: &mut Rng, count: u64) -> Vec<SegmentName> {
        let mut last = 10_i64;
        let mut all = Vec::from_iter((0..count).map(|second| {
            let first = last + rng.choice([1_i64, 1, 1, 1, 1, 1, 0, 3]).unwrap();
            last = first - 1 + rng.i64(0..4);
            let time = second * 1_000;
            SegmentName { first, last, time }
        }));
        all.sort();
        all
    }

    fn bundles(log: &[SegmentName], milliseconds: u64) -> Vec<Bundle> {
        let mut all: Vec<Bundle> = Vec::new();
        for name in log {
            if !all
                .last_mut()
                .is_some_and(|it| it.take(*name, 70, milliseconds))
            {
                all.push(Bundle::starting_with(*name, 70));
            }
        }
        all
    }

    #[test]
    fn bundles_reach_exactly_what_their_segments_do() {
        for seed in 0..500 {
            let log = log(&mut Rng::with_seed(seed), 30);
            let (mut spans, mut unpacked) = (Vec::new(), Vec::new());
            for bundle in bundles(&log, 5_000) {
                let name = BundleName::parse(&bundle.name().to_string()).unwrap();
                let read = Bundle::parse(&[bundle.head(), vec![7; 99]].concat(), name).unwrap();
                assert_eq!(
                    read.parts().next().unwrap().1.start,
                    bundle.head().len() as u64
                );
                unpacked.extend(read.parts().map(|it| it.0));
                spans.push(name.span);
            }
            assert_eq!(unpacked, log);
            let [merged, loose] = [spans, log].map(|it| Timeline::new(Vec::new(), it));
            assert!(
                (0..200).all(|it| merged.reach(it) == loose.reach(it)),
                "seed {seed}"
            );
        }
    }

    #[test]
    fn a_day_of_seconds_makes_144() {
        let segment = |n: i64| SegmentName {
            first: n + 1,
            last: n + 1,
            time: n as u64 * 1_000,
        };
        assert_eq!(
            bundles(&Vec::from_iter((0..86_400).map(segment)), 600_000).len(),
            144
        );
    }

    #[test]
    fn any_damage_to_the_head_is_found() {
        let bundle = bundles(&log(&mut Rng::with_seed(1), 9), 99_000).remove(0);
        let (head, name) = (bundle.head(), bundle.name());
        for at in 0..head.len() {
            assert!(Bundle::parse(&head[..at], name).is_err());
            for bit in 0..8 {
                let mut damaged = head.clone();
                damaged[at] ^= 1 << bit;
                assert!(Bundle::parse(&damaged, name).is_err(), "{at}");
            }
        }
    }
}
