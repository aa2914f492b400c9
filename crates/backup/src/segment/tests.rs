use fastrand::Rng;

use super::*;

const CLUSTER: u64 = 0xabc;
const TEXT: &[u8] = b"\0\xffany bytes may be a key or a value";

fn random(rng: &mut Rng) -> (Segment<'static>, Vec<u8>) {
    let text = |rng: &mut Rng| &TEXT[..rng.usize(..TEXT.len())];
    let mut writer = SegmentWriter::after(rng.i64(1..1 << 50));
    let mut changes = Vec::new();
    for _ in 0..rng.usize(..5) {
        let event = |_| match rng.bool() {
            true => Event::Delete { key: text(rng) },
            false => Event::Put {
                key: text(rng),
                value: text(rng),
                lease: rng.i64(..),
                ttl: rng.i64(0..99),
            },
        };
        let events: Vec<_> = (0..1 + changes.len()).map(event).collect();
        let (mut change, after, seen) = (ChangeWriter::default(), rng.u64(..999), rng.u64(..999));
        events.iter().for_each(|it| change.push(*it).unwrap());
        writer.push(change, after, seen);
        changes.push(Change {
            revision: writer.last(),
            after,
            seen,
            events,
        });
    }
    let complete = rng.u64(..);
    let (name, bytes) = writer.finish(CLUSTER, complete, rng.u64(..999));
    let segment = Segment {
        name,
        complete,
        changes,
    };
    (segment, bytes)
}

fn reseal(bytes: &mut Vec<u8>) {
    bytes.truncate(bytes.len().saturating_sub(CHECKSUM_BYTES));
    bytes.extend(crc32c::crc32c(bytes).to_be_bytes());
}

#[test]
fn what_is_written_is_read_and_no_damaged_copy_is() {
    for seed in 0..1_000 {
        let rng = &mut Rng::with_seed(seed);
        let (segment, mut bytes) = random(rng);
        let name = segment.name;
        assert_eq!(SegmentName::parse(&name.to_string()), Some(name));
        assert!(segment.changes.iter().all(|it| it.seen <= name.time));
        assert_eq!(Segment::parse(&bytes, name, CLUSTER), Ok(segment));

        let at = rng.usize(..bytes.len());
        assert!(Segment::parse(&bytes[..at], name, CLUSTER).is_err());
        bytes[at] ^= 1 << rng.u32(..8);
        assert!(Segment::parse(&bytes, name, CLUSTER).is_err(), "{seed}");
    }
}

#[test]
fn damage_behind_a_right_checksum_causes_no_panic() {
    let mut malformed = 0;
    for seed in 0..5_000 {
        let rng = &mut Rng::with_seed(seed);
        let (Segment { name, .. }, mut bytes) = random(rng);
        let at = rng.usize(..bytes.len());
        match rng.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, rng.u8(..)),
            _ => bytes[at] = [0, 255, rng.u8(..)][rng.usize(..3)],
        }
        reseal(&mut bytes);
        match Segment::parse(&bytes, name, CLUSTER) {
            Ok(read) => assert_eq!(read.changes.len() as i64, name.last + 1 - name.first),
            Err(BadSegment::Malformed(_)) => malformed += 1,
            Err(_) => {}
        }
    }
    assert!(malformed > 500, "the damage rarely reached the body");
}

#[test]
fn a_refusal_says_what_is_wrong() {
    let (Segment { name, .. }, intact) = random(&mut Rng::with_seed(1));
    let refusal = |bytes: &[u8]| Segment::parse(bytes, name, CLUSTER).unwrap_err();
    let mut later = intact.clone();
    later[11] = 2;
    assert_eq!(refusal(&later), BadSegment::UnknownVersion(2));
    let mut long = intact.clone();
    long.resize(MAX_SEGMENT_BYTES + 1, 0);
    assert_eq!(refusal(&long), BadSegment::TooLarge);
    assert_eq!(refusal(b"text"), BadSegment::NotASegment);
    let elsewhere = Segment::parse(&intact, name, 7);
    assert_eq!(elsewhere, Err(BadSegment::OtherCluster(CLUSTER)));
    let renamed = Segment::parse(
        &intact,
        SegmentName {
            time: 1_000,
            ..name
        },
        CLUSTER,
    );
    assert_eq!(renamed, Err(BadSegment::Renamed(name)));
}

#[test]
fn the_largest_segment_that_can_be_written_can_be_read() {
    let delete = |size: usize| {
        let (mut change, key) = (ChangeWriter::default(), vec![1; size - 5]);
        change.push(Event::Delete { key: &key }).map(|()| change)
    };
    assert!(delete(MAX_CHANGE_BYTES + 1).is_err());
    let mut writer = SegmentWriter::after(1);
    let nearly_full = FULL_BYTES - 1 - HEADER_BYTES - CHANGE_HEADER_BYTES;
    writer.push(delete(nearly_full).unwrap(), 0, 0);
    assert!(!writer.is_full());
    writer.push(delete(MAX_CHANGE_BYTES).unwrap(), 0, 0);
    assert!(writer.is_full());
    let (name, bytes) = writer.finish(CLUSTER, 0, 0);
    assert_eq!(
        Segment::parse(&bytes, name, CLUSTER).unwrap().changes.len(),
        2
    );

    let mut many = ChangeWriter::default();
    let taken = std::iter::repeat_with(|| many.push(Event::Delete { key: b"k" }));
    assert_eq!(taken.take_while(Result::is_ok).count(), MAX_CHANGE_EVENTS);
}

#[test]
fn only_exact_names_count() {
    let name = |first: u64, last: u64| format!("{first:020}-{last:020}-1800000000000.seg");
    assert!(SegmentName::parse(&name(8, 7)).is_some());
    for text in [
        name(9, 7),
        name(0, 7),
        name(1, u64::MAX),
        name(1, i64::MAX as u64),
        name(7, 7).replace(".seg", ".tmp"),
        name(7, 7).replacen('0', "+", 1),
        "7-7-1800000000000.seg".into(),
    ] {
        assert_eq!(SegmentName::parse(&text), None, "{text}");
    }
    let longest = name(20_001, 20_000 + MAX_CHANGES as u64);
    assert!(SegmentName::before_all_that_reach(20_000 + MAX_CHANGES as i64) < longest);
}
