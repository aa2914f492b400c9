//! The runs in which the etcd also has members that the cluster does not run.

use sim::Event::*;
use sim::Move::*;
use sim::Others as Other;

use super::{keeps_the_promises, keeps_them_with};

#[test]
fn shrinking_during_a_join() {
    keeps_the_promises(&[
        Replicas(3),
        Joining(2),
        Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
        Rough,
        Ticks(&[1, 1, 1]),
        Do(Scale(1)),
        Ticks(&[1, 1, 2, 1, 1, 5, 2, 1, 1, 1, 1]),
        Do(Others(Other::Mend)),
        Ticks(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
    ]);
}

#[test]
fn every_pod_is_deleted_during_a_join() {
    keeps_the_promises(&[
        Replicas(3),
        Joining(2),
        Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
        Rough,
        Ticks(&[2, 2, 1, 5, 2, 1, 1, 25]),
        Do(DeleteAllPods),
        Ticks(&[1]),
    ]);
}

#[test]
fn a_late_creation_does_not_take_the_entry_of_the_member_in_its_slot() {
    keeps_them_with(
        [12903],
        &[
            InMemory,
            Joining(1),
            SecondOperator,
            Ticks(&[2; 8]),
            Rough,
            Do(Traffic(30000)),
            Do(Others(Other::Advertise(6))),
            Ticks(&[1; 7]),
        ],
    );
}

#[test]
fn a_late_creation_in_a_slot_that_is_filled_is_given_up() {
    keeps_them_with(
        [88543],
        &[
            Joining(2),
            Ticks(&[2; 8]),
            Rough,
            Ticks(&[1, 1, 25, 1, 25, 1]),
            Do(Others(Other::Advertise(6))),
            Ticks(&[1; 3]),
        ],
    );
}

#[test]
fn a_memory_cluster_that_is_made_again_as_it_joins_names_the_learner_that_it_left() {
    keeps_them_with(
        [50559],
        &[InMemory, Joining(2), Ticks(&[2; 8]), Tick(1), Do(Recreate)],
    );
}

#[test]
fn a_side_that_is_made_again_as_its_last_member_leaves() {
    keeps_them_with(
        [24487],
        &[
            Replicas(1),
            Joining(2),
            Rough,
            Ticks(&[1, 5, 1, 2, 1, 25, 1, 5, 2, 5, 1, 1, 2]),
            Do(Damage(38)),
            Ticks(&[25]),
            Do(CrashNode(57)),
            Ticks(&[2, 2]),
            Do(Recreate),
        ],
    );
}

#[test]
fn the_status_is_wiped_as_a_sides_last_member_leaves() {
    keeps_them_with(
        [178671],
        &[
            Replicas(3),
            InMemory,
            Joining(2),
            SecondOperator,
            Rough,
            Ticks(&[1, 1, 2, 1, 1, 1, 1, 2]),
            Do(Others(Other::Crash(45))),
            Ticks(&[1, 2]),
            Do(Others(Other::Mend)),
            Do(Others(Other::Advertise(6))),
            Ticks(&[1, 5]),
            Do(Others(Other::Advertise(0))),
            Ticks(&[5, 1]),
            Do(WipeStatuses),
        ],
    );
}

#[test]
fn a_retirement_does_not_hide_the_learner_that_is_in_the_way() {
    keeps_them_with(
        [116919],
        &[
            Replicas(5),
            InMemory,
            Joining(2),
            SecondOperator,
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Do(Others(Other::Restart(32))),
            Ticks(&[1, 1, 25, 1, 1, 2]),
            Do(Damage(1)),
            Ticks(&[1, 5, 1, 5, 5, 2, 1, 2, 2]),
            Do(Others(Other::Retire(23))),
            Do(Recreate),
        ],
    );
}

#[test]
fn a_join_names_the_voter_that_an_earlier_cluster_left() {
    keeps_them_with(
        [103599],
        &[
            Replicas(1),
            InMemory,
            Joining(2),
            SecondOperator,
            Ticks(&[2, 2, 2]),
            Rough,
            Do(Recreate),
            Do(Others(Other::Advertise(5))),
        ],
    );
}

#[test]
fn a_side_names_the_voter_that_an_earlier_cluster_left() {
    keeps_them_with(
        [129367],
        &[
            Replicas(3),
            Joining(1),
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 1]),
            Do(DeleteVolume(31)),
            Ticks(&[25, 1, 2]),
            Do(Others(Other::Advertise(5))),
            Ticks(&[1, 1]),
            Do(Recreate),
        ],
    );
}

#[test]
fn a_member_may_start_beside_one_whose_data_is_known_to_be_wrong() {
    keeps_them_with(
        [56975],
        &[
            Replicas(3),
            Joining(1),
            SecondOperator,
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[5, 5]),
            Do(Alter(17)),
            Ticks(&[1, 1, 1, 1, 1, 1, 25, 25]),
            Do(Scale(1)),
            Ticks(&[1, 25, 5]),
            Do(CrashNode(35)),
        ],
    );
}

#[test]
fn a_learner_is_retired_for_a_pause() {
    keeps_them_with(
        [22935],
        &[
            Replicas(5),
            Joining(1),
            SecondOperator,
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 1, 1, 2, 25, 25, 25, 5]),
            Do(Others(Other::Crash(4))),
            Ticks(&[5, 5, 2]),
            Do(AddStrayLearner),
            Ticks(&[1, 2, 1, 5, 5]),
            Do(Others(Other::Retire(27))),
            Ticks(&[1]),
            Do(Scale(0)),
        ],
    );
}

#[test]
fn a_late_pod_does_not_wake_a_paused_side() {
    keeps_them_with(
        [66135],
        &[
            Replicas(3),
            Joining(2),
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 25]),
            Do(Others(Other::Restart(1))),
            Ticks(&[2, 5, 2, 1, 5, 25]),
            Do(DeletePod(1)),
            Ticks(&[1, 5]),
            Do(Scale(0)),
        ],
    );
}

#[test]
fn a_late_addition_that_a_departing_pod_takes_up_is_removed() {
    keeps_them_with(
        [172079],
        &[
            Replicas(5),
            Joining(2),
            Rough,
            Ticks(&[1, 1, 1, 2, 25, 25, 1, 1, 2, 5, 1, 1, 1, 1]),
            Do(Scale(1)),
            Ticks(&[25]),
        ],
    );
}

#[test]
fn a_voter_left_in_one_of_our_slots_is_named() {
    keeps_them_with(
        [229607],
        &[
            Replicas(3),
            Joining(2),
            SecondOperator,
            Rough,
            Ticks(&[1, 2, 1]),
            Do(Others(Other::Advertise(6))),
            Ticks(&[1, 5, 25, 2, 1, 25, 1, 2, 2]),
            Do(DeleteVolume(30)),
            Do(Recreate),
        ],
    );
}

#[test]
fn a_retirement_does_not_wait_for_a_member_that_is_leaving() {
    keeps_them_with(
        [260607],
        &[
            Replicas(3),
            Joining(2),
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 25, 25, 25, 1]),
            Do(Others(Other::Retire(10))),
            Ticks(&[1, 1, 5, 5, 1, 1, 1, 25, 1, 2, 1, 5, 1, 1]),
            Do(Others(Other::Advertise(5))),
            Ticks(&[1]),
            Do(DeletePod(50)),
            Ticks(&[25, 25, 25, 1, 1]),
        ],
    );
}

#[test]
fn an_external_member_with_wrong_data_is_retired_during_a_join() {
    keeps_them_with(
        [597983],
        &[
            Replicas(3),
            Joining(1),
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 1]),
            Do(Alter(27)),
            Ticks(&[25]),
            Do(Alter(2)),
            Ticks(&[25]),
        ],
    );
}

#[test]
fn a_learner_is_retired_ahead_of_a_claimed_voter() {
    keeps_them_with(
        [638311],
        &[
            Replicas(1),
            Joining(2),
            SecondOperator,
            Ticks(&[2, 2, 2, 2, 2, 2, 2, 2]),
            Rough,
            Ticks(&[1, 5, 2, 25]),
            Do(AddStrayLearner),
            Ticks(&[25]),
            Do(Others(Other::RetireAll)),
            Ticks(&[25]),
            Do(Damage(43)),
        ],
    );
}

#[test]
fn an_external_member_with_wrong_data_is_retired_under_an_alarm() {
    keeps_them_with(
        [803599],
        &[
            Replicas(2),
            Joining(1),
            Rough,
            Ticks(&[25, 25, 25, 1, 1, 1]),
            Do(Alter(44)),
            Ticks(&[1, 5, 1, 25]),
            Do(DeleteMember(12)),
            Ticks(&[1, 1]),
            Do(Alter(19)),
        ],
    );
}

#[test]
fn the_lock_lapses_while_a_retirement_waits_for_a_dispute() {
    keeps_them_with(
        [884351],
        &[
            Replicas(1),
            InMemory,
            Joining(3),
            SecondOperator,
            Ticks(&[2; 8]),
            Rough,
            Do(Others(Other::RetireAll)),
            Ticks(&[1, 5, 2, 1, 1]),
            Do(Alter(38)),
        ],
    );
}
