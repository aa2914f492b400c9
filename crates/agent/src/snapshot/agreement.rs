//! Compares the members' data, so that no backup is taken from one that has silently gone wrong.

use std::time::Duration;

use futures::future::join_all;
use membership::NoHash;
use tokio::time::{Instant, sleep, timeout};
use transport::{Error, Result};

use super::member::{Member, Unfit};

/// A hash reads the whole database.
const HASH_DEADLINE: Duration = Duration::from_secs(120);
/// Members learn of a compaction within moments of each other.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// The pauses before snapshots are compared again. A large database takes minutes to compact.
const COMPACTION_PAUSES: [u64; 3] = [2, 20, 60];
/// Asks for the hash at whatever revision the member has.
const CURRENT_REVISION: i64 = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Hashing {
    /// etcd's own hash, which stops the member while it reads.
    Scan,
    /// Of a snapshot from each member.
    Snapshots,
    /// Only revisions are compared for now. `Witnesses` compare the data later.
    Deferred,
}

/// What one member showed in one comparison.
#[derive(Clone, Copy)]
struct Sample {
    /// Its revision in two rounds of linearizable reads. Between the rounds the cluster was at some
    /// revision, so the spans of all sound members overlap.
    span: (i64, i64),
    /// `None` if it is short of the revision that is compared, which no sound member is.
    hash: Option<Hash>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Hash {
    value: u32,
    compact_revision: i64,
}

/// Stands for a snapshot that cannot be hashed as it streams by.
const TOO_LARGE: Hash = Hash {
    value: 0,
    compact_revision: i64::MIN,
};

impl Sample {
    fn agrees_with(&self, other: &Self) -> bool {
        let overlap = self.span.0 <= other.span.1 && other.span.0 <= self.span.1;
        overlap && self.hash.is_some() && self.hash == other.hash
    }
}

type Answer = std::result::Result<Sample, Unfit>;

/// Those of `members` that hold the same data as a strict majority of them, in the same order.
pub async fn majority(mut members: Vec<Member>, mut hashing: Hashing) -> Result<Vec<Member>> {
    if members.len() < 2 {
        return Ok(members);
    }
    let give_up = Instant::now() + PATIENCE;
    let mut answers = compare(&mut members, hashing, true).await;
    for seconds in COMPACTION_PAUSES
        .into_iter()
        .filter(|_| hashing == Hashing::Snapshots)
    {
        if !are_comparable(&answers) && !in_majority(&answers).contains(&true) {
            sleep(Duration::from_secs(seconds)).await;
            answers = compare(&mut members, hashing, true).await;
        }
    }
    if answers
        .iter()
        .flatten()
        .any(|it| it.hash == Some(TOO_LARGE))
    {
        tracing::warn!("the values are too large to hash in a stream, so etcd has to do it");
        hashing = Hashing::Scan;
        answers = compare(&mut members, hashing, true).await;
    }
    let mut allow_current = false;
    while hashing != Hashing::Snapshots && !are_comparable(&answers) && Instant::now() < give_up {
        sleep(RETRY_INTERVAL).await;
        answers = compare(&mut members, hashing, allow_current).await;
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

async fn compare(members: &mut [Member], hashing: Hashing, allow_current: bool) -> Vec<Answer> {
    let first = join_all(members.iter_mut().map(Member::read_revision)).await;
    // The median, so that one member with a wild revision cannot spoil the comparison.
    let mut revisions: Vec<_> = members.iter().map(|member| member.revision).collect();
    revisions.sort_unstable();
    let revision = revisions[(revisions.len() - 1) / 2];

    let sample = async |(member, first): (&mut Member, std::result::Result<i64, Unfit>)| {
        let span = (first?, member.read_revision().await?);
        let hash = match hashing {
            _ if span.1 < revision => None,
            Hashing::Scan => Some(hash(member, revision, allow_current).await?),
            Hashing::Snapshots => Some(hash_snapshot(member, revision).await?),
            Hashing::Deferred => Some(Hash::default()),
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

async fn hash_snapshot(member: &Member, revision: i64) -> std::result::Result<Hash, Unfit> {
    match membership::hash_snapshot(member.client.clone(), revision).await {
        Ok(Ok(hash)) => Ok(Hash {
            value: hash.value,
            compact_revision: hash.compacted_at,
        }),
        Ok(Err(NoHash::TooLarge)) => Ok(TOO_LARGE),
        Ok(Err(why)) => Err(Unfit::Because(why.to_string())),
        Err(why) => Err(Unfit::Because(why.to_string())),
    }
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
