//! A forecast must list the steps that the operator then takes, when nothing goes wrong.

use plan::{Action, Call, Disruptive, Edit, Kind, Request};
use sim::Event::*;
use sim::Maintenance::*;
use sim::{Event, Sim};

/// The forecast's word for a request that it must list.
fn word(request: &Request) -> Option<&'static str> {
    Some(match request {
        Request::Disruptive(Disruptive::Evict(_) | Disruptive::DeletePod(_)) => "Restart",
        Request::Disruptive(Disruptive::Remove { .. }) => "Remove",
        Request::Disruptive(Disruptive::Defragment { .. }) => "Defragment",
        Request::Harmless(action) => match action {
            Action::Etcd { call, .. } => match call {
                Call::AddLearner { .. } => "AddLearner",
                Call::Promote(_) => "Promote",
                Call::RemoveLearner(_) => "Remove",
                Call::MoveLeader(_) => "MoveLeader",
                Call::EnableDowngrade(_) => "DowngradeEnabled",
                Call::CancelDowngrade => "DowngradeEnded",
                Call::DisarmCorrupt(_) | Call::DisarmSpace(_) => "AlarmDisarmed",
                Call::Compact(_) => "HistoryCompacted",
                Call::Lock(_) | Call::RenewLock | Call::Unlock => return None,
            },
            Action::DiscardPod(_, plan::Discard::Paused) => "Stop",
            Action::Delete(it) if it.kind == Kind::PersistentVolumeClaim => "DeleteVolume",
            Action::Edit(_, edits) if matches!(edits[..], [Edit::Size(_)]) => "GrowVolume",
            Action::Create(_)
            | Action::CheckPod(_)
            | Action::Edit(..)
            | Action::Delete(_)
            | Action::DiscardPod(..)
            | Action::ForceDelete(_)
            | Action::Account { .. }
            | Action::WriteSecret(..)
            | Action::Announce(_) => return None,
        },
    })
}

#[track_caller]
fn foresees(start: Sim, events: &[Event]) {
    let start = start.settle().after(events);
    let seen = start.observed();
    let existing = Vec::from_iter(seen.objects.members.iter().map(|it| it.meta.name.clone()));
    // The names of new members are drawn at random.
    let line = |word: &str, subject: &str| {
        let member = existing.iter().find(|it| subject.ends_with(*it));
        format!("{word} {}", member.map_or("", String::as_str))
    };
    // Volumes are dealt with side by side, and so in any order.
    let in_order = |mut lines: Vec<String>| {
        lines.sort_by_key(|it| it.contains("Volume").then(|| it.clone()));
        lines
    };

    let forecast = forecast::run(seen);
    assert_eq!(
        forecast.outcome,
        forecast::Outcome::Done,
        "{events:?}: {}",
        forecast.message
    );
    let foreseen = forecast
        .steps
        .iter()
        .map(|it| line(it.action, it.member.as_deref().unwrap_or_default()));
    let end = start.recording().settle();
    let taken = end
        .sent()
        .iter()
        .filter_map(|it| Some(line(word(it)?, it.subject())));
    let taken = in_order(taken.collect());
    assert!(end.has_converged() && !taken.is_empty(), "{events:?}");
    assert_eq!(in_order(foreseen.collect()), taken, "{events:?}");
}

#[test]
fn resizing_and_pausing() {
    for (from, to) in [(1, 3), (3, 5), (5, 3), (3, 1), (3, 0), (1, 0)] {
        foresees(Sim::new(1, from), &[Scale(to)]);
    }
}

#[test]
fn rolling_an_edit() {
    for replicas in [1, 2, 3, 5] {
        foresees(Sim::new(1, replicas), &[GoodEdit, GrowVolumes]);
    }
    foresees(Sim::new(1, 3), &[GoodEdit, Scale(4)]);
}

#[test]
fn replacing_members() {
    foresees(Sim::new(1, 3), &[DeleteMember(0)]);
    foresees(Sim::new(1, 3), &[Maintain(Surge(true)), GoodEdit]);
    foresees(Sim::new(1, 3).in_memory(), &[GoodEdit]);
}

#[test]
fn changing_the_version() {
    for version in [0, 2] {
        foresees(Sim::new(1, 3), &[Maintain(Version(version))]);
    }
}

#[test]
fn defragmenting() {
    for event in [RequestDefrag, Bloat, Fill] {
        foresees(Sim::new(1, 3), &[Maintain(event)]);
        foresees(Sim::new(1, 3), &[Maintain(Enlarge), Maintain(event)]);
    }
}
