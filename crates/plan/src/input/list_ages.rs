//! Remembers from one observation to the next how far the log had got when a member list was
//! already in force.

use std::collections::{BTreeMap, BTreeSet};

use api::{Id, names};

use crate::input::{Endpoint, Entry, Probe};

/// By cluster ID.
#[derive(Clone, Debug, Default)]
pub struct MemberListAges(BTreeMap<Id, Age>);

#[derive(Clone, Debug, Default)]
struct Age {
    membership: u64,
    /// The members that have answered with this list.
    witnesses: BTreeSet<Id>,
    /// The change that made the list is at or before this index.
    since: Option<u64>,
}

/// Equal for two lists exactly when they have the same voters and the same learners.
pub fn membership(members: impl Iterator<Item = (Id, bool)>) -> u64 {
    let each = members.map(|(id, is_learner)| format!("{id}:{is_learner}"));
    names::digest(&Vec::from_iter(BTreeSet::from_iter(each)).join(","))
}

pub fn membership_of(member_list: &[Entry]) -> u64 {
    membership(member_list.iter().map(|entry| (entry.id, entry.learner)))
}

impl MemberListAges {
    /// Takes in the answers of one observation. A probe's index is read before its list, and so
    /// only that of a later observation is sure to include the last change.
    pub fn note(&mut self, probes: &BTreeMap<Endpoint, Probe>) {
        let mut new_witnesses = Vec::new();
        for probe in probes.values() {
            let Some(membership) = probe.member_list.as_deref().map(membership_of) else {
                continue;
            };
            let age = self.0.entry(probe.cluster_id).or_default();
            if age.membership != membership {
                *age = Age {
                    membership,
                    ..Age::default()
                };
            }
            if age.witnesses.contains(&probe.member_id) {
                age.since.get_or_insert(probe.commit_index);
            } else {
                new_witnesses.push((probe, membership));
            }
        }
        for (probe, membership) in new_witnesses {
            let age = self.0.get_mut(&probe.cluster_id);
            if let Some(age) = age.filter(|age| age.membership == membership) {
                age.witnesses.insert(probe.member_id);
            }
        }
    }

    /// An index at or after the change that made this list.
    pub(crate) fn since(&self, cluster: Id, member_list: &[Entry]) -> Option<u64> {
        let age = self.0.get(&cluster)?;
        age.since
            .filter(|_| age.membership == membership_of(member_list))
    }
}
