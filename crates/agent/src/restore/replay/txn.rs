//! The one transaction that repeats a revision.

use std::collections::HashSet;

use backup::Event;
use etcd_client::{Compare, DeleteOptions, PutOptions, Txn, TxnOp, TxnOpResponse, TxnResponse};

pub fn keys_both_put_and_deleted<'a>(events: &[Event<'a>]) -> HashSet<&'a [u8]> {
    let is_put = |event: &&Event| matches!(event, Event::Put { .. });
    let put: HashSet<_> = events.iter().filter(is_put).map(Event::key).collect();
    let deleted = events.iter().filter(|it| !is_put(it)).map(Event::key);
    deleted.filter(|key| put.contains(key)).collect()
}

/// etcd refuses a put and a delete of one key in one transaction, but for two forms that its check
/// misses. A revision that has both was made with those, and so is its replay:
/// - a delete of all keys from one onward, and later a put;
/// - a put in one nested transaction, and a delete in a later one.
pub fn repeating(events: &[Event], condition: Option<Compare>) -> Txn {
    let both = keys_both_put_and_deleted(events);
    let mut to_be_put = both.clone();
    let operation = |event: &Event| {
        let operation = match *event {
            Event::Put {
                key, value, lease, ..
            } => {
                to_be_put.remove(key);
                TxnOp::put(key, value, Some(PutOptions::new().with_lease(lease)))
            }
            Event::Delete { key } => {
                let onward = || DeleteOptions::new().with_from_key();
                TxnOp::delete(key, to_be_put.contains(key).then(onward))
            }
        };
        match both.contains(event.key()) {
            true => TxnOp::txn(Txn::new().and_then([operation])),
            false => operation,
        }
    };
    let operations = Vec::from_iter(events.iter().map(operation));
    Txn::new()
        .when(Vec::from_iter(condition))
        .and_then(operations)
}

/// How many keys it put or deleted.
pub fn events_in(response: &TxnResponse) -> i64 {
    let count = |response| match response {
        TxnOpResponse::Put(_) => 1,
        TxnOpResponse::Delete(delete) => delete.deleted(),
        TxnOpResponse::Txn(nested) => events_in(&nested),
        TxnOpResponse::Get(_) => 0,
    };
    response.op_responses().into_iter().map(count).sum()
}
