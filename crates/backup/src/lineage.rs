//! Which of the histories in a backup folder a restore takes.

use jiff::Timestamp;

use crate::{ClusterId, Manifest};

const MAX_LISTED: usize = 10;

/// Where one history stands among the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lineage {
    pub id: ClusterId,
    pub ancestors: Vec<ClusterId>,
    /// When its last snapshot began. `None` if it has no usable manifest.
    pub latest: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoHistory {
    #[error(
        "it holds no backup of cluster {0}, only of {all}; correct target.clusterID",
        all = listed(.1)
    )]
    Absent(ClusterId, Vec<Lineage>),
    #[error(
        "it holds backups of several clusters, and the newest does not descend from all the \
         others: {all}; set target.clusterID to one of them",
        all = listed(.0)
    )]
    Ambiguous(Vec<Lineage>),
}

impl Lineage {
    /// `manifests` are those of the cluster `id`, oldest first.
    pub fn of(id: ClusterId, manifests: &[Manifest]) -> Self {
        Self {
            id,
            ancestors: manifests
                .iter()
                .rev()
                .map(|it| it.ancestors.clone())
                .find(|it| !it.is_empty())
                .unwrap_or_default(),
            latest: manifests.iter().map(|it| it.began).max(),
        }
    }

    fn descends_from_all(&self, all: &[Self]) -> bool {
        let mut line = vec![self.id];
        // Each joins the line once, since stored files can claim a circle.
        while let Some(next) = all
            .iter()
            .filter(|it| line.contains(&it.id))
            .flat_map(|it| &it.ancestors)
            .find(|id| !line.contains(id))
        {
            line.push(*next);
        }
        all.iter().all(|other| line.contains(&other.id))
    }
}

/// The history that is `wanted`, or else the newest, if it descends from all the others.
pub fn choose_history(all: &[Lineage], wanted: Option<ClusterId>) -> Result<ClusterId, NoHistory> {
    let mut all = all.to_vec();
    all.sort_by_key(|it| std::cmp::Reverse((it.latest, it.id)));
    if let Some(wanted) = wanted {
        let found = all.iter().any(|it| it.id == wanted);
        return found
            .then_some(wanted)
            .ok_or(NoHistory::Absent(wanted, all));
    }
    let newest = all.iter().take_while(|it| it.latest == all[0].latest);
    let heirs: Vec<_> = newest.filter(|it| it.descends_from_all(&all)).collect();
    match heirs[..] {
        [heir] => Ok(heir.id),
        _ => Err(NoHistory::Ambiguous(all)),
    }
}

fn listed(all: &[Lineage]) -> String {
    let describe = |it: &Lineage| match (it.latest, it.ancestors.first()) {
        (None, _) => format!("{} (no usable snapshot)", it.id),
        (Some(time), None) => format!("{} (last snapshot {time:.0})", it.id),
        (Some(time), Some(from)) => format!("{} (from {from}, last snapshot {time:.0})", it.id),
    };
    let mut shown: Vec<_> = all.iter().take(MAX_LISTED).map(describe).collect();
    if all.len() > MAX_LISTED {
        shown.push(format!("and {} more", all.len() - MAX_LISTED));
    }
    shown.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(id: u64, ancestor: Option<u64>, second: Option<i64>) -> Lineage {
        Lineage {
            id: ClusterId(id),
            ancestors: Vec::from_iter(ancestor.map(ClusterId)),
            latest: second.map(|second| Timestamp::from_second(second).unwrap()),
        }
    }

    #[test]
    fn only_the_newest_end_of_one_unbroken_line_is_taken_unasked() {
        for seed in 0..2_000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let last = rng.u64(1..6);
            let link = |n: u64| history(n, n.checked_sub(1), Some(n as i64));
            let mut all: Vec<_> = (1..=last).map(link).collect();
            let (at, flaw) = (rng.usize(..all.len()), rng.u8(..6));
            let is_last = at + 1 == all.len();
            // A stranger, a sibling, an ancestor that lives on, a missing link.
            match flaw {
                0 => all.push(history(9, None, Some(rng.i64(0..9)))),
                1 => all.push(history(9, Some(at as u64), Some(9))),
                2 => all[at].latest = Timestamp::from_second(9).ok(),
                3 => all[at] = history(at as u64 + 1, None, None),
                _ => {}
            }
            let is_clear = flaw > 3 || (flaw == 2 && is_last) || (flaw == 3 && at == 0);
            rng.shuffle(&mut all);
            let chosen = choose_history(&all, None).ok();
            assert_eq!(chosen, is_clear.then_some(ClusterId(last)), "{all:?}");
            for it in &all {
                assert_eq!(choose_history(&all, Some(it.id)), Ok(it.id));
            }
            assert!(choose_history(&all, Some(ClusterId(0))).is_err());
        }
    }

    #[test]
    fn an_heir_may_have_two_ancestors_and_skip_one_that_stored_nothing() {
        let mut heir = history(4, Some(3), Some(9));
        heir.ancestors.extend([ClusterId(2), ClusterId(1)]);
        let all = [history(1, None, Some(1)), history(2, None, Some(2)), heir];
        assert_eq!(choose_history(&all, None), Ok(ClusterId(4)));
    }

    #[test]
    fn a_circle_ends_and_a_refusal_lists_the_choices() {
        let all = [
            history(1, Some(2), Some(1)),
            history(2, Some(1), Some(2)),
            history(3, None, None),
        ];
        let message = choose_history(&all, None).unwrap_err().to_string();
        for words in [
            "0000000000000002 (from 0000000000000001, last snapshot 1970-01-01T00:00:02Z)",
            "0000000000000003 (no usable snapshot)",
        ] {
            assert!(message.contains(words), "{message}");
        }
        assert!(choose_history(&[], None).is_err());
    }
}
