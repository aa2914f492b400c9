//! Picks the actions that a user cares about, and puts them into words.

use api::{State, Version, names};
use kube::ResourceExt;
use plan::{AccountChange, Action, Call, Edit, Kind, Meta, Object, Observed, PodView};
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
        let metadata = match action {
            Action::Create(Object::Volume(it)) => &it.metadata,
            Action::Create(Object::Member(it)) => &it.metadata,
            _ => return,
        };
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
pub fn of_wait(message: &str, last: Option<&Step>) -> Option<Step> {
    let rest = message.strip_prefix("giving ")?;
    let is_news = last.is_none_or(|it| it.action != "Wait");
    is_news.then(|| step("Wait", None, format!("Give {rest}")))
}

/// `seen` and `etcd` are from before the action.
pub fn of(action: &Action, seen: &Observed, etcd: &Etcd) -> Option<Step> {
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
            Call::Remove(_) => about("Remove", format!("Remove {name} from etcd")),
            Call::MoveLeader(_) => about(
                "MoveLeader",
                format!("Move leadership from {via} to {name}"),
            ),
            Call::DisarmCorrupt(_) => general("AlarmDisarmed", "Disarm the CORRUPT alarm".into()),
            Call::DisarmSpace(_) => general("AlarmDisarmed", "Disarm the NOSPACE alarm".into()),
            Call::EnableDowngrade((major, minor)) => general(
                "DowngradeEnabled",
                format!("Have etcd convert its storage for {major}.{minor}"),
            ),
            Call::Lock(_) | Call::RenewLock | Call::Unlock => None,
            Call::CancelDowngrade => general("DowngradeEnded", "End etcd's downgrade".into()),
        },
        Action::Delete(target) | Action::Evict(target) if target.kind == Kind::Pod => {
            match seen.objects.pods.iter().find(|it| it.meta.name == name) {
                Some(pod) => stop(pod, seen, etcd),
                None if name == names::change_log(&seen.name) => {
                    general("ChangeLog", "Stop the change log".into())
                }
                None => None,
            }
        }
        Action::Create(Object::Pod(pod)) if pod.name_any() == names::change_log(&seen.name) => {
            general("ChangeLog", "Start the change log".into())
        }
        Action::Create(Object::Pod(pod)) if pod.name_any() == names::drill(&seen.name) => general(
            "Drill",
            "Run a drill, which restores the latest backup".into(),
        ),
        Action::Create(Object::Pod(pod)) => {
            let object = seen.objects.members.iter().find(|it| it.meta.name == name);
            let is_sealed = Meta::from(&pod.metadata).identity()?.state == State::Sealed;
            // After a restart, its status still names the old Pod.
            let was_stopped =
                object.is_none_or(|it| it.status.conditions.iter().any(|it| it.reason == "Paused"));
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
        Action::Defragment { .. } => Some(Step {
            pauses: etcd.voters() == 1,
            ..about("Defragment", format!("Defragment {name}"))?
        }),
        Action::Account { change, .. } => match change {
            AccountChange::Enable(_) => general(
                "AuthEnabled",
                "Turn auth on: clients without a login are refused".into(),
            ),
            AccountChange::SetPassword(..) => {
                general("PasswordChanged", format!("Change the password of {name}"))
            }
            _ => None,
        },
        // These notes are in the past tense.
        Action::Announce(event) => {
            let (_, rest) = event.note.split_once(' ')?;
            let text = match event.reason {
                "Founding" if event.note.starts_with("Restoring") => format!("Restore {rest}"),
                "Founding" => format!("Found {rest}"),
                "AuthorityIssued" => format!("Issue {rest}"),
                "AuthorityAdded" => format!("Publish {rest}, for the members to trust"),
                "AuthorityDropped" => format!("Drop {rest}"),
                "CertificateRenewed" => format!("Give {}", rest.split(',').next()?),
                "SnapshotRequested" => {
                    format!("Take a snapshot, since {}", rest.split_once(": ")?.1)
                }
                "MemberAdopted" => format!("Take {rest} from the Go operator"),
                "RecoveryStarted" => "Begin a recovery".into(),
                _ => return None,
            };
            general(event.reason, text)
        }
        _ => None,
    }
}

/// The Pod of a member that has left etcd goes without a word.
fn stop(pod: &PodView, seen: &Observed, etcd: &Etcd) -> Option<Step> {
    let (name, entry) = (&pod.meta.name, etcd.entry(pod)?);
    let cluster = seen.cluster.as_ref()?;
    if cluster.spec.replicas == 0 && etcd.roster.len() == 1 {
        let text = format!("Stop {name}, and keep its volume. No client is served from then on");
        return Some(Step {
            pauses: true,
            ..step("Stop", Some(name), text)
        });
    }
    let probe = seen.probes.get(name);
    let mut text = format!("Restart {name}");
    let object = seen.objects.members.iter().find(|it| it.meta.name == *name);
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
