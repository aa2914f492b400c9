//! Builds lists of conditions that stay equal for as long as the facts do.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

/// One condition's status, reason and message.
#[derive(Clone)]
pub struct Verdict(pub bool, pub &'static str, pub String);

pub struct Conditions<'a> {
    old: &'a [Condition],
    new: Vec<Condition>,
    generation: i64,
    now: Timestamp,
}

pub fn find<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}

pub fn holds(conditions: &[Condition], kind: &str) -> bool {
    find(conditions, kind).is_some_and(|condition| condition.status == "True")
}

impl<'a> Conditions<'a> {
    pub fn new(old: &'a [Condition], generation: i64, now: Timestamp) -> Self {
        Self {
            old,
            new: Vec::new(),
            generation,
            now,
        }
    }

    pub fn set(&mut self, kind: &str, holds: bool, reason: &str, message: impl Into<String>) {
        self.push(kind, if holds { "True" } else { "False" }, reason, message);
    }

    pub fn set_unknown(&mut self, kind: &str, reason: &str, message: &str) {
        self.push(kind, "Unknown", reason, message);
    }

    fn push(&mut self, kind: &str, status: &str, reason: &str, message: impl Into<String>) {
        let unchanged = find(self.old, kind).filter(|old| old.status == status);
        self.new.push(Condition {
            type_: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: Some(self.generation),
            last_transition_time: unchanged
                .map_or(Time(self.now), |old| old.last_transition_time.clone()),
        });
    }

    pub fn keep(&mut self, kind: &str) {
        self.new.extend(find(self.old, kind).cloned());
    }

    pub fn finish(self) -> Vec<Condition> {
        self.new
    }
}
