//! Drives the planner of an EtcdKeyRestore through crashes, lost Jobs and wiped statuses.

#![expect(clippy::unwrap_used, reason = "helpers fail by panicking too")]

use api::{EtcdKeyRestore, names};
use backup::{Report, Undo, env};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use plan::key_restore::{Observed, job_name, plan};
use serde_json::{Value, from_value, json};
use sim::Sim;

fn observed(mut spec: Value) -> Observed {
    let identity = Sim::new(1, 1).settle().any_identity().unwrap();
    let ready = json!([{"type": "Ready", "status": "True", "reason": "", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]);
    let member = json!({
        "metadata": {"name": "m", "annotations": {names::IDENTITY_ANNOTATION: identity.annotation()}},
        "spec": {"clusterName": "etcd", "clusterToken": "t", "initialCluster": "", "version": "3.6.18"}, "status": {"conditions": ready},
    });
    let cluster = json!({
        "metadata": {"name": "etcd"}, "status": {"clusterID": "000000000000000a"},
        "spec": {"version": "3.6.18", "backup": {"destination": {"s3": {"bucket": "b"}}}},
    });
    (spec["clusterRef"], spec["prefix"]) = (json!({"name": "etcd"}), json!("/a/"));
    Observed {
        now: Default::default(),
        operator_image: Some("operator".into()),
        site: Default::default(),
        object: from_value(json!({"metadata": {"name": "undo", "uid": "1"}, "spec": spec}))
            .unwrap(),
        job: None,
        pods: Vec::new(),
        cluster: Some(from_value(cluster).unwrap()),
        members: vec![from_value(member).unwrap()],
        failure: None,
    }
}

fn told_revision(job: &Job) -> Option<i64> {
    let spec = job.spec.as_ref()?.template.spec.as_ref()?;
    let told = spec.containers[0]
        .env
        .iter()
        .flatten()
        .find(|it| it.name == env::UNDO_REVISION_BEFORE)?;
    told.value.as_ref()?.parse().ok()
}

fn ended_pod(revision_before: i64) -> Pod {
    let report = Report::Undone(Undo {
        revision_before,
        created: 3,
        ..Undo::default()
    });
    let state = json!({"terminated": {"exitCode": 0, "message": json!(report).to_string()}});
    let container = json!({"name": "snapshot-agent", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    from_value(json!({"status": {"phase": "Succeeded", "containerStatuses": [container]}})).unwrap()
}

/// Returns the object at its end, and the revision that each Job that may write was told.
fn run(mut seen: Observed, seed: u64) -> (EtcdKeyRestore, Vec<i64>) {
    let (mut rng, mut jobs, mut told) = (
        fastrand::Rng::with_seed(seed),
        Vec::<(Job, Vec<Pod>)>::new(),
        Vec::new(),
    );
    let mut has_ended = false;
    for revision in 100..400 {
        let is_stormy = revision < 300;
        match rng.u8(..12) {
            0 if is_stormy => seen.object.status = None,
            1 if is_stormy => jobs.clear(),
            2..6 => jobs
                .iter_mut()
                .filter(|it| it.1.is_empty())
                .for_each(|(job, pods)| {
                    pods.push(ended_pod(told_revision(job).unwrap_or(revision)))
                }),
            _ => {}
        }
        if seen.object.is_finished() {
            has_ended = true;
            continue;
        }
        let own = jobs
            .iter()
            .find(|it| it.0.name_any() == job_name(&seen.object))
            .cloned();
        (seen.job, seen.pods) = own.map_or((None, Vec::new()), |(job, pods)| (Some(job), pods));
        let (plan, writes) = (plan(&seen), if is_stormy { rng.u8(..6) } else { 9 });
        let record = plan.record.filter(|_| writes > 0);
        seen.object
            .annotations_mut()
            .extend(record.map(|it| (names::RECORD_ANNOTATION.into(), it)));
        seen.object.status = plan.status.filter(|_| writes > 1).or(seen.object.status);
        if let Some(job) = plan.job.filter(|_| writes > 2) {
            assert!(!has_ended, "seed {seed}: it ran again");
            let reported = seen.object.status.as_ref().unwrap().revision_before;
            assert_eq!(told_revision(&job).unwrap_or(0), reported, "seed {seed}");
            told.extend(told_revision(&job));
            jobs.push((job, Vec::new()));
        }
    }
    (seen.object, told)
}

#[test]
fn it_writes_only_after_one_reported_revision_and_never_again_once_it_has_ended() {
    let seen = observed(json!({"clusterID": "0xa"}));
    let mut was_resumed = false;
    for seed in 0..300 {
        let (end, told) = run(seen.clone(), seed);
        let status = end.status.unwrap();
        assert_eq!(
            (&*status.phase, status.created),
            ("Complete", 3),
            "seed {seed}"
        );
        assert!(
            !told.is_empty() && told.iter().all(|it| *it == status.revision_before),
            "seed {seed}"
        );
        was_resumed |= told.len() > 1;
    }
    assert!(was_resumed);
}

#[test]
fn a_dry_run_and_another_clusters_request_write_nothing() {
    for (spec, reason) in [
        (json!({"clusterID": "a", "dryRun": true}), "KeysCounted"),
        (json!({"clusterID": "b"}), "ClusterIDMismatch"),
    ] {
        let (end, told) = run(observed(spec), 1);
        assert_eq!(
            (&*end.status.unwrap().conditions[0].reason, told),
            (reason, vec![])
        );
    }
}
