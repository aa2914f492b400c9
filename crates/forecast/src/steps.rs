//! Picks the actions that a user cares about, and puts them into words.

use api::{Reason, State, Version, names};
use kube::ResourceExt;
use plan::{
    AccountChange, Action, Call, Disruptive, Edit, Kind, Meta, Object, Observed, Request, Wait,
};
use serde::Serialize;

use super::etcd::Etcd;

#[derive(Debug, Serialize)]
pub struct Step {
    /// One word for programs, such as Restart.
    pub action: &'static str,
    pub member: Option<String>,
    pub text: String,
    /// No client is served meanwhile.
    pub pauses: bool,
}

/// The names that were drawn for new members. The operator will draw others.
#[derive(Default)]
pub struct Names(Vec<String>);

impl Names {
    pub fn note(&mut self, action: &Action, seen: &Observed) {
        let Action::Create(object @ (Object::Volume(_) | Object::Member(_))) = action else {
            return;
        };
        let (_, metadata) = object.kind_and_metadata();
        let meta = Meta::from(metadata);
        let Some(identity) = meta.identity().filter(|it| it.state < State::Sealed) else {
            return;
        };
        let own = names::member_of_volume(&meta.name)
            .filter(|_| matches!(action, Action::Create(Object::Volume(_))));
        let founders = identity
            .peers
            .split(',')
            .filter_map(|it| Some(it.split_once('=')?.0));
        let founders = founders.filter(|_| identity.state == State::Founding);
        for name in founders.chain([own.unwrap_or(&meta.name)]) {
            let exists = seen
                .objects
                .volumes
                .iter()
                .any(|it| it.meta.name == names::volume(name));
            if !exists && !self.0.iter().any(|it| it == name) {
                self.0.push(name.into());
            }
        }
    }

    pub fn hide(&self, text: &str) -> String {
        let each = self.0.iter().zip(1..);
        each.fold(text.into(), |text, (name, number)| {
            text.replace(name, &format!("<new-{number}>"))
        })
    }

    pub fn hide_in(&self, step: Step) -> Step {
        Step {
            member: step.member.map(|it| self.hide(&it)),
            text: self.hide(&step.text),
            ..step
        }
    }
}

fn step(action: &'static str, member: Option<&str>, text: String) -> Step {
    Step {
        action,
        member: member.map(Into::into),
        text,
        pauses: false,
    }
}

/// The one long pause that the operator makes by itself.
pub fn of_wait(wait: Option<&Wait>, last: Option<&Step>) -> Option<Step> {
    let Wait::Publication(secret) = wait? else {
        return None;
    };
    let text = format!("Give clients 90 s to load the new CA from Secret {secret}");
    last.is_none_or(|it| it.action != "Wait")
        .then(|| step("Wait", None, text))
}

/// `seen` and `etcd` are from before the request.
pub fn of(request: &Request, seen: &Observed, etcd: &Etcd) -> Option<Step> {
    let name = request.subject();
    match request {
        Request::Harmless(action) => of_action(action, seen, etcd),
        Request::Disruptive(Disruptive::Evict(_) | Disruptive::DeletePod(_)) => {
            stop(name, seen, etcd)
        }
        Request::Disruptive(Disruptive::Remove { .. }) => Some(removal(name)),
        Request::Disruptive(Disruptive::Defragment { .. }) => Some(Step {
            pauses: etcd.voters() == 1,
            ..step("Defragment", Some(name), format!("Defragment {name}"))
        }),
    }
}

fn removal(name: &str) -> Step {
    step("Remove", Some(name), format!("Remove {name} from etcd"))
}

fn of_action(action: &Action, seen: &Observed, etcd: &Etcd) -> Option<Step> {
    let name = action.subject();
    let about = |action, text| Some(step(action, Some(name), text));
    let general = |action, text| Some(step(action, None, text));
    match action {
        Action::Etcd { via, call, .. } => match call {
            Call::AddLearner { .. } => about(
                "AddLearner",
                format!("Add {name} as a learner, which copies the data"),
            ),
            Call::Promote(_) => about("Promote", format!("Promote {name} to a voter")),
            Call::RemoveLearner(_) => Some(removal(name)),
            Call::MoveLeader(_) => about(
                "MoveLeader",
                format!("Move leadership from {via} to {name}"),
            ),
            Call::DisarmCorrupt(_) => general("AlarmDisarmed", "Disarm the CORRUPT alarm".into()),
            Call::DisarmSpace(_) => general("AlarmDisarmed", "Disarm the NOSPACE alarm".into()),
            Call::Compact(_) => general("HistoryCompacted", "Compact the oldest history".into()),
            Call::EnableDowngrade(to) => general(
                "DowngradeEnabled",
                format!("Have etcd convert its storage for {to}"),
            ),
            Call::Lock(_) | Call::RenewLock | Call::Unlock => None,
            Call::CancelDowngrade => general("DowngradeEnded", "End etcd's downgrade".into()),
        },
        Action::DiscardPod(..) if name.starts_with(&names::change_log(&seen.name)) => {
            general("ChangeLog", "Stop the change log".into())
        }
        Action::DiscardPod(..) => stop(name, seen, etcd),
        Action::Create(Object::Pod(pod))
            if pod.name_any().starts_with(&names::change_log(&seen.name)) =>
        {
            general("ChangeLog", "Start the change log".into())
        }
        Action::Create(Object::Pod(pod)) if pod.labels().contains_key(names::BACKUP_LABEL) => {
            general(
                "Drill",
                "Run a drill, which restores the latest backup".into(),
            )
        }
        Action::Create(Object::Pod(pod)) => {
            let object = seen.objects.members.iter().find(|it| it.meta.name == name);
            let is_sealed = Meta::from(&pod.metadata).identity()?.state == State::Sealed;
            // After a restart, its status still names the old Pod.
            let was_stopped = object.is_none_or(|it| {
                it.status
                    .conditions
                    .iter()
                    .any(|it| Reason::of(it) == Some(Reason::Paused))
            });
            about("Start", format!("Start {name} on its volume"))
                .filter(|_| is_sealed && was_stopped)
        }
        Action::Delete(target) if target.kind == Kind::PersistentVolumeClaim => Some(step(
            "DeleteVolume",
            names::member_of_volume(name),
            format!("Delete volume {name}"),
        )),
        Action::Edit(_, edits) => match edits.as_slice() {
            [Edit::Size(size)] => Some(step(
                "GrowVolume",
                names::member_of_volume(name),
                format!("Grow volume {name} to {}", size.0),
            )),
            [Edit::CertificateSpec(_), ..] => general(
                "Certificate",
                format!("Have cert-manager issue {name} again"),
            ),
            _ => None,
        },
        Action::Create(Object::Certificate(_)) => {
            general("Certificate", format!("Ask cert-manager for {name}"))
        }
        Action::Account { change, .. } => match change {
            AccountChange::Enable(_) => general(
                "AuthEnabled",
                "Turn auth on: clients without a login are refused".into(),
            ),
            AccountChange::SetPassword(..) => {
                general("PasswordChanged", format!("Change the password of {name}"))
            }
            AccountChange::AddUser(..)
            | AccountChange::DeleteUser(_)
            | AccountChange::AddRole(_)
            | AccountChange::DeleteRole(_)
            | AccountChange::Grant(_)
            | AccountChange::Permit(..) => None,
        },
        Action::Announce(event) => general(event.reason.into(), event.intent.clone()?),
        Action::Create(
            Object::Member(_)
            | Object::Volume(_)
            | Object::Service(_)
            | Object::Budget(_)
            | Object::NetworkPolicy(_)
            | Object::Defrag(_)
            | Object::Snapshot(_)
            | Object::Recovery(_),
        )
        | Action::CheckPod(_)
        | Action::Delete(_)
        | Action::ForceDelete(_)
        | Action::WriteSecret(..) => None,
    }
}

/// The Pod of a member that has left etcd goes without a word.
fn stop(name: &str, seen: &Observed, etcd: &Etcd) -> Option<Step> {
    let entry = etcd.entry(seen.objects.pods.iter().find(|it| it.meta.name == name)?)?;
    let cluster = seen.cluster.as_ref()?;
    if cluster.spec.replicas == 0 && etcd.member_list.len() == 1 {
        let text = format!("Stop {name}, and keep its volume. No client is served from then on");
        return Some(Step {
            pauses: true,
            ..step("Stop", Some(name), text)
        });
    }
    let probe = seen.probe_of(name);
    let mut text = format!("Restart {name}");
    let object = seen.objects.members.iter().find(|it| it.meta.name == name);
    let runs = probe.and_then(|it| Version::parse(&it.version));
    let gets = object.and_then(|it| Version::parse(&it.spec.settings.version));
    if let Some((runs, gets)) = runs.zip(gets).filter(|(runs, gets)| runs != gets) {
        text += &format!(", from etcd {runs} to {gets}");
    }
    let pauses = probe.is_some() && !entry.learner && etcd.voters() < 3;
    if probe.is_none() {
        text += ", which is down";
    } else if pauses {
        text += ". No client is served meanwhile; updateStrategy Surge avoids that";
    }
    Some(Step {
        pauses,
        ..step("Restart", Some(name), text)
    })
}
