//! The real planner against the model, so that a new kind of step cannot go unforeseen.

use api::EtcdCluster;
use k8s_openapi::api::core::v1::Secret;
use plan::{Images, Objects};
use serde_json::{Value, from_value, json};

use super::*;

fn merge_into(cluster: &mut Arc<EtcdCluster>, patch: &Value) {
    let mut value = json!(**cluster);
    json_patch::merge(&mut value, patch);
    *cluster = Arc::new(from_value(value).unwrap());
}

struct World(Observed);

impl World {
    fn with(spec: Value) -> Self {
        let metadata = json!({"name": "a", "namespace": "ns", "uid": "u", "generation": 1});
        let cluster: EtcdCluster =
            from_value(json!({"metadata": metadata, "spec": {"version": "3.6.18"}})).unwrap();
        let root: Secret =
            from_value(json!({"metadata": {"name": "root"}, "data": {"password": "c2VjcmV0"}}))
                .unwrap();
        let mut world = Self(Observed {
            namespace: "ns".into(),
            name: "a".into(),
            now: Timestamp::constant(1_800_000_000, 5),
            entropy: 0,
            images: Arc::new(Images {
                etcd_repository: "etcd".into(),
                operator: Some("operator".into()),
            }),
            site: Arc::default(),
            live: true,
            cluster: Some(cluster.into()),
            objects: Objects {
                secrets: vec![Arc::new((&root).into())],
                ..Objects::default()
            },
            nodes: Default::default(),
            all_nodes: Default::default(),
            requests_of_others: Default::default(),
            draining: Default::default(),
            has_disruption_slot: true,
            defragmentation: None,
            member_metrics: Default::default(),
            standby: None,
            probes: Default::default(),
            outside: Default::default(),
            denials: Default::default(),
            lockout: None,
            accounts: None,
            signatures: Default::default(),
            handshakes: Vec::new(),
            comparisons: Vec::new(),
            key_history: Default::default(),
            member_lists: Default::default(),
            voter_readings: Vec::new(),
            failures: Vec::new(),
        });
        let run = world.edit(spec);
        assert_eq!(run.outcome, Outcome::Done, "{}", run.message);
        world
    }

    fn edit(&mut self, spec: Value) -> Run {
        let cluster = self.0.cluster.as_mut().unwrap();
        let generation = cluster.metadata.generation.unwrap() + 1;
        merge_into(
            cluster,
            &json!({"metadata": {"generation": generation}, "spec": spec}),
        );
        let (etcd, mut run) = (Etcd::of(&mut self.0), Run::default());
        run.advance(&mut self.0, etcd);
        run
    }

    /// The actions of an edit that comes into force.
    fn actions(&mut self, spec: Value) -> String {
        let run = self.edit(spec);
        assert_eq!(run.outcome, Outcome::Done, "{}", run.message);
        Vec::from_iter(run.steps.iter().map(|it| it.action)).join(" ")
    }
}

fn roll() -> Value {
    json!({"options": {"snapshotCount": 5000}})
}

#[test]
fn an_edit_restarts_the_followers_and_then_the_leader() {
    let mut world = World::with(json!({}));
    assert_eq!(world.actions(json!({})), "");
    let leader = world
        .0
        .cluster
        .as_ref()
        .unwrap()
        .status
        .clone()
        .unwrap()
        .leader;
    let steps = world.edit(roll()).steps;
    let actions = Vec::from_iter(steps.iter().map(|it| it.action));
    assert_eq!(actions, ["Restart", "Restart", "MoveLeader", "Restart"]);
    assert_eq!(steps[3].member, Some(leader));
    assert!(steps.iter().all(|it| !it.pauses));
}

#[test]
fn a_sole_member_pauses_unless_it_surges() {
    let mut world = World::with(json!({"replicas": 1}));
    assert!(world.edit(roll()).steps[0].pauses);
    let surge = json!({"updateStrategy": "Surge", "options": null});
    assert_eq!(
        world.actions(surge),
        "AddLearner Promote MoveLeader Remove DeleteVolume"
    );
}

#[test]
fn scaling_pausing_and_resuming_come_to_an_end() {
    let mut world = World::with(json!({}));
    let steps = world.edit(json!({"replicas": 5})).steps;
    let members = Vec::from_iter(steps.iter().filter_map(|it| it.member.as_deref()));
    assert_eq!(members, ["<new-1>", "<new-1>", "<new-2>", "<new-2>"]);
    let down = world.actions(json!({"replicas": 0}));
    assert!(
        down.matches("Remove").count() == 4 && down.ends_with("Stop"),
        "{down}"
    );
    assert_eq!(
        world.actions(json!({"replicas": 2})),
        "Start AddLearner Promote"
    );
}

#[test]
fn versions_go_through_a_snapshot_and_etcds_downgrade_or_are_blocked() {
    let mut world = World::with(
        json!({"backup": {"destination": {"pvc": {"claimName": "b"}}, "schedule": "@yearly"}}),
    );
    let down = world.actions(json!({"version": "3.5.32"}));
    assert!(
        down.starts_with("SnapshotRequested DowngradeEnabled Restart"),
        "{down}"
    );
    let run = world.edit(json!({"version": "3.7.0"}));
    assert_eq!((run.outcome, run.steps.len()), (Outcome::Blocked, 0));
    assert!(
        run.message
            .contains("cannot go from 3.5.32 straight to 3.7.0")
    );
}

#[test]
fn a_new_ca_is_trusted_before_it_is_used() {
    let tls = json!({"client": {"managed": {}}, "peer": {"managed": {}}});
    let auth = json!({"enabled": true, "rootCredentialsSecretRef": {"name": "root"}});
    let mut world = World::with(json!({"tls": tls, "auth": auth}));
    assert_eq!(world.actions(json!({})), "");
    world
        .0
        .objects
        .secrets
        .retain(|it| it.meta.name != "a-client-ca");
    assert_eq!(
        world.actions(json!({})),
        "AuthorityIssued AuthorityAdded Restart Restart MoveLeader Restart Wait CertificateRenewed"
    );
}

#[test]
fn members_that_others_run_count_as_the_operator_last_saw_them() {
    let roll_beside = |healthy| {
        let mut world = World::with(json!({"replicas": 1}));
        let other = |id| json!({"name": id, "memberID": id, "peerURL": format!("http://{id}:2380"), "clientURLs": [format!("http://{id}:2379")], "isVoter": true, "healthy": healthy || id == "a1", "version": "3.6.18"});
        let status = json!({"status": {"externalMembers": [other("a1"), other("a2")]}});
        merge_into(world.0.cluster.as_mut().unwrap(), &status);
        // The real member lists them too.
        let member_list = Etcd::of(&mut Observed {
            probes: Default::default(),
            ..world.0.clone()
        })
        .member_list;
        world
            .0
            .probes
            .values_mut()
            .for_each(|it| it.member_list = Some(member_list.clone().into()));
        world.edit(json!({"externalMembers": {}, "restartedAt": "now"}))
    };
    let run = roll_beside(true);
    assert_eq!(run.outcome, Outcome::Done, "{}", run.message);
    assert!(
        run.steps
            .iter()
            .any(|it| it.action == "Restart" && !it.pauses)
    );
    let run = roll_beside(false);
    assert_eq!((run.outcome, run.steps.len()), (Outcome::Waits, 0));
}

#[test]
fn no_roll_begins_while_a_member_is_down() {
    let mut world = World::with(json!({}));
    let now = world.0.now;
    let pod = Arc::make_mut(world.0.objects.pods.last_mut().unwrap());
    (pod.unready_since, pod.running_since) = (Some(now), None);
    pod.trouble = Some(plan::Trouble::CannotStart("no image".into()));
    let name = pod.meta.name.clone();
    world.0.probes.remove(&plan::Endpoint::Pod(name.clone()));
    assert_eq!(world.edit(json!({})).outcome, Outcome::Waits);
    let steps = world.edit(roll()).steps;
    assert_eq!(
        (steps[0].action, &steps[0].member),
        ("Restart", &Some(name))
    );
}
