//! The status of one EtcdDefrag, which is also the record of which members are done.

use api::{
    ConditionType, DefragMember, DefragOutcome, DefragPhase, EtcdDefrag, EtcdDefragStatus, Reason,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use crate::assess::Assessment;
use crate::input::{Kind, Observed, remembered};
use crate::output::{Action, Chain, Conditions, Edit, Target};

pub struct Run<'a> {
    seen: &'a Observed,
    object: &'a EtcdDefrag,
    record: EtcdDefragStatus,
}

fn is_pending(member: &DefragMember) -> bool {
    member.outcome.parse() == Ok(DefragOutcome::Pending)
}

impl<'a> Run<'a> {
    pub fn of(seen: &'a Observed, object: &'a EtcdDefrag) -> Self {
        Self {
            seen,
            object,
            record: remembered::defrag_report(object),
        }
    }

    pub fn awaits(&self, name: &str) -> bool {
        self.record
            .members
            .iter()
            .any(|it| it.name == name && is_pending(it))
    }

    pub fn next(&self, cluster: &Assessment) -> Option<String> {
        let leads = |it: &&DefragMember| {
            cluster
                .member(&it.name)
                .is_some_and(|member| cluster.is_leader(member))
        };
        Some(
            self.record
                .members
                .iter()
                .filter(|it| is_pending(it))
                .min_by_key(leads)?
                .name
                .clone(),
        )
    }

    pub fn pend(self, reason: Reason, message: &str) -> Option<Chain> {
        Some(self.write(DefragPhase::Pending, reason, message, None))
            .filter(|chain| !chain.is_empty())
    }

    pub fn begin(mut self, cluster: &Assessment) -> Chain {
        let entries = cluster.voters().map(|member| DefragMember {
            name: member.name.clone(),
            role: if cluster.is_leader(member) {
                "leader"
            } else {
                "follower"
            }
            .into(),
            outcome: DefragOutcome::Pending.to_string(),
            ..DefragMember::default()
        });
        self.record.members = entries.collect();
        self.record.members.sort_by_key(|it| it.role == "leader");
        self.record.started_at = Some(Time(self.seen.now));
        self.go_on(None)
    }

    pub fn pass_over(mut self, name: &str, outcome: DefragOutcome, why: &str, size: i64) -> Chain {
        self.note(name, outcome, why, [size, size]);
        self.go_on(None)
    }

    /// See `defrag::size_before_restart`.
    pub fn mark_for_restart(mut self, name: &str, size: i64) -> Chain {
        for member in self.record.members.iter_mut().filter(|it| it.name == name) {
            member.db_size_before = size;
        }
        self.go_on(None)
    }

    pub fn succeed(mut self, name: &str, before: i64, after: i64) -> Chain {
        self.note(name, DefragOutcome::Defragmented, "", [before, after]);
        self.record.defragmented += 1;
        self.go_on(Some(Action::normal(
            Reason::Defragmented,
            format!("Defragmented {name} from {before} to {after} bytes"),
        )))
    }

    /// What went wrong with one member would with the next, so the run ends here.
    pub fn fail(mut self, name: &str, why: &str) -> Chain {
        self.note(name, DefragOutcome::Failed, why, [0, 0]);
        self.record.completed_at = Some(Time(self.seen.now));
        let message = format!("cannot defragment {name}: {why}");
        let news = Action::warning(
            Reason::DefragFailed,
            format!("EtcdDefrag {}: {message}", self.object.name_any()),
        );
        self.write(
            DefragPhase::Failed,
            Reason::MemberFailed,
            &message,
            Some(news),
        )
    }

    pub fn dismiss(mut self) -> Chain {
        self.record.completed_at = Some(Time(self.seen.now));
        let message = "it is from before this operator took the cluster over, and does not run; create another if it is still wanted";
        self.write(DefragPhase::Failed, Reason::PredatesTakeover, message, None)
    }

    pub fn complete(mut self) -> Chain {
        self.record.completed_at = Some(Time(self.seen.now));
        let message = format!(
            "defragmented {} of {} members",
            self.record.defragmented,
            self.record.members.len()
        );
        self.write(
            DefragPhase::Complete,
            Reason::DefragComplete,
            &message,
            None,
        )
    }

    fn note(&mut self, name: &str, outcome: DefragOutcome, why: &str, [before, after]: [i64; 2]) {
        for member in self.record.members.iter_mut().filter(|it| it.name == name) {
            (member.outcome, member.reason) = (outcome.to_string(), why.into());
            (member.db_size_before, member.db_size_after) = (before, after);
            member.reclaimed_bytes = before.saturating_sub(after).max(0);
            member.finished_at = Some(Time(self.seen.now));
        }
    }

    fn go_on(self, news: Option<Action>) -> Chain {
        let message = "one member at a time, and only while all the others are healthy; the cluster's status says what is awaited";
        self.write(DefragPhase::Running, Reason::Defragmenting, message, news)
    }

    fn write(
        mut self,
        phase: DefragPhase,
        reason: Reason,
        message: &str,
        news: Option<Action>,
    ) -> Chain {
        let (old, metadata) = (
            remembered::defrag_report(self.object),
            &self.object.metadata,
        );
        let mut conditions = Conditions::new(
            &old.conditions,
            metadata.generation.unwrap_or_default(),
            self.seen.now,
        );
        conditions.set(
            ConditionType::Ready,
            phase == DefragPhase::Complete,
            reason,
            message,
        );
        (self.record.phase, self.record.conditions) = (phase.to_string(), conditions.finish());
        let write = (self.record != old).then(|| Edit::DefragStatus([old, self.record].into()));
        let write = write
            .map(|edit| Action::Edit(Target::of_object(Kind::EtcdDefrag, metadata), vec![edit]));
        write.into_iter().chain(news).collect()
    }
}
