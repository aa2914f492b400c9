//! Zones, taints, quotas, and members that run without serving.

#![expect(clippy::unwrap_used, reason = "helpers fail by panicking too")]

mod common;

use api::OnQuorumLoss;
use common::{healthy, survives_every_interruption};
use sim::{Backups, Event, Maintenance, Places, Sim, harsh_script};

fn place(sim: Sim, events: &[Places]) -> Sim {
    sim.after(&Vec::from_iter(events.iter().copied().map(Event::Place)))
}

fn spread(sim: &Sim) -> String {
    let mut conditions = sim.status().conditions.into_iter();
    conditions
        .find(|it| it.type_ == "MembersSpread")
        .unwrap()
        .reason
}

fn count(sim: &Sim, event: &str) -> usize {
    sim.transcript().matches(&format!("Event {event}:")).count()
}

fn on_one_node() -> Sim {
    place(Sim::new(1, 3), &[Places::TaintFrom(1)]).settle()
}

fn in_zones() -> Sim {
    place(Sim::new(1, 3), &[Places::Zones]).settle()
}

#[test]
fn a_successor_takes_its_predecessors_place() {
    let surge = [Event::Maintain(Maintenance::Surge(true)), Event::GoodEdit];
    let each = [0, 1, 2].map(|it| [Event::DeleteMember(it)]);
    for nodes in [3, 5] {
        for events in each.iter().map(|it| &it[..]).chain([&surge[..]]) {
            let start = place(in_zones(), &[Places::TaintFrom(nodes)]);
            let end = start.recording().after(events).settle();
            assert_eq!(
                (end.largest_crowds(), count(&end, "MemberMoving")),
                ([1, 1], 0),
                "{}",
                end.transcript()
            );
        }
    }
}

#[test]
fn members_come_and_go_though_the_leader_counts_a_healthy_peer_as_disconnected() {
    for follower in 0..2 {
        let start = place(healthy(3), &[Places::DoubtFollower(follower)]);
        for change in [Event::Scale(4), Event::Scale(2), Event::DeleteMember(1)] {
            let end = start.clone().recording().after(&[change]).settle();
            assert!(end.has_converged(), "{}", end.transcript());
        }
    }
}

#[test]
fn scaling_down_keeps_the_spread() {
    let five = place(Sim::new(1, 5), &[Places::Zones]).settle();
    let end = five.recording().after(&[Event::Scale(3)]).settle();
    assert_eq!(
        (end.largest_crowds(), count(&end, "MemberMoving")),
        ([1, 1], 0)
    );
}

#[test]
fn a_crowd_is_reported_and_spread_once_there_is_room() {
    let crowded = on_one_node();
    assert_eq!(
        (&*spread(&crowded), &*crowded.status().phase),
        ("QuorumOnOneNode", "Running")
    );
    let two = place(crowded.clone(), &[Places::TaintFrom(2)]).settle();
    assert_eq!(
        (&*spread(&two), two.largest_crowds()[0]),
        ("QuorumOnOneNode", 2)
    );
    let end = place(two, &[Places::Relent]).settle();
    assert_eq!((&*spread(&end), end.largest_crowds()[0]), ("Spread", 1));
    survives_every_interruption(crowded, &[Event::Place(Places::TaintFrom(2))]);
}

#[test]
fn zones_that_appear_later_are_spread_over() {
    let start = place(Sim::new(1, 3), &[Places::SelectPool(1)]).settle();
    let end = place(start, &[Places::Zones, Places::Revert]).settle();
    assert_eq!((&*spread(&end), end.largest_crowds()), ("Spread", [1, 1]));
}

#[test]
fn a_move_that_finds_no_room_is_given_up() {
    let no_place = Event::Maintain(Maintenance::LimitRoom(3));
    for obstacle in [no_place, Event::Place(Places::MemoryQuota(384))] {
        let start = on_one_node().recording().after(&[obstacle]);
        let pods = start.pods();
        let end = place(start, &[Places::TaintFrom(5)]).settle();
        assert_eq!(
            (count(&end, "MemberMoving"), count(&end, "MemberNotMoved")),
            (1, 1),
            "{}",
            end.transcript()
        );
        assert_eq!((end.pods(), &*end.status().phase), (pods, "Running"));
    }
}

#[test]
fn a_member_that_its_volume_holds_back_is_replaced_by_adding_first() {
    let apart = [Places::TaintFrom(5), Places::RequireApart];
    for (start, events) in [
        (on_one_node(), &apart[..]),
        (healthy(1), &[Places::SelectPool(1)]),
    ] {
        let end = place(start.clone().recording(), events).settle();
        assert!(
            end.has_converged() && end.largest_crowds()[0] == 1,
            "{}",
            end.transcript()
        );
        assert_eq!(
            count(&end, "MembersUnhealthy") + count(&end, "QuorumLost"),
            0
        );
        survives_every_interruption(
            start,
            &Vec::from_iter(events.iter().copied().map(Event::Place)),
        );
    }
}

#[test]
fn an_impossible_edit_stops_no_member_and_can_be_taken_back() {
    for replicas in [1, 3] {
        for events in [
            &[Places::SelectPool(7)][..],
            &[Places::RequestMemory(9000)],
            &[Places::MemoryQuota(1024), Places::RequestMemory(2048)],
            &[Places::TaintFrom(0), Places::RequestMemory(200)],
            &[Places::StorageQuota(30_000), Places::Size(500_000)],
            &[Places::Size(100)],
        ] {
            let start = healthy(replicas).recording();
            let (pods, volumes) = (start.pods(), start.volumes());
            let stuck = place(start, events).run_for(900);
            assert!(
                pods.iter().all(|it| stuck.pods().contains(it)),
                "{events:?}\n{}",
                stuck.transcript()
            );
            assert_eq!(stuck.status().ready_members, replicas, "{events:?}");
            assert_ne!(stuck.status().phase, "Running", "{events:?}");
            let end = place(stuck, &[Places::Revert]).settle();
            assert!(end.has_converged(), "{events:?}\n{}", end.transcript());
            assert_eq!((end.pods(), end.volumes()), (pods, volumes), "{events:?}");
        }
    }
}

#[test]
fn no_member_makes_way_for_a_successor_that_could_not_use_its_place() {
    let on_two = place(Sim::new(1, 3), &[Places::TaintFrom(2)]).settle();
    let stuck = place(on_two, &[Places::RequireApart]).run_for(900);
    assert_eq!(stuck.status().ready_members, 3);
}

#[test]
fn a_roll_fits_a_quota_that_has_no_room_for_a_fourth_pod() {
    let end = place(
        healthy(3),
        &[Places::MemoryQuota(600), Places::RequestMemory(200)],
    )
    .settle();
    assert!(end.has_converged());
}

#[test]
fn volumes_shrink_by_replacement() {
    let end = place(healthy(3), &[Places::Size(800)]).settle();
    assert_eq!(end.volume_sizes(), [800; 3]);
    survives_every_interruption(healthy(1), &[Event::Place(Places::Size(800))]);
}

#[test]
fn a_stalled_member_gets_the_mildest_step_that_works() {
    for (fault, steps) in [
        (Event::Place(Places::BreakLink), [0, 0]),
        (Event::Freeze(0), [1, 0]),
        (Event::Freeze(1), [1, 0]),
        (Event::Deafen(1), [1, 0]),
        (Event::Isolate(1), [1, 1]),
    ] {
        let end = healthy(3).recording().after(&[fault]).run_for(600).settle();
        let restarts = count(&end, "PodDeleted") + count(&end, "MemberRestarted");
        assert_eq!(
            [restarts, count(&end, "MemberRemoved")],
            steps,
            "{fault:?}\n{}",
            end.transcript()
        );
        assert!(
            end.has_converged() && count(&end, "LeaderMoved") <= 4,
            "{fault:?}\n{}",
            end.transcript()
        );
    }
}

#[test]
fn hung_members_are_restarted_without_quorum_too() {
    for (replicas, faults) in [
        (1, &[Event::Freeze(0)][..]),
        (3, &[Event::Freeze(0), Event::Freeze(1)]),
    ] {
        let start = healthy(replicas);
        let end = start.clone().after(faults).run_for(400).settle();
        assert!(end.has_converged() && end.volumes() == start.volumes());
    }
}

#[test]
fn a_sole_member_that_hangs_on_its_way_out_is_restarted_so_that_it_can_leave() {
    let mut sim = healthy(1).recording().after(&[Event::DeleteMember(0)]);
    for _ in 0..60 {
        if count(&sim, "MemberLeaving") == 0 {
            sim = sim.run_for(1);
        }
    }
    assert_eq!(
        ["MemberLeaving", "MemberRemoved"].map(|it| count(&sim, it)),
        [1, 0]
    );
    // The old member and its successor, in either order.
    for pick in [0, 1] {
        let end = sim.clone().after(&[Event::Freeze(pick)]).settle();
        let story = end.transcript();
        assert!(story.contains("its etcd hangs"), "{story}");
        assert!(
            end.has_converged() && count(&end, "MemberRemoved") == 1,
            "{story}"
        );
    }
}

#[test]
fn a_memory_cluster_comes_back_as_the_spec_says() {
    let start_empty = Event::Place(Places::OnQuorumLoss(OnQuorumLoss::StartEmpty));
    for (policy, news) in [
        (start_empty, "StartingEmpty"),
        (Event::Backup(Backups::Ask(true)), "RestoringLatestBackup"),
    ] {
        let mut sim = Sim::new(1, 3).in_memory().after(&[policy]).settle();
        let sole = Sim::new(1, 1).in_memory().after(&[policy]).settle();
        survives_every_interruption(sole, &[Event::DeleteAllPods]);
        for loss in [Event::DeleteAllPods, Event::Backup(Backups::WipeAll)] {
            let id = sim.status().cluster_id;
            sim = sim.recording().after(&[loss]).settle();
            assert!(
                sim.has_converged() && sim.status().cluster_id != id,
                "{}",
                sim.transcript()
            );
            assert_eq!(count(&sim, news), 1);
        }
        let survivor = sim
            .recording()
            .after(&[Event::DeletePod(0), Event::DeletePod(1)])
            .settle();
        assert_eq!(
            (count(&survivor, news), &*survivor.status().phase),
            (0, "QuorumLost")
        );
    }
}

#[test]
fn a_memory_cluster_that_is_lost_before_its_first_snapshot_comes_back_from_the_one_before() {
    let start = Sim::new(1, 1)
        .in_memory()
        .after(&[Event::Backup(Backups::Ask(true))])
        .settle();
    let first = start.status().cluster_id;
    let second = start
        .after(&[
            Event::Backup(Backups::StoreDown(true)),
            Event::DeleteAllPods,
        ])
        .run_for(100);
    assert!(second.is_available() && second.status().cluster_id != first);
    let third = second
        .recording()
        .after(&[Event::DeleteAllPods])
        .run_for(100);
    let told = third.transcript();
    let restore = told.lines().find(|it| it.contains("Event Founding"));
    assert!(restore.unwrap().contains(&first), "{told}");
}

#[test]
fn a_lost_memory_cluster_is_restored_though_its_status_is_wiped_at_any_moment() {
    let start = Sim::new(1, 3)
        .in_memory()
        .after(&[Event::Backup(Backups::Ask(true))])
        .settle();
    let id = start.status().cluster_id;
    let mut lost = start.recording().after(&[Event::DeleteAllPods]);
    for _ in 0..5 {
        lost = lost.run_for(1);
        let end = lost.clone().after(&[Event::WipeStatuses]).settle();
        assert!(
            end.has_converged() && end.transcript().contains(&format!("of {id} into")),
            "{}",
            end.transcript()
        );
    }
}

#[test]
fn memory_storage_is_lowered_only_as_far_as_the_log_fits() {
    let start = Sim::new(1, 3).in_memory().settle();
    let held = place(start.clone(), &[Places::Size(200)]).settle();
    assert_eq!(
        (held.pods(), &*held.status().phase),
        (start.pods(), "Blocked")
    );
    assert!(place(held, &[Places::Size(512)]).settle().has_converged());
}

#[test]
fn a_roll_under_a_strict_spread_adds_no_member() {
    let start = place(Sim::new(1, 5), &[Places::Zones, Places::RequireSpread]).settle();
    let end = start.recording().after(&[Event::GoodEdit]).settle();
    assert_eq!(
        (count(&end, "MemberCreated"), count(&end, "MemberRestarted")),
        (0, 5)
    );
}

#[test]
fn members_make_way_in_their_zone_on_their_way_to_another_pool() {
    let start = place(
        Sim::new(1, 3),
        &[
            Places::Zones,
            Places::RequireZonesApart,
            Places::TaintFrom(3),
        ],
    )
    .settle();
    // The other pool has two of the zones.
    let end = place(start, &[Places::Relent, Places::SelectPool(1)])
        .recording()
        .run_for(900);
    assert_eq!(
        (count(&end, "MemberRemoved"), end.status().ready_members),
        (2, 3),
        "{}",
        end.transcript()
    );
}

#[test]
fn a_drill_is_repeated_when_its_pod_is_deleted_but_not_when_its_node_goes() {
    let start = healthy(3)
        .after(&[Event::Backup(Backups::Ask(true))])
        .settle();
    let drills = |events: &[Event]| {
        let end = start.clone().recording().after(events).settle();
        end.sent()
            .iter()
            .filter(|it| it.to_string() == "create Pod c-drill")
            .count()
    };
    let deletion = Event::Backup(Backups::DeleteAgents);
    assert_eq!(drills(&[deletion]), 1);
    assert_eq!(
        drills(&[Event::Maintain(Maintenance::Cordon(4)), deletion]),
        0
    );
}

#[test]
fn every_harsh_seed_keeps_the_promises() {
    let seeds = std::env::var("SIM_SEEDS").unwrap_or("0..1000".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let play = |sim: Sim, seed| sim.play(&harsh_script(seed));
    let failed = Vec::from_iter(
        (first.parse().unwrap()..end.parse().unwrap())
            .filter_map(|seed| Some((seed, play(Sim::new(seed, 3), seed).violation()?.clone()))),
    );
    if let Some((seed, _)) = failed.first() {
        panic!(
            "{}\n{failed:?}",
            play(Sim::new(*seed, 3).recording(), *seed).transcript()
        );
    }
}

#[test]
fn a_joining_member_waits_for_a_node() {
    let no_node = place(Sim::new(1, 3).joining(3), &[Places::TaintFrom(0)]);
    let mut spec = no_node.spec().unwrap().clone();
    spec.repair.unreachable_after = None;
    let waiting = no_node.edited(spec).recording().run_for(300);
    assert_eq!(
        (waiting.pods().len(), count(&waiting, "MemberLeaving")),
        (1, 0)
    );
    assert!(place(waiting, &[Places::Relent]).settle().has_converged());
}
