//! Which snapshots and segments of a history may go.

use std::time::Duration;

use jiff::Timestamp;

use crate::{ClusterId, Manifest, SegmentName};

const MOST_BRIDGES: usize = 24;

/// With neither limit, everything stays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    pub count: Option<usize>,
    pub max_age: Option<Duration>,
}

impl Retention {
    /// The snapshots that go now that `fresh` is stored and verified, oldest first.
    pub fn expired<'a>(
        &self,
        all: &'a [Manifest],
        fresh: &Manifest,
        has_log: bool,
    ) -> Vec<&'a Manifest> {
        let is_old = |it: &Manifest| {
            let age = Duration::try_from(fresh.ended.duration_since(it.ended));
            age.is_ok_and(|age| self.max_age.is_some_and(|limit| age > limit))
        };
        let mut newest_first: Vec<_> = scheduled(all, fresh.cluster_id).collect();
        newest_first.sort_by(|a, b| b.order().cmp(&a.order()));
        // They do not count, or a run of them would push the schedule's own out.
        let extras = Vec::from_iter(newest_first.extract_if(.., |it| it.extra));
        let bridges = Vec::from_iter(newest_first.extract_if(.., |it| it.bridge));
        // The log reaches the start of the window only from a snapshot before it.
        let base = newest_first.iter().position(|it| has_log && is_old(it));

        let mut expired = Vec::new();
        for (rank, it) in newest_first.iter().copied().enumerate().skip(1).rev() {
            let is_surplus = self.count.is_some_and(|count| rank >= count);
            if it.file != fresh.file && (is_surplus || (is_old(it) && base != Some(rank))) {
                expired.push(it);
            }
        }
        let oldest = newest_first.iter().rfind(|it| !expired.contains(it));
        let is_spent = |(rank, it): &(usize, &Manifest)| {
            *self != Self::default()
                && (*rank >= MOST_BRIDGES
                    || oldest.is_some_and(|oldest| it.order() < oldest.order()))
        };
        // Every extra one in the window stays, or replays there would grow long again.
        let extras = extras
            .into_iter()
            .filter(|it| it.file != fresh.file)
            .map(|it| (0, it));
        let uncounted = bridges.into_iter().enumerate().chain(extras);
        let spent = Vec::from_iter(uncounted.filter(is_spent));
        expired.extend(spent.into_iter().map(|(_, it)| it));
        expired.sort_by(|a, b| a.order().cmp(&b.order()));
        expired
    }
}

fn scheduled(all: &[Manifest], cluster: ClusterId) -> impl Iterator<Item = &Manifest> {
    all.iter()
        .filter(move |it| it.scheduled && it.cluster_id == cluster)
}

/// Where the change log has to begin: at the oldest scheduled snapshot that is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogFloor {
    revision: i64,
    time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentFate {
    /// It may go, unless it is the last of the log.
    Expired,
    /// It stays, and so does every segment whose name sorts after it.
    Needed,
    NotASegment,
}

impl LogFloor {
    pub fn of(kept: &[Manifest], cluster: ClusterId) -> Option<Self> {
        let oldest = scheduled(kept, cluster).min_by_key(|it| it.order())?;
        Some(Self {
            revision: oldest.min_revision,
            time: oldest.began,
        })
    }

    /// Whether a bundle that spans this holds only what is expired.
    pub fn is_past(&self, span: SegmentName) -> bool {
        let is_earlier = i128::from(span.time) < self.time.as_millisecond().into();
        span.last < self.revision || (span.last == self.revision && is_earlier)
    }

    pub fn fate(&self, file: &str) -> SegmentFate {
        let Some(SegmentName { first, last, time }) = SegmentName::parse(file) else {
            return SegmentFate::NotASegment;
        };
        // A heartbeat right at the floor says that nothing had changed by its time.
        let vouches =
            first > self.revision && i128::from(time) >= self.time.as_millisecond().into();
        if last > self.revision || vouches {
            SegmentFate::Needed
        } else {
            SegmentFate::Expired
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::manifest::tests::any;

    const OURS: ClusterId = ClusterId(1);

    fn at(rng: &mut Rng, second: i64, min_revision: i64) -> Manifest {
        let time = Timestamp::from_second(second).unwrap();
        Manifest {
            cluster_id: OURS,
            scheduled: true,
            bridge: false,
            min_revision,
            began: time,
            ended: time,
            ..any(rng)
        }
    }

    #[test]
    fn the_log_s_own_snapshots_push_none_of_the_schedule_s_out() {
        let rng = &mut Rng::with_seed(1);
        let mut all = Vec::from_iter((0..40).map(|n| at(rng, n, n)));
        for (index, it) in all.iter_mut().enumerate() {
            it.bridge = ![0, 5, 39].contains(&index);
        }
        let gone = |count| {
            let expired = Retention {
                count,
                max_age: None,
            }
            .expired(&all, &all[39], true);
            Vec::from_iter(expired.iter().map(|it| it.min_revision))
        };
        assert_eq!(gone(None), [0; 0]);
        assert_eq!(gone(Some(2)), Vec::from_iter((0..15).filter(|n| *n != 5)));
        assert_eq!(gone(Some(1)), Vec::from_iter(0..39));
    }

    #[test]
    fn extra_snapshots_push_nothing_out_and_stay_with_their_window() {
        let rng = &mut Rng::with_seed(1);
        let mut all = Vec::from_iter((0..60).map(|n| at(rng, n, n)));
        for (index, it) in all.iter_mut().enumerate() {
            (it.extra, it.bridge) = (![0, 5, 6, 50].contains(&index), index == 6);
        }
        let retention = Retention {
            count: Some(2),
            max_age: None,
        };
        assert_eq!(
            retention.expired(&all, &all[59], true),
            Vec::from_iter(&all[..5])
        );
    }

    #[test]
    fn exactly_what_is_beyond_a_limit_goes() {
        for seed in 0..3_000 {
            let rng = &mut Rng::with_seed(seed);
            let (mut all, mut now, mut revision) = (Vec::new(), 0, 1);
            for _ in 0..rng.usize(..12) {
                let mut manifest = at(rng, now, revision);
                manifest.scheduled = rng.u8(..4) > 0;
                manifest.cluster_id = ClusterId(rng.choice([1, 1, 1, 2]).unwrap());
                all.push(manifest);
                now += rng.i64(1..10);
                revision += rng.i64(0..2);
            }
            let fresh = at(rng, now, revision);
            all.push(fresh.clone());
            let (count, age) = (rng.usize(..8), rng.i64(0..40));
            let retention = Retention {
                count: rng.bool().then_some(count),
                max_age: rng.bool().then_some(Duration::from_secs(age as u64)),
            };
            let has_log = rng.bool();

            let ours: Vec<_> = scheduled(&all, OURS).cloned().collect();
            let is_old = |it: &Manifest| now - it.ended.as_second() > age;
            let mut expected = Vec::new();
            for (index, pair) in ours.windows(2).enumerate() {
                // With a log, an old snapshot is needed until the next is old too.
                let too_old = is_old(&pair[usize::from(has_log)]);
                if (retention.count.is_some() && ours.len() - index > count)
                    || (retention.max_age.is_some() && too_old)
                {
                    expected.push(&pair[0]);
                }
            }
            rng.shuffle(&mut all);
            let expired = retention.expired(&all, &fresh, has_log);
            assert_eq!(expired, expected, "seed {seed}");
        }
    }

    #[test]
    fn a_wrong_clock_costs_neither_the_newest_nor_the_fresh_one() {
        let rng = &mut Rng::with_seed(1);
        let all = [at(rng, 9_000, 1), at(rng, 0, 2), at(rng, 1, 3)];
        let retention = Retention {
            count: Some(1),
            max_age: Some(Duration::ZERO),
        };
        assert_eq!(retention.expired(&all, &all[0], false), [&all[1]]);
    }

    #[test]
    fn the_log_is_kept_from_the_oldest_scheduled_snapshot() {
        use SegmentFate::*;
        let rng = &mut Rng::with_seed(1);
        let mut kept = [at(rng, 1, 5), at(rng, 2, 10), at(rng, 3, 20)];
        kept[0].scheduled = false;
        assert_eq!(LogFloor::of(&kept[..1], OURS), None);
        let floor = LogFloor::of(&kept, OURS).unwrap();
        for (first, last, millisecond, fate) in [
            (1, 9, 9_000, Expired),
            (10, 9, 9_000, Expired),
            (10, 10, 9_000, Expired),
            (10, 11, 0, Needed),
            (11, 10, 1_999, Expired),
            (11, 10, 2_000, Needed),
            (11, 11, 0, Needed),
        ] {
            let file = format!("{first:020}-{last:020}-{millisecond:013}.seg");
            assert_eq!(floor.fate(&file), fate, "{file}");
            assert_eq!(floor.fate(&file[1..]), NotASegment);
            assert_eq!(floor.fate(&file.replace('.', "-1.")), NotASegment);
        }
    }
}
