//! Edits that would do harm in a roll, and the size that volumes are given.

use std::sync::Arc;

use api::{EtcdClusterSpec, MemberSettings};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use plan::{Action, Edit, MemberMetrics, Request};
use sim::{Event, Maintenance, Security, Sim};

use crate::scene::{Scene, check, healthy};

fn signing() -> Scene {
    let on_3_7 = Event::Maintain(Maintenance::Version(2));
    let auth = Event::Secure(Security::EnableAuthWithoutSecret);
    Scene::of(Sim::new(1, 3).after(&[on_3_7, auth])).led_by('A')
}

fn tokens(kind: &str) -> impl FnOnce(&mut EtcdClusterSpec) {
    move |spec| spec.settings.options.extra_flags = [("--auth-token".into(), kind.into())].into()
}

fn allow(settings: &mut MemberSettings, most: &str) {
    settings.storage.grow_up_to = Some(Quantity(most.into()));
}

/// Its members run with a quota of 8 GiB, and the spec has no `growUpTo` any more.
fn once_grown(mebibytes: i64) -> Scene {
    healthy(3).with(|seen| {
        for member in seen.objects.members.iter_mut().map(Arc::make_mut) {
            allow(&mut member.spec.settings, "50Gi");
        }
        let digest = pod::settings_digest(&seen.objects.members[0].spec.settings);
        for pod in seen.objects.pods.iter_mut().map(Arc::make_mut) {
            pod.settings_digest = Some(digest);
        }
        for volume in seen.objects.volumes.iter_mut().map(Arc::make_mut) {
            (volume.requested_bytes, volume.capacity_bytes) = (32 << 30, Some(32 << 30));
        }
        for probe in seen.probes.values_mut() {
            (probe.database_bytes, probe.quota_bytes) = (mebibytes << 20, Some(8 << 30));
            probe.used_bytes = probe.database_bytes;
        }
        seen.comparisons
            .iter_mut()
            .for_each(|it| it.began = seen.now);
    })
}

fn progress(mut scene: Scene) -> String {
    let outcome = scene.outcome();
    let status = scene.seen.cluster.as_ref().unwrap().status.clone().unwrap();
    let progressing = api::ConditionType::Progressing.find(&status.conditions);
    match outcome.starts_with("permit") {
        true => "rolls".into(),
        false => format!("{} ({outcome})", progressing.unwrap().message),
    }
}

#[test]
#[rustfmt::skip]
fn an_edit_that_would_do_harm_is_held_back() {
    let rows = [
        ("to simple tokens", signing().with_spec(tokens("simple")), "a roll between signed and simple tokens"),
        ("to a key of the user's", signing().with_spec(tokens("jwt,priv-key=/k,sign-method=HS256")), "rolls"),
        ("a quota that falls under the database", once_grown(3000), "with this spec.storage.growUpTo the quota would fall to 2 GiB"),
        ("the same, with a quota of the user's", once_grown(3000).with_spec(|it| it.settings.options.quota_backend_bytes = Some(4 << 30)), "rolls"),
        ("a quota that falls and is enough", once_grown(1), "rolls"),
    ];
    check(rows.map(|(case, scene, expected)| (case, progress(scene), expected)));
}

/// With volumes of 1Gi, and members that have written this much to their logs.
fn size(most: &str, database_mebibytes: i64, log_mebibytes: u64, raft_snapshots: u64) -> String {
    let scene = healthy(3).with_spec(|spec| allow(&mut spec.settings, most));
    let mut seen = scene.seen;
    let settings = seen.cluster.as_ref().unwrap().spec.settings.clone();
    for member in seen.objects.members.iter_mut().map(Arc::make_mut) {
        member.spec.settings = settings.clone();
    }
    seen.probes
        .values_mut()
        .for_each(|it| it.database_bytes = database_mebibytes << 20);
    let metrics = MemberMetrics {
        log_bytes: log_mebibytes << 20,
        raft_snapshots,
        ..MemberMetrics::default()
    };
    let pods = seen.objects.pods.iter();
    seen.member_metrics = pods.map(|it| (it.meta.uid.clone(), metrics)).collect();
    let asked = |request| match request {
        Request::Harmless(Action::Edit(_, edits)) => match edits.as_slice() {
            [Edit::Size(size)] => Some(size.0.clone()),
            _ => None,
        },
        _ => None,
    };
    let mut requests = plan::plan(&seen).requests().concat().into_iter();
    requests.find_map(asked).unwrap_or("unchanged".into())
}

#[test]
#[rustfmt::skip]
fn volumes_grow_with_the_database_and_with_the_log() {
    check([
        ("a small database", size("6Gi", 100, 0, 0), "unchanged"),
        ("a larger one", size("6Gi", 200, 0, 0), "2048Mi"),
        ("past the limit", size("6Gi", 1900, 0, 0), "6Gi"),
        ("large values in the log", size("6Gi", 10, 700, 0), "2048Mi"),
        ("as much, with raft snapshots between", size("6Gi", 10, 700, 5), "unchanged"),
    ]);
}
