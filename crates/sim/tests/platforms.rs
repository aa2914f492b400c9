//! TLS on a running cluster, maintenance windows, scheduled defragmentation, and data that is taken up.

mod common;

use common::{healthy, survives_every_interruption};
use plan::Port;
use sim::Event::*;
use sim::Maintenance::*;
use sim::Security::*;
use sim::{Backups, Sim, Source};

fn condition(sim: &Sim, kind: &str) -> (String, String) {
    let found = sim
        .status()
        .conditions
        .into_iter()
        .find(|it| it.type_ == kind);
    found.map(|it| (it.status, it.reason)).unwrap_or_default()
}

fn accepts(sim: &Sim) -> [String; 2] {
    let tls = sim.status().tls.unwrap_or_default();
    [tls.client, tls.peer].map(|it| it.unwrap_or_default().accepts)
}

fn waiting(sim: &Sim) -> Vec<String> {
    sim.status().maintenance.unwrap_or_default().waiting
}

fn serving_throughout(mut sim: Sim) -> Sim {
    for _ in 0..400 {
        sim = sim.run_for(1);
        assert!(sim.is_available(), "{}", sim.transcript());
    }
    assert!(sim.has_converged(), "{}", sim.transcript());
    sim
}

#[test]
fn both_ports_gain_tls_while_the_cluster_serves() {
    let starts = [
        healthy(3),
        healthy(1).after(&[Maintain(Surge(true))]),
        Sim::new(1, 3).in_memory().settle(),
        healthy(3).after(&[HandOver]).settle(),
        healthy(3).after(&[Backup(Backups::Ask(true))]).settle(),
    ];
    for start in starts {
        for source in [Source::Managed, Source::Secrets, Source::CertManager] {
            let edits = [Secure(ServeBoth(source)), Secure(UseForPeers(source))];
            let both = serving_throughout(start.clone().recording().after(&edits));
            assert_eq!(accepts(&both), ["Both", "TLS"]);
            assert_eq!(both.status().cluster_id, start.status().cluster_id);
            let closed = serving_throughout(both.clone().after(&[Secure(ClosePlaintext)]));
            assert_eq!(accepts(&closed), ["TLS", "TLS"]);
            let undone = serving_throughout(both.after(&[Secure(RemoveClientTls)]));
            assert!(
                undone
                    .observed()
                    .objects
                    .pods
                    .iter()
                    .all(|it| !it.trust.serves_clients)
            );
        }
    }
}

#[test]
fn gaining_tls_survives_every_interruption() {
    let on_3_7 = Sim::new(1, 1).after(&[Maintain(Version(2))]).settle();
    let edits = [ServeBoth(Source::Managed), UseForPeers(Source::Managed)];
    survives_every_interruption(on_3_7, &edits.map(Secure));
}

#[test]
fn a_source_that_is_broken_from_the_start_stops_no_repair() {
    for (edit, port) in [
        (ServeBoth(Source::Secrets), Port::Client),
        (UseForPeers(Source::Secrets), Port::Peer),
    ] {
        let start = healthy(3);
        let blocked = start
            .clone()
            .after(&[Secure(edit), Secure(Break(port))])
            .settle();
        assert_eq!(
            (blocked.status().phase, blocked.pods()),
            ("Blocked".into(), start.pods())
        );
        let healed = blocked
            .after(&[Wipe(0)])
            .settle()
            .after(&[DeleteAllPods])
            .settle();
        assert_eq!(healed.status().ready_members, 3);
        assert!(
            healed
                .after(&[Secure(ReplaceCa(port))])
                .settle()
                .has_converged()
        );
    }
}

#[test]
fn an_earlier_clusters_ca_lets_no_one_in() {
    let start = Sim::new(1, 3).secured(Source::Secrets, false).settle();
    assert_eq!(condition(&start, "DataTakenUp").0, "");
    let old = start.observed().objects.pods[0]
        .trust
        .client
        .clone()
        .unwrap();
    let mut sim = start
        .recording()
        .after(&[Recreate, Secure(Break(Port::Client))])
        .settle();
    assert_eq!(sim.pods(), [""; 0]);
    sim = sim.after(&[Secure(ReplaceCa(Port::Client))]);
    for _ in 0..60 {
        sim = sim.run_for(1);
        let pods = sim.observed().objects.pods;
        assert!(
            pods.iter()
                .all(|it| it.trust.client.as_ref().unwrap().is_disjoint(&old))
        );
    }
    assert!(sim.has_converged());
    assert_eq!(condition(&sim, "DataTakenUp").0, "True");
    assert_eq!(sim.transcript().matches("Event EarlierVolumes").count(), 1);
}

fn closed(sim: Sim) -> Sim {
    sim.after(&[Maintain(Window(Some(48)))])
        .settle()
        .recording()
}

#[test]
fn planned_work_waits_for_the_window_and_says_so() {
    for (start, events, what) in [
        (healthy(3), &[GoodEdit][..], "the restart of"),
        (
            healthy(1),
            &[Maintain(Surge(true)), GoodEdit],
            "the replacement of",
        ),
        (healthy(3), &[Maintain(Version(2))], "the restart of"),
        (healthy(3), &[Maintain(Version(0))], "the change of version"),
        (healthy(3), &[Maintain(RequestDefrag)], "EtcdDefrag"),
        (
            Sim::new(1, 3).secured(Source::Secrets, false).settle(),
            &[Secure(ReplaceCa(Port::Peer))],
            "the restart of",
        ),
    ] {
        let pods = start.pods();
        let held = closed(start).after(events).settle();
        assert_eq!(held.pods(), pods, "{events:?}");
        assert!(waiting(&held)[0].starts_with(what), "{:?}", waiting(&held));
        assert_eq!(
            condition(&held, "Ready"),
            ("True".into(), "WaitingForWindow".into())
        );
        let next = held.status().maintenance.unwrap().next_window.unwrap().0;
        let mut sim = held.skip_hours(47);
        sim = sim
            .clone()
            .run_for(next.duration_since(sim.observed().now).as_secs() as u32 - 1);
        assert_eq!(sim.pods(), pods, "{events:?}");
        let end = sim.settle();
        assert!(
            end.has_converged() && waiting(&end).is_empty(),
            "{}",
            end.transcript()
        );
        assert!(!end.transcript().contains("DeadlineExceeded"));
    }
}

#[test]
fn repairs_and_requests_never_wait_for_a_window() {
    for event in [
        Wipe(0),
        DeleteMember(0),
        Scale(5),
        Scale(1),
        Maintain(Fill),
        CrashNode(0),
    ] {
        let end = closed(healthy(3)).after(&[event]).settle();
        assert!(end.has_converged(), "{event:?}\n{}", end.transcript());
    }
}

#[test]
fn a_replacement_that_has_begun_outlasts_its_window() {
    for seconds in 1..12 {
        let start = closed(healthy(1).after(&[Maintain(Surge(true))]));
        let end = start
            .after(&[GoodEdit, Maintain(Proceed(seconds))])
            .settle();
        assert!(end.has_converged(), "{}", end.transcript());
    }
}

#[test]
fn a_certificate_that_would_expire_first_does_not_wait() {
    for (hours, waits) in [(48, true), (24 * 100, false)] {
        let start = Sim::new(1, 3).secured(Source::Managed, false).settle();
        let events = [
            Maintain(Window(Some(hours))),
            Secure(ReplaceCa(Port::Client)),
        ];
        let end = start.clone().after(&events).settle();
        assert_eq!(
            (end.pods() == start.pods(), end.has_converged()),
            (waits, !waits)
        );
    }
}

#[test]
fn a_policy_runs_once_for_each_time_and_makes_up_none_after_a_suspension() {
    let runs = |sim: &Sim| sim.transcript().matches("create EtcdDefrag hourly").count();
    let an_hour_on = |sim: Sim| sim.skip_hours(1).run_for(30);
    let mut sim = healthy(3)
        .recording()
        .after(&[Maintain(DefragPolicy { suspend: false })])
        .run_for(30);
    assert_eq!(runs(&sim), 0);
    sim = an_hour_on(an_hour_on(sim.skip_hours(5)));
    let objects = sim.observed().objects;
    let status = objects.defrag_policies[0].status.clone().unwrap();
    assert_eq!((runs(&sim), objects.defrags.len()), (2, 1));
    assert!(status.active.is_empty() && status.last_successful_time >= status.last_schedule_time);

    sim = an_hour_on(sim.after(&[Maintain(DefragPolicy { suspend: true })]));
    sim = sim
        .after(&[Maintain(DefragPolicy { suspend: false })])
        .run_for(30);
    assert_eq!(runs(&sim), 2);
    // Its run cannot begin, so later times are skipped.
    sim = an_hour_on(an_hour_on(sim.after(&[Suspend(true)])));
    assert_eq!(runs(&sim), 3);
}

#[test]
fn a_policy_from_before_a_takeover_goes_on() {
    let start = healthy(3)
        .after(&[Maintain(DefragPolicy { suspend: false })])
        .skip_hours(3);
    let defrags = start
        .after(&[HandOver])
        .run_for(60)
        .observed()
        .objects
        .defrags;
    assert_eq!(
        Vec::from_iter(defrags.iter().map(|it| it.phase())),
        [Some(api::DefragPhase::Complete)]
    );
}

#[test]
fn a_ca_that_is_renewed_just_before_it_ends_is_loaded_at_once() {
    let start = Sim::new(1, 3).secured(Source::Managed, false).settle();
    for (days, waits) in [(3000, true), (3648, false)] {
        let events = [Secure(Age(days)), Maintain(Window(Some(24 * 7)))];
        let end = start.clone().after(&events).settle();
        assert_eq!(end.pods() == start.pods(), waits, "{days}");
    }
}

#[test]
fn clients_are_told_only_what_every_member_serves() {
    let has_ca = |sim: &Sim| {
        let secrets = sim.observed().objects.secrets;
        secrets
            .iter()
            .any(|it| it.meta.name.ends_with("-connection") && it.entries.contains_key("ca.crt"))
    };
    let opening = closed(Sim::new(1, 1).secured(Source::Managed, false).settle())
        .after(&[Secure(ServeBoth(Source::Managed))])
        .settle();
    assert_eq!(accepts(&opening)[0], "TLS");
    let both = opening.after(&[Maintain(Window(None))]).settle();
    let paused = both.after(&[Scale(0)]).settle();
    assert!(has_ca(&paused) && accepts(&paused)[0] == "Both");
}

#[test]
fn a_ca_from_before_a_time_without_tls_is_not_trusted_again() {
    let trusted = |sim: &Sim| sim.observed().objects.pods[0].trust.client.clone().unwrap();
    let first = healthy(3)
        .after(&[Secure(ServeBoth(Source::Secrets))])
        .settle();
    let plain = first.clone().after(&[Secure(RemoveClientTls)]).settle();
    let second = plain.after(&[Secure(ServeBoth(Source::Secrets))]).settle();
    assert!(trusted(&first).is_disjoint(&trusted(&second)));
}

#[test]
fn one_requested_replacement_lets_no_other_through() {
    for member in 0..3 {
        let held = closed(healthy(3).after(&[Maintain(Surge(true))]))
            .after(&[GoodEdit])
            .settle();
        let end = held.after(&[DeleteMember(member)]).settle();
        assert_eq!(waiting(&end).len(), 2, "{}", end.transcript());
    }
}

#[test]
fn the_snapshot_before_a_change_of_version_is_taken_in_the_window() {
    let start = closed(healthy(3).after(&[Backup(Backups::Ask(true))]));
    let held = start.after(&[Maintain(Version(2))]).settle();
    let reason = "the version is about to change";
    assert!(!held.transcript().contains(reason));
    let end = held.after(&[Maintain(Proceed(600))]).settle();
    assert!(
        end.transcript().contains(reason) && end.has_converged(),
        "{}",
        end.transcript()
    );
}
