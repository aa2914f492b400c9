use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::{Change, Segment};

fn name(first: i64, last: i64, time: u64) -> SegmentName {
    SegmentName { first, last, time }
}

fn base(lower: i64, upper: i64, ended: u64) -> Base {
    Base {
        lower,
        upper,
        ended,
    }
}

/// Against a model that knows each snapshot's exact revision and tries every one.
#[test]
fn a_revision_is_reached_exactly_when_some_snapshot_and_the_log_lead_to_it() {
    let (mut reached, mut refused) = (0, 0);
    for seed in 0..2_000 {
        let rng = &mut Rng::with_seed(seed);
        let exact: Vec<i64> = (0..rng.usize(..4)).map(|_| rng.i64(3..40)).collect();
        let bounds = |it: &i64| base(it - rng.i64(0..3), it + rng.i64(0..3), 1);
        let bases = exact.iter().map(bounds).collect();
        let segment = |_| {
            let first = rng.i64(2..40);
            name(first, first - 1 + rng.i64(0..8), 1)
        };
        let segments: Vec<_> = (0..seed % 20).map(segment).collect();
        let is_logged = |at| segments.iter().any(|it| (it.first..=it.last).contains(&at));
        let leads_to = |to| (exact.iter()).any(|it| *it <= to && (it + 1..=to).all(is_logged));

        let mut timeline = Timeline::new(bases, segments.clone());
        assert!(exact.iter().all(|it| *it <= timeline.reached()));
        for window in timeline.windows().iter().filter(|it| it.is_exact) {
            assert!((window.from.revision..=window.to.revision).all(leads_to));
        }
        let target = rng.i64(1..50);
        let chain = std::iter::from_fn(|| {
            let index = timeline.base_for(target)?;
            timeline.pin(index, exact[index]);
            Some(
                timeline
                    .chain(exact[index], target)
                    .map(|it| (exact[index], it)),
            )
        });
        let Some((mut position, chain)) = chain.flatten().next() else {
            assert!(!leads_to(target), "seed {seed}");
            refused += 1;
            continue;
        };
        for segment in chain {
            assert!(segment.first <= position + 1 && position < segment.last.min(target));
            position = segment.last;
        }
        assert!(position >= target && leads_to(target), "seed {seed}");
        reached += 1;
    }
    assert!(reached > 200 && refused > 200);
}

#[test]
fn a_discarded_segment_ends_the_window_but_still_counts_as_reached() {
    let segments = vec![name(6, 9, 20), name(10, 12, 30), name(13, 12, 40)];
    let mut timeline = Timeline::new(vec![base(5, 7, 10), base(8, 8, 15)], segments);
    let ends = |timeline: &Timeline| -> Vec<_> {
        let ends = |it: Window| (it.from.revision, it.to.revision, it.to.time);
        timeline.windows().into_iter().map(ends).collect()
    };
    assert_eq!(ends(&timeline), [(7, 12, 40)]);
    timeline.discard(name(10, 12, 30));
    assert_eq!(ends(&timeline), [(7, 9, 20)]);
    assert_eq!(
        (timeline.log_end(), timeline.chain(8, 12)),
        (Some(12), None)
    );
    let ended_by = [9, 14, 15].map(|time| timeline.last_ended_by(time));
    assert_eq!(ended_by, [None, Some(0), Some(1)]);
}

const START: u64 = 10_000;
const END: u64 = 70_000;
const TICK: u64 = 250;

/// What a log stores that looks at the cluster on each tick outside `down`. Revision `n + 2` is
/// written at `writes[n]`.
fn follow(writes: &[u64], down: std::ops::Range<u64>, phase: u64) -> Vec<Segment<'static>> {
    let (mut segments, mut changes, mut last, mut complete) = (Vec::new(), Vec::new(), 1, 0);
    for now in (START..=END).step_by(TICK as usize) {
        if down.contains(&now) {
            continue;
        }
        while writes.get(last as usize - 1).is_some_and(|at| *at <= now) {
            last += 1;
            changes.push(Change {
                revision: last,
                after: complete,
                seen: now,
                events: Vec::new(),
            });
        }
        complete = now;
        let is_due = !changes.is_empty() && (now / TICK) % 4 == phase;
        if is_due || [START, END].contains(&now) {
            segments.push(Segment {
                name: name(last + 1 - changes.len() as i64, last, now),
                complete,
                changes: std::mem::take(&mut changes),
            });
        }
    }
    segments
}

fn answer(segments: &[Segment], time: u64) -> Answer {
    let by_name: BTreeMap<_, _> = segments.iter().map(|it| (it.name, it)).collect();
    let mut search = Timeline::new(Vec::new(), by_name.keys().copied().collect()).search(time);
    while let Some(name) = search.wanted() {
        search.read(by_name[&name]);
    }
    search.answer()
}

#[test]
fn a_time_never_gives_a_later_write_nor_silently_misses_an_old_one() {
    let mut unknown = 0;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut writes: Vec<_> = (0..seed % 60).map(|_| rng.u64(START + 1..END)).collect();
        writes.sort_unstable();
        let at = |time| 1 + writes.iter().filter(|it| **it <= time).count() as i64;
        let outage = rng.u64(START + 1..40_000);
        let down = outage..outage + rng.u64(..20_000);
        let mut segments = follow(&writes, down.clone(), 0);
        if seed % 3 == 1 {
            segments.extend(follow(&writes, down.clone(), 2));
        }
        let is_whole = seed % 3 != 2;
        if !is_whole {
            segments.remove(rng.usize(..segments.len()));
        }
        for time in (0..30).map(|_| rng.u64(START - 2_000..END + 2_000)) {
            let is_watched = is_whole
                && (START..=END).contains(&time)
                && !(down.start..down.end + TICK).contains(&time);
            match answer(&segments, time) {
                Answer::Revision(revision) => {
                    let allowed = at(time - TIME_TOLERANCE_MS)..=at(time);
                    assert!(allowed.contains(&revision), "seed {seed} at {time}");
                    assert!((START..=END).contains(&time));
                }
                Answer::TooEarly => assert!(time < START || !is_whole),
                Answer::Unknown { before, after } => {
                    assert!(!is_watched, "seed {seed} at {time}");
                    assert!((at(before.time)..=at(time)).contains(&before.revision));
                    assert!(after.is_some() || time > END || !is_whole);
                    if let Some(after) = after {
                        assert!((at(time)..=at(after.time)).contains(&after.revision));
                        unknown += 1;
                    }
                }
            }
        }
    }
    assert!(unknown > 200);
}

#[test]
fn an_outage_without_writes_costs_nothing() {
    let segments = follow(&[11_000, 60_000], 20_000..50_000, 0);
    assert_eq!(answer(&segments, 40_000), Answer::Revision(2));
}
