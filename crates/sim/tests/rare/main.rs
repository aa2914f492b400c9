//! Runs that the planner has got wrong, and that few random seeds come near.
//! Each is played with many different mishaps, so that it outlasts a change of the random draws.

mod shared;

use sim::Backups::*;
use sim::Event::*;
use sim::Maintenance::*;
use sim::Move::*;
use sim::{Move, Security, Sim, Source};

fn keeps_the_promises(script: &[Move]) {
    keeps_them_with(0..30, script);
}

/// For a fault that needs one write to land late at just the wrong moment, as these seeds arrange.
fn keeps_them_with(seeds: impl IntoIterator<Item = u64>, script: &[Move]) {
    for seed in seeds {
        let play = |sim: Sim| sim.play(script);
        assert!(
            play(Sim::new(seed, 3)).violation().is_none(),
            "seed {seed}:\n{}",
            play(Sim::new(seed, 3).recording()).transcript()
        );
    }
}

#[test]
fn a_bad_edit_while_a_memory_member_is_replaced() {
    keeps_the_promises(&[
        Replicas(3),
        InMemory,
        Do(Backup(Ask(true))),
        Ticks(&[2, 2, 2, 2, 2]),
        Rough,
        Do(DeleteMember(8)),
        Ticks(&[1, 1, 1]),
        Do(BadEdit),
        Ticks(&[2, 1]),
        Do(Backup(DeleteAgents)),
    ]);
}

#[test]
fn a_pause_after_every_disk_is_lost() {
    keeps_the_promises(&[
        Replicas(3),
        Do(Backup(Ask(true))),
        SecondOperator,
        Ticks(&[2, 2, 2, 2, 2]),
        Rough,
        Do(Backup(WipeAll)),
        Ticks(&[1, 1, 25]),
        Do(Scale(0)),
        Do(Backup(DeleteAllVolumes)),
        Ticks(&[1, 25, 5, 25, 1]),
        Do(Backup(DeleteSnapshots)),
        Ticks(&[1, 1, 1, 1, 1]),
    ]);
}

#[test]
fn every_disk_is_lost_soon_after_a_rebuild() {
    keeps_the_promises(&[
        Replicas(3),
        Do(Backup(Ask(true))),
        SecondOperator,
        Rough,
        Ticks(&[1]),
        Do(Recreate),
        Ticks(&[1]),
        Do(Backup(StoreDown(false))),
        Ticks(&[1, 2, 1]),
        Do(GrowVolumes),
        Ticks(&[1, 1]),
        Do(Backup(WipeAll)),
        Ticks(&[1, 5]),
        Do(EndPod(49)),
        Ticks(&[1, 1, 1]),
    ]);
}

#[test]
fn altered_data_while_shrinking_past_a_lost_node() {
    keeps_the_promises(&[
        Replicas(3),
        Restored,
        Ticks(&[2, 2, 2, 2, 2]),
        Rough,
        Do(GoodEdit),
        Ticks(&[25, 2, 1, 25, 1]),
        Do(CrashNode(21)),
        Ticks(&[5]),
        Do(HideNode(46)),
        Ticks(&[5, 25, 1, 25, 2, 2, 1, 1, 2, 5, 5]),
        Do(Scale(1)),
        Ticks(&[2, 5, 1]),
        Do(Alter(33)),
        Ticks(&[1, 1, 1, 1, 1, 1, 1, 1, 1]),
    ]);
}

#[test]
fn every_volume_is_deleted_twice() {
    keeps_the_promises(&[
        Replicas(3),
        Do(Backup(Ask(true))),
        Ticks(&[2, 2, 2, 2, 2]),
        Rough,
        Ticks(&[2, 1, 1, 5, 5, 1, 2, 25, 1, 5, 1, 1, 2]),
        Do(Scale(2)),
        Ticks(&[2]),
        Do(Backup(DeleteAllVolumes)),
        Ticks(&[1, 25, 5, 5, 1, 5, 2, 1, 5, 1, 1, 1, 5, 5]),
        Do(Backup(WipeAll)),
        Ticks(&[25, 2, 5]),
        Do(Backup(DeleteAllVolumes)),
        Ticks(&[25, 5, 1, 2, 1, 5, 1, 2, 1, 1]),
        Do(Maintain(Version(1))),
        Ticks(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
    ]);
}

#[test]
fn every_disk_is_lost_while_members_are_replaced() {
    keeps_the_promises(&[
        Replicas(1),
        Do(Backup(Ask(true))),
        SecondOperator,
        Ticks(&[2, 2, 2, 2, 2]),
        Rough,
        Ticks(&[5, 1]),
        Do(Scale(4)),
        Ticks(&[2, 2, 1, 2, 2, 1, 1, 25, 5, 25, 5]),
        Do(DeleteMember(21)),
        Ticks(&[1, 1]),
        Do(Backup(WipeAll)),
        Ticks(&[2, 1, 1]),
        Do(DeleteMember(27)),
        Ticks(&[1, 1, 1, 1, 1, 1, 1, 1, 1]),
    ]);
}

#[test]
fn a_full_sole_member_gets_a_bad_edit() {
    keeps_the_promises(&[
        Replicas(2),
        SecondOperator,
        Ticks(&[2, 2, 2, 2, 2]),
        Rough,
        Ticks(&[2]),
        Do(Scale(1)),
        Do(Maintain(RequestDefrag)),
        Ticks(&[25, 1, 1, 1, 1, 5, 1, 5, 1, 2]),
        Do(Maintain(Fill)),
        Ticks(&[1, 1, 1, 1, 2, 5]),
        Do(BadEdit),
        Ticks(&[5, 5]),
        Do(DeletePod(33)),
    ]);
}

#[test]
fn a_bad_edit_is_corrected_while_suspended() {
    keeps_the_promises(&[
        Replicas(3),
        Ticks(&[2, 2, 2, 2, 2]),
        Rough,
        Ticks(&[25, 2]),
        Do(BadEdit),
        Ticks(&[2, 1, 2, 2]),
        Do(CutNode(20)),
        Do(Suspend(true)),
        Ticks(&[1, 2, 2, 5, 1, 1, 5, 2, 2]),
        Do(Suspend(true)),
        Ticks(&[25, 25, 2, 1, 1, 1, 1, 2]),
        Do(GoodEdit),
        Ticks(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
    ]);
}

#[test]
fn faults_and_a_bad_edit_during_the_founding() {
    keeps_the_promises(&[
        Replicas(3),
        SecondOperator,
        Rough,
        Do(Wipe(42)),
        Ticks(&[1]),
        Do(DeleteMember(3)),
        Do(Scale(2)),
        Ticks(&[2, 1, 1]),
        Do(BadEdit),
        Ticks(&[25]),
        Do(Drain(34)),
        Ticks(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
    ]);
}

#[test]
fn a_node_and_a_disk_are_lost_during_the_founding() {
    keeps_the_promises(&[
        Replicas(5),
        SecondOperator,
        Rough,
        Ticks(&[2, 1, 25, 2, 25, 1, 1, 1, 5, 1, 5, 25, 1]),
        Do(Scale(2)),
        Ticks(&[2, 2, 2, 1, 25, 1, 25, 1]),
        Do(GoodEdit),
        Ticks(&[2]),
        Do(CrashNode(58)),
        Ticks(&[2]),
        Do(Wipe(0)),
        Do(GrowVolumes),
        Ticks(&[1]),
    ]);
}

#[test]
fn a_lower_snapshot_count_for_a_sole_voter_with_a_learner() {
    keeps_the_promises(&[
        Replicas(1),
        Ticks(&[2, 2, 2, 2, 2]),
        Rough,
        Do(DeleteMember(0)),
        Ticks(&[2]),
        Do(GoodEdit),
        Ticks(&[1, 1, 1, 5, 5]),
    ]);
}

#[test]
fn a_founder_is_flushed_before_a_removal_though_its_seal_is_late() {
    keeps_them_with([38538], &[Rough, Ticks(&[1, 5, 1, 1, 1])]);
}

#[test]
fn a_recovery_of_a_suspended_cluster_that_is_yet_to_be_taken_over() {
    keeps_the_promises(&[
        Settle,
        Do(HandOver),
        Do(Suspend(true)),
        Do(RecoverFromBackup),
        Ticks(&[1; 3]),
    ]);
}

#[test]
fn a_peer_ca_is_kept_while_a_member_only_dials_with_tls() {
    keeps_them_with(
        [39538],
        &[
            Replicas(3),
            Ticks(&[2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 1, 2]),
            Do(Secure(Security::ServeBoth(Source::Managed))),
            Ticks(&[1, 1, 25, 1, 1, 25, 1, 1, 1, 25, 1, 1, 5, 25, 1]),
            Do(Secure(Security::UseForPeers(Source::Secrets))),
            Ticks(&[1, 5, 1, 2, 25]),
            Do(Secure(Security::UseForPeers(Source::CertManager))),
            Ticks(&[25, 1]),
            Do(Scale(5)),
            Ticks(&[1, 1, 1, 1, 25, 2, 1, 1, 1, 1, 25, 1]),
        ],
    );
}

#[test]
fn a_pod_behind_a_silent_kubelet_is_not_deleted_for_its_certificates() {
    keeps_them_with(
        [76115],
        &[
            Replicas(5),
            Secured(Source::Managed, true),
            SecondOperator,
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 25, 2, 1, 25, 25, 1]),
            Do(CutNode(36)),
            Do(Secure(Security::Age(2500))),
            Ticks(&[1, 5, 1]),
            Do(EndPod(29)),
            Do(Secure(Security::ReplaceCa(plan::Port::Client))),
            Ticks(&[1, 1]),
        ],
    );
}

#[test]
fn a_founder_that_got_an_older_version_than_the_rest() {
    keeps_them_with(
        [191526],
        &[
            Replicas(3),
            Secured(Source::Managed, true),
            Rough,
            Do(RecoverFromSurvivor),
            Ticks(&[5, 1, 5]),
            Do(Maintain(Version(0))),
            Ticks(&[1, 25, 5]),
        ],
    );
}

#[test]
fn a_learner_that_etcd_blames_is_not_promoted() {
    let mut blamed = 0;
    for seed in 0..10 {
        let mut sim = Sim::new(seed, 3).settle().after(&[Scale(4)]);
        while sim.pods().len() < 4 {
            sim = sim.run_for(1);
        }
        let sim = sim.recording().run_kubelets().run_kubelets();
        let transcript = sim.after(&[Alter(3)]).settle().transcript();
        // In the other runs, etcd notices nothing.
        if let Some((before, _)) = transcript.split_once("disarm the CORRUPT alarm") {
            assert!(
                before.contains("from etcd") && !before.contains("promote"),
                "{transcript}"
            );
            blamed += 1;
        }
    }
    assert!(blamed > 0);
}

#[test]
fn a_go_pod_that_is_being_collected_blocks_nothing() {
    keeps_them_with(
        [286196],
        &[
            Replicas(5),
            Settle,
            Do(HandOver),
            SecondOperator,
            Rough,
            Do(CrashNode(43)),
            Ticks(&[1]),
            Do(Recreate),
            Ticks(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
        ],
    );
}

#[test]
fn trust_is_reported_broken_when_the_operator_cannot_dial() {
    keeps_them_with(
        [302659],
        &[
            Replicas(3),
            Secured(Source::CertManager, false),
            Rough,
            Ticks(&[25, 5, 1, 5, 2, 25]),
            Do(Secure(Security::UseForClients(Source::CertManager, false))),
            Ticks(&[5, 5, 5, 1]),
            Do(Secure(Security::LoseCertificates)),
            Ticks(&[1, 1]),
            Do(Secure(Security::UseForClients(Source::Managed, false))),
        ],
    );
}

#[test]
fn a_late_member_object_does_not_make_the_last_go_pod_suspect() {
    keeps_them_with(
        [560884],
        &[
            Replicas(5),
            Settle,
            Do(HandOver),
            Rough,
            Ticks(&[25, 1, 25, 1, 5, 5, 1, 2, 2]),
            Do(PurgeMembers),
            Ticks(&[1]),
            Do(Scale(1)),
        ],
    );
}

#[test]
fn a_recovery_ends_beside_a_go_pod_on_a_lost_node() {
    keeps_them_with(
        [579956],
        &[
            Replicas(2),
            Settle,
            Do(HandOver),
            SecondOperator,
            Rough,
            Ticks(&[1]),
            Do(CrashNode(50)),
            Ticks(&[2, 5, 1, 25, 2, 1, 1, 1, 1]),
            Do(RecoverFromBackup),
            Ticks(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
        ],
    );
}

#[test]
fn a_silent_member_that_the_quorum_may_need_is_not_restarted() {
    keeps_them_with(
        [601676],
        &[
            Replicas(3),
            SecondOperator,
            Rough,
            Ticks(&[2, 1, 5, 1, 5, 25, 5]),
            Do(CutNode(25)),
            Ticks(&[25]),
            Do(HideNode(56)),
            Ticks(&[1, 25, 1, 1, 1, 1, 5, 1, 1, 5, 1]),
            Do(KillEtcd(25)),
            Ticks(&[1, 25, 25, 25, 1, 1]),
        ],
    );
}

#[test]
fn the_last_newer_member_of_a_downgrade_is_replaced() {
    keeps_them_with(
        [619837],
        &[
            Replicas(3),
            Do(Backup(Ask(true))),
            SecondOperator,
            Ticks(&[2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 2]),
            Do(Maintain(Version(0))),
            Ticks(&[2, 25, 1, 1, 25, 1, 1, 1, 2, 2, 1]),
            Do(Alter(48)),
            Ticks(&[1, 1]),
        ],
    );
}

#[test]
fn no_second_upgrade_before_the_first_is_known_to_have_run() {
    keeps_them_with(
        [623680],
        &[
            Replicas(1),
            Do(Maintain(Version(0))),
            Ticks(&[2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 5, 2, 1, 2, 1, 1, 25, 1, 2, 1, 25]),
            Do(Maintain(Version(1))),
            Ticks(&[1]),
            Do(DeleteMember(45)),
            Do(Maintain(Version(2))),
        ],
    );
}

#[test]
fn a_member_that_has_just_started_is_not_deleted_for_its_certificates() {
    keeps_them_with(
        [631491],
        &[
            Replicas(3),
            Secured(Source::Managed, true),
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[25, 2]),
            Do(Traffic(30000)),
            Do(EndPod(45)),
            Ticks(&[2, 1, 1, 25, 1, 1, 5, 1, 1, 1, 1, 1, 1, 25, 1]),
            Do(Secure(Security::UseForPeers(Source::Managed))),
            Ticks(&[1, 1, 5, 1, 1, 1]),
            Do(Recreate),
            Ticks(&[5, 1, 1]),
            Do(Secure(Security::Age(2500))),
            Ticks(&[1, 1, 1, 1, 1, 1, 1, 1]),
        ],
    );
}

#[test]
fn a_member_that_has_just_lost_quorum_is_not_deleted_for_its_certificates() {
    keeps_them_with(
        [810235],
        &[
            Replicas(3),
            Secured(Source::Managed, false),
            Rough,
            Ticks(&[1, 5, 1, 25, 1, 1, 2, 1, 1, 1, 5, 1, 1, 1]),
            Do(Secure(Security::ReplaceCa(plan::Port::Client))),
            Ticks(&[1]),
            Do(Secure(Security::LoseCertificates)),
            Do(KillEtcd(29)),
        ],
    );
}

#[test]
fn a_member_is_lost_just_before_a_downgrade_ends() {
    keeps_them_with(
        [873254],
        &[
            Replicas(3),
            Secured(Source::CertManager, true),
            SecondOperator,
            Ticks(&[2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 1, 1]),
            Do(Maintain(Version(0))),
            Ticks(&[5, 1, 1, 1, 25, 1, 1, 5, 25, 1, 1, 1, 1, 1, 25, 25, 25]),
            Do(CrashNode(27)),
            Ticks(&[2, 1, 1, 1, 1]),
        ],
    );
}

#[test]
fn no_volume_is_deleted_just_before_a_downgrade_rolls() {
    keeps_them_with(
        [793256],
        &[
            Replicas(5),
            Ticks(&[2; 5]),
            Rough,
            Do(Scale(1)),
            Ticks(&[1, 25, 25, 1, 5, 1, 25, 1, 2, 1, 1, 1, 1, 1, 5]),
            Do(Maintain(Version(0))),
            Ticks(&[1; 6]),
        ],
    );
}

#[test]
fn no_learner_is_promoted_while_a_defragmentation_is_on_its_way() {
    keeps_them_with(
        [480416],
        &[
            Replicas(1),
            InMemory,
            Do(Maintain(Version(0))),
            Ticks(&[2; 5]),
            Rough,
            Ticks(&[5, 2, 25, 1, 1, 1, 2, 25, 1, 1]),
            Do(Maintain(Surge(true))),
            Ticks(&[2, 2, 25]),
            Do(Maintain(Fill)),
            Ticks(&[1; 3]),
            Do(Maintain(Version(1))),
            Ticks(&[1; 5]),
        ],
    );
}
