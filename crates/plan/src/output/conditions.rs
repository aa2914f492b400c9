//! Builds lists of conditions that stay equal for as long as the facts do.

use api::{ConditionType, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use crate::output::Problem;

/// One condition's status, reason and message.
#[derive(Clone)]
pub struct Verdict(pub bool, pub Reason, pub String);

impl From<Problem> for Verdict {
    fn from(problem: Problem) -> Self {
        Self(false, problem.reason(), problem.to_string())
    }
}

pub struct Conditions<'a> {
    old: &'a [Condition],
    new: Vec<Condition>,
    generation: i64,
    now: Timestamp,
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

    pub fn set(
        &mut self,
        kind: ConditionType,
        holds: bool,
        reason: Reason,
        message: impl Into<String>,
    ) {
        self.push(kind, if holds { "True" } else { "False" }, reason, message);
    }

    pub fn set_unknown(&mut self, kind: ConditionType, reason: Reason, message: &str) {
        self.push(kind, "Unknown", reason, message);
    }

    fn push(
        &mut self,
        kind: ConditionType,
        status: &str,
        reason: Reason,
        message: impl Into<String>,
    ) {
        let unchanged = kind.find(self.old).filter(|old| old.status == status);
        self.new.push(Condition {
            type_: kind.to_string(),
            status: status.into(),
            reason: reason.to_string(),
            message: message.into(),
            observed_generation: Some(self.generation),
            last_transition_time: unchanged
                .map_or(Time(self.now), |old| old.last_transition_time.clone()),
        });
    }

    pub fn keep(&mut self, kind: ConditionType) {
        self.new.extend(kind.find(self.old).cloned());
    }

    /// Keeps the conditions that are False, among those that have not been set or kept.
    pub fn keep_warnings(&mut self) {
        let is_open = |old: &&Condition| self.new.iter().all(|it| it.type_ != old.type_);
        let warnings = self
            .old
            .iter()
            .filter(|it| it.status == "False")
            .filter(is_open);
        self.new.extend(Vec::from_iter(warnings.cloned()));
    }

    pub fn finish(self) -> Vec<Condition> {
        self.new
    }
}
