//! Which revisions can be sent without waiting for each other.
//!
//! etcd does not promise to keep the order of concurrent calls. So each transaction of a batch
//! takes effect only if the one before it has, and one that comes too early is sent again.

use backup::{Change, Event};
use etcd_client::{Compare, CompareOp};

/// etcd reorders longer ones more often.
const MAX_CHANGES: usize = 64;
/// Little enough to send twice.
const MAX_BYTES: u64 = 256 << 10;
/// What etcd stores with each event, roughly.
const EVENT_BYTES: u64 = 100;

/// Roughly what it adds to the database.
pub fn bytes(change: &Change) -> u64 {
    let size = |event: &Event| match event {
        Event::Put { key, value, .. } => key.len() + value.len(),
        Event::Delete { key } => key.len(),
    };
    let events = change.events.iter();
    events.map(|it| EVENT_BYTES + size(it) as u64).sum()
}

/// Holds once the change has been applied, and not before. A delete leaves nothing to tell by.
pub fn proof(change: &Change) -> Option<Compare> {
    let Event::Put { key, .. } = *change.events.last()? else {
        return None;
    };
    Some(Compare::mod_revision(
        key,
        CompareOp::Equal,
        change.revision,
    ))
}

/// The first batch. It is empty only if `changes` is, and all but its last have a proof.
pub fn first<'a, 'b>(changes: &'a [Change<'b>]) -> &'a [Change<'b>] {
    let mut total = changes.first().map_or(0, bytes);
    let followers = changes.windows(2).take_while(|pair| {
        total += bytes(&pair[1]);
        total <= MAX_BYTES && proof(&pair[0]).is_some()
    });
    &changes[..(1 + followers.take(MAX_CHANGES - 1).count()).min(changes.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(value: &[u8]) -> Event<'_> {
        Event::Put {
            key: b"k",
            value,
            lease: 0,
            ttl: 0,
        }
    }

    fn length(revisions: &[&[Event]]) -> usize {
        let changes = (2..).zip(revisions).map(|(revision, events)| Change {
            revision,
            after: 0,
            seen: 0,
            events: events.to_vec(),
        });
        first(&Vec::from_iter(changes)).len()
    }

    #[test]
    fn a_batch_ends_with_a_revision_that_leaves_no_proof() {
        let (put, delete) = (put(b"v"), Event::Delete { key: b"k" });
        assert_eq!(length(&[]), 0);
        assert_eq!(length(&[&[delete], &[put]]), 1);
        assert_eq!(length(&[&[put], &[put, delete], &[put]]), 2);
        assert_eq!(length(&[&[put], &[delete, put], &[put]]), 3);
    }

    #[test]
    fn a_batch_is_bounded_and_a_large_revision_goes_alone() {
        let value = vec![0; MAX_BYTES as usize];
        let (small, large) = ([put(b"v")], [put(&value)]);
        assert_eq!(length(&[&small[..]; 200]), MAX_CHANGES);
        assert_eq!(length(&[&small, &large]), 1);
        assert_eq!(length(&[&large, &small]), 1);
    }
}
