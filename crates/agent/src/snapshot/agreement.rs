//! Compares the members' data, so that no backup is taken from one that has silently gone wrong.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep, timeout};
use transport::{Error, Result};

use super::member::{Member, Unfit};

/// A hash reads the whole database.
const HASH_DEADLINE: Duration = Duration::from_secs(120);
/// Members learn of a compaction within moments of each other.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// Asks for the hash at whatever revision the member has.
const CURRENT_REVISION: i64 = 0;

/// What one member showed in one comparison.
#[derive(Clone, Copy)]
struct Sample {
    /// Its revision in two rounds of linearizable reads. Between the rounds the cluster was at some
    /// revision, so the spans of all sound members overlap.
    span: (i64, i64),
    /// `None` if it is short of the revision that is compared, which no sound member is.
    hash: Option<Hash>,
}

#[derive(Clone, Copy, PartialEq)]
struct Hash {
    value: u32,
    compact_revision: i64,
}

impl Sample {
    fn agrees_with(&self, other: &Self) -> bool {
        let overlap = self.span.0 <= other.span.1 && other.span.0 <= self.span.1;
        overlap && self.hash.is_some() && self.hash == other.hash
    }
}

type Answer = std::result::Result<Sample, Unfit>;

/// Those of `members` that hold the same data as a strict majority of them, in the same order.
pub async fn majority(mut members: Vec<Member>) -> Result<Vec<Member>> {
    if members.len() < 2 {
        return Ok(members);
    }
    let give_up = Instant::now() + PATIENCE;
    let mut answers = compare(&mut members, true).await;
    let mut allow_current = false;
    while !are_comparable(&answers) && Instant::now() < give_up {
        sleep(RETRY_INTERVAL).await;
        answers = compare(&mut members, allow_current).await;
        allow_current = !allow_current;
    }

    let in_majority = in_majority(&answers);
    if !in_majority.contains(&true) {
        return Err(no_majority(&members, &answers));
    }
    let mut agreeing = Vec::new();
    for ((member, answer), agrees) in members.into_iter().zip(&answers).zip(in_majority) {
        if agrees {
            agreeing.push(member);
        } else {
            let shown = describe(&member, answer);
            tracing::warn!("passing over a member that does not match the others: {shown}");
        }
    }
    Ok(agreeing)
}

async fn compare(members: &mut [Member], allow_current: bool) -> Vec<Answer> {
    let first = join_all(members.iter_mut().map(Member::read_revision)).await;
    // The median, so that one member with a wild revision cannot spoil the comparison.
    let mut revisions: Vec<_> = members.iter().map(|member| member.revision).collect();
    revisions.sort_unstable();
    let revision = revisions[(revisions.len() - 1) / 2];

    let sample = async |(member, first): (&mut Member, std::result::Result<i64, Unfit>)| {
        let span = (first?, member.read_revision().await?);
        let hash = if span.1 < revision {
            None
        } else {
            Some(hash(member, revision, allow_current).await?)
        };
        Ok(Sample { span, hash })
    };
    join_all(members.iter_mut().zip(first).map(sample)).await
}

/// An idle cluster may be compacted at its current revision. Asked for that one by number, etcd
/// refuses or gives a hash that it remembers, depending on its version and its last restart.
async fn hash(
    member: &mut Member,
    revision: i64,
    allow_current: bool,
) -> std::result::Result<Hash, Unfit> {
    let use_current = allow_current && member.revision == revision;
    let asked = if use_current {
        CURRENT_REVISION
    } else {
        revision
    };
    let answer = timeout(HASH_DEADLINE, member.client.hash_kv(asked)).await;
    let answer = answer.map_err(|_| Unfit::late("it gave no hash"))??;
    if use_current && answer.header().map(|header| header.revision()) != Some(revision) {
        return Err(Unfit::Because("a write came during its hash".into()));
    }
    Ok(Hash {
        value: answer.hash(),
        compact_revision: answer.compact_version(),
    })
}

/// Hashes mean the same only where the compact revisions match.
fn are_comparable(answers: &[Answer]) -> bool {
    let hashes = answers.iter().flatten().filter_map(|sample| sample.hash);
    let compacted: Vec<_> = hashes.map(|hash| hash.compact_revision).collect();
    answers.iter().all(Answer::is_ok) && compacted.windows(2).all(|pair| pair[0] == pair[1])
}

fn in_majority(answers: &[Answer]) -> Vec<bool> {
    let has_majority = |sample: &Sample| {
        let samples = answers.iter().flatten();
        samples.filter(|other| sample.agrees_with(other)).count() > answers.len() / 2
    };
    let verdict = |answer: &Answer| answer.as_ref().is_ok_and(has_majority);
    answers.iter().map(verdict).collect()
}

fn no_majority(members: &[Member], answers: &[Answer]) -> Error {
    let shown = members.iter().zip(answers);
    let shown: Vec<_> = shown.map(|(m, answer)| describe(m, answer)).collect();
    let shown = shown.join("; ");
    if are_comparable(answers) {
        Error::Permanent(format!(
            "the members hold different data and no majority of them agrees ({shown}), so no \
             snapshot was taken; find the damaged member and replace it"
        ))
    } else {
        Error::Retryable(format!(
            "the members' data could not be compared ({shown}), so no snapshot was taken; \
             check those members"
        ))
    }
}

fn describe(member: &Member, answer: &Answer) -> String {
    let Member {
        endpoint, revision, ..
    } = member;
    match answer.as_ref().map(|sample| sample.hash) {
        Ok(Some(hash)) => format!(
            "{endpoint}: revision {revision}, hash {}, compacted at {}",
            hash.value, hash.compact_revision
        ),
        Ok(None) => format!("{endpoint}: only at revision {revision}"),
        Err(Unfit::NeedsAuth) => format!("{endpoint}: it requires authentication"),
        Err(Unfit::Because(reason)) => format!("{endpoint}: {reason}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(span: (i64, i64), value: u32, compact_revision: i64) -> Answer {
        let hash = Some(Hash {
            value,
            compact_revision,
        });
        Ok(Sample { span, hash })
    }

    #[test]
    fn an_equal_hash_does_not_excuse_extra_or_missing_revisions() {
        let at = |span| sample(span, 1, 0);
        let answers = [at((9, 9)), at((5, 7)), at((6, 8))];
        assert_eq!(in_majority(&answers), [false, true, true]);
        assert_eq!(in_majority(&[at((4, 4)), at((5, 5))]), [false, false]);
    }

    #[test]
    fn a_member_that_cannot_be_compared_vouches_for_no_one() {
        let sound = || sample((5, 5), 1, 0);
        for odd in [sample((5, 5), 1, 3), Err(Unfit::late("it gave no hash"))] {
            let answers = [odd, sound(), sound()];
            assert!(!are_comparable(&answers));
            assert_eq!(in_majority(&answers), [false, true, true]);
            assert_eq!(in_majority(&answers[..2]), [false, false]);
        }
    }
}
