//! Which members are replaced, and what status says of each. `unreachableAfter` is 60 s.

use std::sync::Arc;

use api::ConditionType;
use k8s_openapi::api::core::v1::ContainerStateTerminated;
use plan::{TerminationMessage, Trouble};

use crate::scene::{Scene, check, healthy};

const EMPTY: &str = r#"{"level":"fatal","msg":"discovery failed","error":"cannot fetch cluster info from peer urls"}"#;
const DAMAGED: &str =
    r#"{"level":"fatal","msg":"failed to read WAL","error":"walpb: crc mismatch"}"#;
const FULL: &str = r#"{"level":"fatal","msg":"failed to save","error":"no space left on device"}"#;
const DIFFERS: &str =
    r#"{"level":"fatal","msg":"failed","error":"found data inconsistency with peers"}"#;
const IO_ERROR: &str = r#"{"level":"fatal","msg":"failed to save","error":"input/output error"}"#;
const UNKNOWN: &str = r#"{"level":"fatal","msg":"words of a later release"}"#;
const PANIC: &str = "panic: nil map\n\truntime/proc.go:460 +0xce";
const BAD_FLAG: &str = "flag provided but not defined: -x";
const WRONG_NODE: &str = "1 node(s) had volume node affinity conflict";

fn troubled(seconds: i64, trouble: Trouble) -> Scene {
    healthy(3)
        .down('C', seconds)
        .with_pod('C', |pod| pod.trouble = Some(trouble))
}

fn crashed(log: &str, repeatedly: bool) -> Scene {
    crashed_for(5, log, repeatedly)
}

fn crashed_for(seconds: i64, log: &str, repeatedly: bool) -> Scene {
    let end = ContainerStateTerminated {
        exit_code: 2,
        message: Some(log.into()),
        ..Default::default()
    };
    let (message, at) = (TerminationMessage::of(&end), healthy(3).ago(1));
    troubled(
        seconds,
        Trouble::Crashed {
            message,
            at,
            repeatedly,
        },
    )
}

fn unschedulable(seconds: i64, why: &str) -> Scene {
    troubled(seconds, Trouble::Unschedulable(why.into()))
}

fn on_lost_node(seconds: i64) -> Scene {
    let scene = healthy(3)
        .down('C', seconds)
        .with_pod('C', |pod| pod.node = Some("lost".into()));
    let since = scene.ago(seconds);
    scene.with(|seen| _ = seen.nodes.insert("lost".into(), Some(since)))
}

fn never_started(seconds: i64) -> Scene {
    healthy(3)
        .down('C', seconds)
        .with_pod('C', |pod| (pod.ip, pod.has_run) = (None, false))
}

fn with_lost_volume(mut scene: Scene) -> Scene {
    let name = api::names::volume(&scene.name('C'));
    let mut volumes = scene.seen.objects.volumes.iter_mut();
    Arc::make_mut(volumes.find(|it| it.meta.name == name).unwrap()).lost = true;
    scene
}

/// What becomes of C and of its volume, and what its status says.
fn fate(mut scene: Scene) -> String {
    let is_removed = scene.outcome() == "permit: remove C from etcd";
    let mut members = scene.seen.objects.members.iter();
    let member = members.find(|it| it.meta.name == scene.name('C')).unwrap();
    let fate = match (is_removed, member.meta.identity().unwrap().keep_volume) {
        (false, _) => "stays",
        (true, false) => "replaced",
        (true, true) => "replaced, volume kept",
    };
    let said = ConditionType::Ready
        .find(&member.status.conditions)
        .unwrap();
    scene.with_letters(&format!("{fate}: {}", said.message))
}

#[test]
#[rustfmt::skip]
fn only_a_member_that_cannot_come_back_is_replaced() {
    let rows = [
        ("healthy", healthy(3), "stays: the member is healthy"),
        ("only the operator cannot reach it", healthy(3).silent('C'), "stays: C does not answer"),
        ("an empty disk", crashed(EMPTY, false), "replaced: C has lost its data"),
        ("a damaged log", crashed(DAMAGED, false), "replaced, volume kept: C has damaged data"),
        ("a full disk", crashed(FULL, true), "stays: C crashed: no space left on its volume; raise spec.storage.size"),
        ("a bad flag", crashed(BAD_FLAG, true), "stays: C crashed: flag provided but not defined"),
        ("one I/O error", crashed_for(900, IO_ERROR, false), "stays: C crashed: failed to save: input/output error"),
        ("I/O errors for a while", crashed_for(119, IO_ERROR, true), "stays: C crashed"),
        ("I/O errors that go on", crashed_for(120, IO_ERROR, true), "replaced, volume kept: C has a disk that keeps failing"),
        ("unknown words for a while", crashed_for(119, UNKNOWN, true), "stays: C crashed"),
        ("unknown words that go on", crashed_for(120, UNKNOWN, true), "replaced, volume kept: C has damaged data"),
        ("a full disk for long", crashed_for(900, FULL, true), "stays: C crashed"),
        ("one panic", crashed(PANIC, false), "stays: C crashed: panic: nil map"),
        ("repeated panics", crashed(PANIC, true), "replaced, volume kept: C has damaged data"),
        ("repeated panics, with settings that no one else has", crashed(PANIC, true).with_pod('A', |pod| pod.settings_digest = None).with_pod('B', |pod| pod.settings_digest = None), "stays: C crashed"),
        ("it disagrees with peers that are yet to be compared", crashed(DIFFERS, true).with(|seen| seen.comparisons.clear()), "stays: C crashed"),
        ("its PersistentVolume is gone", with_lost_volume(healthy(3).down('C', 5)), "replaced: C has lost its data"),
        ("the same, but it still answers", with_lost_volume(healthy(3)), "stays: the member is healthy"),
        ("its node has just been lost", on_lost_node(59), "stays: C is starting"),
        ("its node stays lost", on_lost_node(60), "replaced: C is on a node that is lost"),
        ("no node has room", unschedulable(900, "Insufficient cpu"), "stays: C cannot be scheduled: Insufficient cpu"),
        ("its volume's node has just gone", unschedulable(59, WRONG_NODE), "stays: C cannot be scheduled: 1 node"),
        ("its volume's node stays away", unschedulable(60, WRONG_NODE), "replaced: C cannot be scheduled where its volume is"),
        ("its volume is slow to mount", never_started(479), "stays: C is slow to start"),
        ("its volume never mounts", never_started(480), "replaced, volume kept: C has a Pod that never starts"),
        ("its image cannot be pulled", troubled(900, Trouble::CannotStart("no image".into())), "stays: C cannot start: no image"),
        ("repairs are off", crashed(EMPTY, true).with_spec(|spec| spec.repair.enabled = Some(false)), "stays: C has lost its data (spec.repair.enabled is false"),
    ];
    check(rows.map(|(case, scene, expected)| (case, fate(scene), expected)));
}
