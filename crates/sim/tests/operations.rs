//! Each operation, with a crash, a lost reply and a late write at every one of its steps.

mod common;

use common::{healthy, survives_every_interruption};
use plan::Port;
use sim::Backups::*;
use sim::Event::*;
use sim::Maintenance::*;
use sim::Security::*;
use sim::{Event, Others as Other, Sim, Source};

#[test]
fn founding() {
    for start in [
        Sim::new(1, 1),
        Sim::new(1, 3),
        Sim::new(1, 3).in_memory(),
        Sim::new(1, 3).restored(),
    ] {
        survives_every_interruption(start, &[]);
    }
}

#[test]
fn resizing_pausing_and_resuming() {
    for (from, to) in [(1, 3), (3, 5), (5, 3), (3, 1), (3, 0)] {
        survives_every_interruption(healthy(from), &[Scale(to)]);
    }
    survives_every_interruption(healthy(1).after(&[Scale(0)]).settle(), &[Scale(3)]);
}

#[test]
fn rolling_an_edit() {
    for start in [
        healthy(1),
        healthy(3),
        Sim::new(1, 3).in_memory().settle(),
        healthy(3).after(&[BadEdit]).settle(),
    ] {
        survives_every_interruption(start, &[GoodEdit, GrowVolumes]);
    }
}

#[test]
fn repairing() {
    for member in 0..2 {
        for fault in [
            Wipe,
            Damage,
            Alter,
            CrashNode,
            DeleteVolume,
            DeleteMember,
            EndPod,
        ] {
            survives_every_interruption(healthy(3), &[fault(member)]);
        }
    }
    survives_every_interruption(healthy(5), &[Wipe(0), Wipe(1)]);
    survives_every_interruption(healthy(3), &[AddStrayLearner]);
}

#[test]
fn replacing_a_learner_that_never_answers() {
    for start in [healthy(1), healthy(3), Sim::new(1, 3).in_memory().settle()] {
        survives_every_interruption(start, &[HangLearners(1), Scale(4)]);
    }
    survives_every_interruption(healthy(3), &[HangLearners(2), Wipe(0)]);
}

#[test]
fn a_learner_that_lacks_a_log_entry_gets_one_at_once() {
    let sim = healthy(3).after(&[StallLearners, Scale(5)]).run_for(40);
    assert_eq!((sim.status().ready_members, sim.volumes().len()), (5, 5));
    assert!(sim.violation().is_none());
}

#[test]
fn a_silent_learner_is_reported_and_each_successor_gets_twice_as_long() {
    let mut sim = healthy(3).after(&[HangLearners(99), Scale(4)]).run_for(50);
    assert_eq!(sim.volumes().len(), 4);
    // The tries end after 60, 180, 420 and 900 s.
    for (seconds, volumes) in [(100, 5), (200, 6), (500, 7)] {
        sim = sim.run_for(seconds);
        assert_eq!(sim.volumes().len(), volumes);
        let says_so = |it: &_| format!("{it:?}").contains("does not answer");
        assert!(seconds == 100 || sim.status().conditions.iter().any(says_so));
        assert_eq!(sim.status().ready_members, 3);
    }
    sim = sim.after(&[HangLearners(0)]).settle();
    assert!(sim.violation().is_none() && sim.has_converged());
    assert_eq!(sim.volumes().len(), 4);
}

#[test]
fn members_that_left_a_shrinking_cluster_do_not_count_as_tries_of_a_learner() {
    let events = [HangLearners(1), Maintain(Surge(true)), GoodEdit, Scale(1)];
    assert!(healthy(5).after(&events).run_for(400).has_converged());
}

#[test]
fn rebuilding_from_volumes() {
    survives_every_interruption(healthy(3), &[PurgeMembers, WipeStatuses, DeleteAllPods]);
    survives_every_interruption(healthy(3), &[Recreate]);
}

#[test]
fn recovering() {
    let lost = |faults: &[Event]| {
        let sim = healthy(3).after(faults).settle();
        assert_eq!(sim.status().phase, "QuorumLost");
        sim
    };
    survives_every_interruption(lost(&[Wipe(0), Wipe(1)]), &[RecoverFromSurvivor]);
    survives_every_interruption(lost(&[Wipe(0), Damage(1)]), &[RecoverFromNamed(2)]);
    survives_every_interruption(lost(&[Wipe(0), Wipe(1), Wipe(2)]), &[RecoverFromBackup]);
    survives_every_interruption(healthy(3), &[RecoverFromBackup]);
}

#[test]
fn a_bad_edit_stops_at_one_member() {
    let sim = healthy(3)
        .after(&[BadEdit])
        .settle()
        .after(&[DeleteAllPods])
        .settle();
    assert_eq!((sim.violation(), sim.status().ready_members), (None, 2));
}

#[test]
fn a_bad_edit_does_not_spread_to_a_member_whose_pod_ends() {
    for member in 0..3 {
        let sim = healthy(3).after(&[BadEdit]).settle();
        let sim = sim.after(&[EndPod(member)]).settle();
        assert_eq!((sim.violation(), sim.status().ready_members), (None, 2));
    }
}

#[test]
fn a_suspended_cluster_takes_a_change_back_to_retain() {
    use api::WhenDeleted::{Delete, Retain};
    let sim = healthy(3).after(&[WhenDeleted(Delete)]).settle();
    let volumes = sim.volumes();
    let sim = sim.after(&[Suspend(true), WhenDeleted(Retain)]).settle();
    assert_eq!(sim.after(&[Recreate]).settle().volumes(), volumes);
}

#[test]
fn an_edit_spares_the_pod_that_holds_a_deleted_volume() {
    survives_every_interruption(healthy(1), &[DeleteVolume(0), GoodEdit]);
}

#[test]
fn a_member_that_only_the_operator_cannot_reach_is_left_alone() {
    let sim = healthy(3);
    let volumes = sim.volumes();
    let sim = sim.after(&[HideNode(0), GoodEdit, Scale(2)]).settle();
    assert_eq!(sim.violation(), None);
    assert!(sim.volumes().contains(&volumes[0]) && sim.status().phase == "Degraded");
}

#[test]
fn of_two_recoveries_of_one_cluster_only_the_first_runs() {
    survives_every_interruption(healthy(3), &[RecoverFromBackup, RecoverFromBackup]);
}

#[test]
fn a_failed_recovery_stays_failed_without_its_status() {
    let sim = healthy(3).after(&[RecoverFromSurvivor]).settle();
    let sim = sim.after(&[Wipe(0), Wipe(1)]).settle();
    let volumes = sim.volumes();
    assert_eq!(sim.after(&[WipeStatuses]).settle().volumes(), volumes);
}

#[test]
fn a_recovery_does_not_wait_for_a_node_that_is_lost_for_good() {
    let sim = healthy(3)
        .after(&[CrashNode(0), DeleteVolume(0), Wipe(1)])
        .settle();
    survives_every_interruption(sim, &[RecoverFromBackup]);
}

#[test]
fn the_user_settles_a_dispute_that_keeps_a_sound_member_down() {
    let sim = healthy(3).after(&[Alter(0), KillEtcd(1)]).settle();
    assert_eq!(sim.status().conditions[0].reason, "DataDiverged");
    let sim = sim.after(&[DeleteMember(0), DeletePod(0)]).settle();
    assert!(sim.has_converged() && sim.violation().is_none());
}

#[test]
fn a_pause_says_which_member_is_on_a_lost_node() {
    let sim = healthy(1).after(&[Wipe(0)]).settle();
    let status = sim.after(&[CrashNode(0), Scale(0)]).settle().status();
    assert!(
        status.conditions[0].message.contains("node that is lost"),
        "{status:?}"
    );
}

fn secured(source: Source) -> Sim {
    Sim::new(1, 3).secured(source, true).settle()
}

#[test]
fn founding_with_tls_and_auth() {
    for source in [Source::Managed, Source::Secrets, Source::CertManager] {
        survives_every_interruption(Sim::new(1, 3).secured(source, true), &[]);
    }
}

#[test]
fn replacing_both_cas() {
    let events = [
        ReplaceCa(Port::Client),
        ReplaceCa(Port::Peer),
        DropRetiredCas,
    ]
    .map(Secure);
    survives_every_interruption(secured(Source::Managed), &events);
    let events = [
        UseForClients(Source::CertManager, false),
        UseForPeers(Source::Managed),
    ]
    .map(Secure);
    survives_every_interruption(secured(Source::Secrets), &events);
}

#[test]
fn changing_passwords_and_users() {
    let start = secured(Source::Secrets)
        .after(&[Secure(PutUser(0))])
        .settle();
    survives_every_interruption(
        start,
        &[ChangePassword, DeleteUser(0), PutUser(1), PutUser(2)].map(Secure),
    );
}

#[test]
fn renewal_restarts_no_one_even_after_expiry_or_while_suspended() {
    let start = secured(Source::Managed);
    for events in [
        &[Secure(Age(70))][..],
        &[Secure(Age(100))],
        &[Suspend(true), Secure(Age(70))],
        &[Secure(LoseCertificates)],
    ] {
        let renewed = start.clone().after(events).settle();
        assert_ne!(renewed.status().tls, start.status().tls, "{events:?}");
        let end = renewed.after(&[Suspend(false)]).settle();
        assert!(
            end.has_converged() && end.violation().is_none(),
            "{events:?}"
        );
        assert_eq!(end.pods(), start.pods(), "{events:?}");
    }
}

#[test]
fn a_broken_secret_changes_nothing_and_members_still_come_back() {
    let start = secured(Source::Secrets);
    let end = start
        .clone()
        .after(&[Secure(Break(Port::Peer)), DeletePod(0)])
        .settle();
    let status = end.status();
    assert_eq!(
        (status.phase.as_str(), status.ready_members, status.tls),
        ("Blocked", 3, start.status().tls)
    );
    assert_eq!(status.conditions[0].reason, "SecretKeyMissing");
}

#[test]
fn upgrading_and_downgrading() {
    let surging = healthy(1).after(&[Maintain(Surge(true))]);
    for start in [healthy(1), healthy(3), surging] {
        for version in [0, 2] {
            survives_every_interruption(start.clone(), &[Maintain(Version(version))]);
        }
    }
}

#[test]
fn a_change_of_version_is_reverted_at_any_moment() {
    for start in [healthy(3), Sim::new(1, 3).in_memory().settle()] {
        for (version, seconds) in [0, 2]
            .into_iter()
            .flat_map(|it| (0..40).map(move |seconds| (it, seconds)))
        {
            let half_way = start
                .clone()
                .recording()
                .after(&[Maintain(Version(version))])
                .run_for(seconds);
            let end = half_way.after(&[Maintain(Version(1))]).settle();
            assert!(
                end.has_converged() && end.violation().is_none(),
                "{}",
                end.transcript()
            );
        }
    }
}

#[test]
fn a_skipped_minor_or_a_withheld_slot_restarts_no_one() {
    let start = healthy(3).after(&[Maintain(Version(0))]).settle();
    for (events, words) in [
        (&[Maintain(Version(2))][..], "3.6.11 or a later 3.6"),
        (
            &[
                Maintain(WithholdDisruptionSlot(true)),
                GoodEdit,
                Maintain(RequestDefrag),
            ],
            "other clusters",
        ),
    ] {
        let end = start.clone().after(events).settle();
        assert_eq!(end.pods(), start.pods());
        assert!(
            end.status().conditions[0].message.contains(words),
            "{:?}",
            end.status()
        );
    }
    assert!(
        start
            .after(&[Maintain(WithholdDisruptionSlot(true)), Wipe(0)])
            .settle()
            .has_converged()
    );
}

#[test]
fn surging_with_and_without_room() {
    for room in [4, 3] {
        survives_every_interruption(
            healthy(3),
            &[Maintain(LimitRoom(room)), Maintain(Surge(true)), GoodEdit],
        );
    }
}

#[test]
fn defragmenting_and_clearing_the_alarm() {
    for (replicas, event) in [(3, Bloat), (3, Fill), (1, Fill), (1, RequestDefrag)] {
        survives_every_interruption(healthy(replicas), &[Maintain(event)]);
    }
    let sole = healthy(1).recording().after(&[Maintain(Bloat)]).settle();
    assert!(!sole.transcript().contains("defragment"));
}

#[test]
fn a_large_member_is_defragmented_in_a_restart_unless_that_would_pause_or_lose_data() {
    let large = |start: Sim| start.settle().after(&[Maintain(Enlarge)]).settle();
    survives_every_interruption(large(Sim::new(1, 3)), &[Maintain(Bloat)]);
    for (start, restarts) in [
        (Sim::new(1, 3), true),
        (Sim::new(1, 2), false),
        (Sim::new(1, 3).in_memory(), false),
        (Sim::new(1, 3).after(&[Maintain(Surge(true))]), false),
    ] {
        let start = large(start);
        let end = start
            .clone()
            .recording()
            .after(&[Maintain(RequestDefrag)])
            .settle();
        let transcript = end.transcript();
        assert!(
            end.has_converged() && transcript.contains("Complete: defragmented"),
            "{transcript}"
        );
        assert_eq!(end.pods() != start.pods(), restarts, "{transcript}");
        assert_eq!(
            transcript.contains(": defragment "),
            !restarts,
            "{transcript}"
        );
        assert!(!transcript.contains("(Degraded"), "{transcript}");
    }
}

#[test]
fn altered_data_in_a_large_cluster_is_found_without_a_scan() {
    let start = healthy(3).after(&[Maintain(Enlarge)]).settle();
    let end = start.recording().after(&[Alter(0)]).settle();
    assert!(end.has_converged() && end.transcript().contains("data that differs"));
}

#[test]
fn compacting_before_the_alarm_and_under_it() {
    for replicas in [1, 3] {
        survives_every_interruption(healthy(replicas), &[Maintain(Churn), Maintain(Fill)]);
        let end = healthy(replicas)
            .recording()
            .after(&[Maintain(Churn)])
            .settle();
        assert_eq!(
            end.transcript().matches("Event HistoryCompacted").count(),
            1
        );
    }
}

#[test]
fn planned_work_never_makes_it_degraded() {
    for replicas in [1, 2, 3] {
        for events in [
            &[GoodEdit][..],
            &[Maintain(RequestDefrag)],
            &[Maintain(Surge(true)), GoodEdit],
        ] {
            let transcript = healthy(replicas)
                .recording()
                .after(events)
                .settle()
                .transcript();
            assert!(
                transcript.contains("(Updating")
                    && !transcript.contains("(Degraded")
                    && !transcript.contains("(QuorumLost"),
                "{transcript}"
            );
        }
    }
}

#[test]
fn a_cordon_moves_the_leader_and_a_memory_member() {
    for (start, moves_pod) in [
        (healthy(3), false),
        (Sim::new(1, 3).in_memory().settle(), true),
    ] {
        let end = start.clone().after(&[Maintain(Cordon(0))]).settle();
        assert!(end.has_converged());
        assert_ne!(end.status().leader, start.status().leader);
        assert_eq!(end.pods() != start.pods(), moves_pod);
    }
}

#[test]
fn a_sole_member_s_downgrade_that_cannot_start_stops_and_takes_a_correction() {
    let stopped = healthy(1).after(&[Maintain(Version(0)), BadEdit]).settle();
    assert_eq!(stopped.violation(), None);
    assert!(stopped.after(&[GoodEdit]).settle().has_converged());
}

#[test]
fn a_ca_is_replaced_while_the_version_is_refused() {
    let start = secured(Source::Managed)
        .after(&[Maintain(Version(0))])
        .settle();
    let end = start
        .clone()
        .after(&[Maintain(Version(2)), Secure(ReplaceCa(Port::Peer))])
        .settle();
    let authorities = |sim: &Sim| sim.status().tls.unwrap().peer.unwrap().authorities;
    assert_eq!(
        (authorities(&end).len(), &*end.status().current_version),
        (1, "3.5.37")
    );
    assert_ne!(authorities(&end), authorities(&start));
}

#[test]
fn backing_up_and_restoring_by_itself() {
    let backed_up = healthy(3).after(&[Backup(Ask(true))]).settle();
    survives_every_interruption(healthy(3), &[Backup(Ask(true))]);
    for event in [SkipDays(1), MoveFolder, Ask(false), WipeAll] {
        survives_every_interruption(backed_up.clone(), &[Backup(event)]);
    }
}

fn says(sim: &Sim, reason: &str) -> bool {
    sim.status().conditions.iter().any(|it| it.reason == reason)
}

#[test]
fn taking_over() {
    let paused = healthy(1).after(&[Scale(0)]).settle();
    for start in [healthy(3), Sim::new(1, 3).in_memory().settle(), paused] {
        survives_every_interruption(start, &[HandOver]);
    }
    survives_every_interruption(healthy(3), &[HandOver, DeleteMember(1)]);
    survives_every_interruption(healthy(3), &[HandOver, Recreate]);
}

#[test]
fn a_shrinking_cluster_loses_the_member_that_was_deleted() {
    let before = healthy(3);
    for pick in 0..3 {
        let end = before
            .clone()
            .after(&[Scale(2), DeleteMember(pick)])
            .settle();
        assert!(end.has_converged());
        assert!(end.pods().iter().all(|it| before.pods().contains(it)));
    }
}

#[test]
fn members_that_lag_stay_as_they_are_until_the_spec_is_edited() {
    let before = healthy(3);
    let lag = [GoodEdit, GrowVolumes, Maintain(Version(0)), HandOver];
    let taken = before.clone().after(&lag).settle();
    assert_eq!(
        (taken.pods(), taken.volumes()),
        (before.pods(), before.volumes())
    );
    assert!(says(&taken, "Drifted") && says(&taken, "AdoptedPodsUnsealed"));

    let rolled = taken.after(&[GoodEdit]).settle();
    assert!(rolled.has_converged() && !says(&rolled, "Drifted") && says(&rolled, "Sealed"));
    assert!(rolled.pods().iter().all(|pod| !before.pods().contains(pod)));
    assert_eq!(rolled.volumes(), before.volumes());
}

#[test]
fn joining_sharing_and_retiring() {
    survives_every_interruption(Sim::new(1, 1).joining(3), &[Others(Other::RetireAll)]);
    let side = Sim::new(1, 1)
        .joining(2)
        .after(&[Others(Other::Advertise(1))])
        .settle();
    for events in [
        &[GoodEdit, Others(Other::Restart(0))][..],
        &[Wipe(0)],
        &[DeleteMember(0)],
        &[Scale(0)],
        &[Others(Other::DeleteCluster)],
    ] {
        survives_every_interruption(side.clone(), events);
    }
    let deleted = side.clone().after(&[Others(Other::DeleteCluster)]).settle();
    assert_eq!(deleted.volumes(), side.volumes());
}

#[test]
fn a_member_that_cannot_join_is_taken_out_again() {
    let failed = Sim::new(1, 3).joining(3).after(&[BadEdit]).run_for(200);
    assert!(says(&failed, "JoinFailed") && failed.pods().is_empty() && failed.volumes().is_empty());
    assert_eq!(failed.status().cluster_id, "");
    assert!(failed.after(&[GoodEdit]).settle().has_converged());
}

#[test]
fn a_side_takes_its_turn_under_a_space_alarm() {
    let side = Sim::new(1, 1).joining(2).settle();
    let end = side.clone().after(&[Maintain(Fill), GoodEdit]).run_for(400);
    assert_eq!(end.violation(), None);
    assert_ne!(end.pods(), side.pods());
}

#[test]
fn leadership_moves_on_request() {
    let moved = |pick| {
        healthy(3)
            .after(&[MoveLeader(pick)])
            .settle()
            .status()
            .leader
    };
    assert_eq!(
        std::collections::BTreeSet::from_iter((0..3).map(moved)).len(),
        3
    );
}

#[test]
fn reverting_the_first_edit_after_a_takeover_is_an_edit_too() {
    let taken = healthy(1).after(&[HandOver]).settle();
    let broken = taken.after(&[BadEdit]).settle();
    assert!(!broken.has_converged());
    assert!(broken.after(&[RevertEdits]).settle().has_converged());
}

#[test]
fn volumes_grow_ahead_of_need_and_a_successor_gets_the_grown_size() {
    let allowed = healthy(3).after(&[Maintain(AllowGrowth)]).settle();
    assert_eq!(allowed.volume_sizes(), [1024; 3]);
    survives_every_interruption(allowed.clone(), &[Maintain(Bloat)]);
    let grown = allowed.after(&[Maintain(Bloat)]).settle();
    assert_eq!(grown.pods(), healthy(3).pods());
    let replaced = grown.after(&[DeleteMember(0)]).settle();
    assert_eq!(replaced.volume_sizes(), [2048; 3]);
}

#[test]
fn a_recovery_with_no_volume_left_gets_room_for_the_whole_quota() {
    let grown = healthy(1).after(&[Maintain(AllowGrowth)]).settle();
    let lost = grown.after(&[DeleteVolume(0), DeleteAllPods]).settle();
    assert_eq!(lost.volume_sizes(), [0; 0]);
    assert_eq!(
        lost.after(&[RecoverFromBackup]).settle().volume_sizes(),
        [4096]
    );
}
