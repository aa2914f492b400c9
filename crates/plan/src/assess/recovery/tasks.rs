//! The Pods that inspect the survivors' disks and fill the seed's.

use api::{EtcdRecovery, MemberSettings, Reason, names};
use backup::{LogEnd, Report};
use pod::Source;

use crate::assess::recovery::accept;
use crate::assess::{Outcome, diagnosis, recovery};
use crate::facts::{Facts, Member};
use crate::input::{PodView, Trouble};
use crate::output::{Action, Chain, Object};

const START_SECONDS: i64 = 600;

pub enum Unfinished {
    Waiting(String),
    Failed(String),
}

pub fn result<'a>(cluster: &Facts, task: &'a PodView) -> Result<&'a Report, Unfinished> {
    let name = &task.meta.name;
    let age = cluster
        .seen
        .now
        .duration_since(task.meta.created_at)
        .as_secs();
    match (
        task.task.as_ref().and_then(|task| task.report.as_ref()),
        &task.trouble,
    ) {
        (Some(Report::Failed { message }), _) => Err(Unfinished::Failed(message.clone())),
        (Some(report), _) => Ok(report),
        (None, Some(Trouble::Ended(why))) => Err(Unfinished::Failed(format!(
            "Pod {name} ended without an answer: {why}"
        ))),
        (None, Some(Trouble::Unschedulable(why)))
            // The node may be cordoned for a moment, or be about to come.
            if (diagnosis::blames_volume(why) && age >= diagnosis::patience_seconds(cluster))
                || names_deleted_volume(cluster, why) =>
        {
            Err(Unfinished::Failed(format!(
                "Pod {name} cannot run where its volume is: {why}"
            )))
        }
        _ if diagnosis::is_on_lost_node(cluster, task) => Err(Unfinished::Failed(format!(
            "Pod {name} is on a node that is lost"
        ))),
        // Backups wait for a recovery, and only a new Pod takes a corrected spec.
        (None, Some(Trouble::CannotStart(why)))
            if age >= START_SECONDS =>
        {
            Err(Unfinished::Failed(format!(
                "Pod {name} cannot start: {why}"
            )))
        }
        (None, Some(Trouble::Unschedulable(why) | Trouble::CannotStart(why))) => Err(
            Unfinished::Waiting(format!("Pod {name} cannot start: {why}")),
        ),
        (None, _) => Err(Unfinished::Waiting(format!("waiting for Pod {name}"))),
    }
}

fn names_deleted_volume(cluster: &Facts, scheduler_message: &str) -> bool {
    cluster.members.iter().any(|member| {
        (member.volume.is_none() || member.volume_is_going())
            && scheduler_message.contains(&names::volume(&member.name))
    })
}

pub struct Tasks<'a> {
    pub cluster: &'a Facts<'a>,
    pub settings: &'a MemberSettings,
    pub recovery: &'a EtcdRecovery,
    pub operator_image: &'a str,
}

impl<'a> Tasks<'a> {
    pub(super) fn find(&self, name: &str) -> Option<&'a PodView> {
        let is_ours = |pod: &PodView| {
            pod.task
                .as_ref()
                .is_some_and(|task| Some(&task.recovery) == self.recovery.metadata.uid.as_ref())
        };
        self.cluster
            .seen
            .objects
            .pods
            .iter()
            .map(|pod| &**pod)
            .find(|pod| pod.meta.name == name && is_ours(pod))
    }

    pub(super) fn builder(&self, member: &'a Member) -> pod::RecoveryTask<'a> {
        let Self {
            cluster,
            settings,
            recovery,
            operator_image,
        } = *self;
        let member = pod::Member {
            parent: cluster.parent,
            name: &member.name,
            identity: &member.identity,
            settings,
            site: &cluster.seen.site,
        };
        pod::RecoveryTask {
            recovery,
            images: &cluster.seen.images,
            operator_image,
            backup: cluster.spec.backup.as_ref(),
            member,
        }
    }

    /// The member that was named, or else the one whose log goes furthest: it holds every
    /// acknowledged write that any of them holds.
    pub(super) fn choose_survivor(&self, named: &str) -> Result<Source<'a>, Box<Outcome>> {
        let (mut logs, mut waits, mut failures, mut actions) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for member in accept::survivors(self.cluster)
            .filter(|member| named.is_empty() || member.name == named)
        {
            if member.identity.differs && named.is_empty() {
                failures.push(format!("{} (its data was found to be wrong)", member.name));
                continue;
            }
            match self.inspect(member, &mut actions) {
                // A learner that never heard from a leader has a log, but nothing in it.
                Ok(log) => logs.extend(log.filter(|log| log.index > 0).map(|log| (log, member))),
                Err(Unfinished::Waiting(why)) => waits.push(why),
                Err(Unfinished::Failed(why)) => failures.push(format!("{} ({why})", member.name)),
            }
        }
        // One that was on its way out for its data still voted, and may be ahead of the rest.
        let condemned = self
            .cluster
            .members
            .iter()
            .filter(|member| named.is_empty() && member.identity.keep_volume);
        failures.extend(condemned.map(|member| {
            format!(
                "{} (its data was found to be wrong or unreadable)",
                member.name
            )
        }));
        let best = logs
            .into_iter()
            .max_by_key(|(log, _)| *log)
            .map(|(_, member)| member);
        if !waits.is_empty() {
            return Err(recovery::running(Reason::Inspecting, waits.join("; "), actions).into());
        }
        match (best, failures.is_empty()) {
            (Some(best), true) => Ok(Source::Survivor {
                member: &best.name,
                data_dir: &best.identity.data_dir,
            }),
            (Some(best), false) => {
                let (failures, best) = (failures.join(", "), &best.name);
                Err(recovery::failed(Reason::MemberNeeded, format!("cannot inspect {failures}, which may hold later writes; to go on without them, create another EtcdRecovery with fromSurvivor.member: {best}")).into())
            }
            (None, true) => Err(recovery::failed(
                Reason::NoSurvivor,
                "the volumes hold no data; recover fromBackup".into(),
            )
            .into()),
            (None, false) => Err(recovery::failed(
                Reason::NoSurvivor,
                format!(
                    "cannot inspect {}; name another member, or recover fromBackup",
                    failures.join(", ")
                ),
            )
            .into()),
        }
    }

    /// None once every volume has been found to hold nothing. etcd also calls a disk empty that has
    /// lost only its log.
    pub(super) fn prove_disks_empty(&self) -> Option<Outcome> {
        let (mut waits, mut actions) = (Vec::new(), Vec::new());
        for member in accept::survivors(self.cluster) {
            let modes = self
                .settings
                .storage
                .volume_claim_template
                .spec
                .get("accessModes");
            let is_for_one_pod = modes.is_some_and(|it| it[0] == "ReadWriteOncePod");
            let node = member.pod.and_then(|it| it.node.as_ref());
            let Some(node) = node.filter(|_| !is_for_one_pod) else {
                continue;
            };
            let name = names::inspect_task(&member.name);
            let why = match self.find(&name).map(|it| result(self.cluster, it)) {
                Some(Ok(Report::Inspected { log })) if log.is_none_or(|it| it.index == 0) => {
                    continue;
                }
                Some(Ok(_)) => "it holds a log".into(),
                Some(Err(Unfinished::Failed(why))) => why,
                Some(Err(Unfinished::Waiting(why))) => {
                    waits.push(why);
                    continue;
                }
                None => {
                    let is_free = self
                        .cluster
                        .seen
                        .objects
                        .pods
                        .iter()
                        .all(|it| it.meta.name != name);
                    let pod = || {
                        Action::Create(Object::Pod(self.builder(member).inspect_on(node).into()))
                    };
                    actions.extend(is_free.then(pod));
                    waits.push(format!("waiting for Pod {name}"));
                    continue;
                }
            };
            let message = format!("the volume of {} may still hold data: {why}", member.name);
            return Some(recovery::failed(Reason::MemberNeeded, message));
        }
        (!waits.is_empty())
            .then(|| recovery::running(Reason::Inspecting, waits.join("; "), actions))
    }

    fn inspect(
        &self,
        member: &'a Member,
        actions: &mut Chain,
    ) -> Result<Option<LogEnd>, Unfinished> {
        let name = names::inspect_task(&member.name);
        let is_taken = self
            .cluster
            .seen
            .objects
            .pods
            .iter()
            .any(|pod| pod.meta.name == name);
        match (member.pod, self.find(&name)) {
            (Some(pod), _) if diagnosis::is_on_lost_node(self.cluster, pod) => {
                Err(Unfinished::Failed("its node is lost".into()))
            }
            (Some(_), _) => Err(Unfinished::Waiting(format!(
                "waiting for {} to stop",
                member.name
            ))),
            (None, Some(task)) => match result(self.cluster, task)? {
                Report::Inspected { log } => Ok(*log),
                _ => Err(Unfinished::Failed(format!(
                    "Pod {name} gave the wrong kind of answer"
                ))),
            },
            (None, None) => {
                actions.extend(
                    (!is_taken).then(|| {
                        Action::Create(Object::Pod(self.builder(member).inspect().into()))
                    }),
                );
                Err(Unfinished::Waiting(format!("waiting for Pod {name}")))
            }
        }
    }
}
