//! What the gate lets through, and what it waits for.

use api::{Claim, ExternalMembers, names};
use plan::Endpoint;
use sim::Sim;

use crate::scene::{Scene, check, healthy};

impl Scene {
    fn edited(self) -> Self {
        self.with_spec(|spec| spec.settings.restarted_at = "now".into())
    }

    fn scaled(self, replicas: i32) -> Self {
        self.with_spec(|spec| spec.replicas = replicas)
    }

    fn claimed(self, text: &str) -> Self {
        let pair = (names::CLAIM_ANNOTATION, Some(text.into()));
        self.with_cluster(|it| forecast::apply::annotate(&mut it.metadata, vec![pair]))
    }

    fn while_others_are_disrupted(self) -> Self {
        self.with(|seen| seen.has_disruption_slot = false)
    }

    fn locked(self) -> Self {
        self.with(|seen| seen.outside.lock_age = Some(Default::default()))
    }

    /// Ready, but for the first so many of the members that others run.
    fn with_silent_externals(self, count: usize) -> Self {
        self.with(|seen| {
            let urls = seen.probes.keys().filter(|it| it.url().is_some());
            let silent: Vec<Endpoint> = urls.take(count).cloned().collect();
            seen.probes.retain(|at, _| !silent.contains(at));
        })
    }

    fn retiring(self, name: &str) -> Self {
        let retire = vec![name.into()];
        self.with_spec(|spec| spec.external_members = Some(ExternalMembers { retire }))
    }
}

fn table<const N: usize>(rows: [(&'static str, Scene, &'static str); N]) {
    check(rows.map(|(case, mut scene, expected)| (case, scene.outcome(), expected)));
}

#[test]
#[rustfmt::skip]
fn restarts() {
    let three = || healthy(3).edited();
    let removal = format!(r#"{{"action":"retire","member":"old","id":"{}"}}"#, three().seen.probes.values().next().unwrap().member_id);
    let in_memory = Scene::of(Sim::new(1, 3).in_memory());
    let pod = &in_memory.seen.objects.pods[0].meta;
    let restart = Claim::Restart { member: pod.name.clone(), pod_uid: pod.uid.clone() }.annotation();
    table([
        ("a restart that would lose the data, though claimed", in_memory.claimed(&restart), "waiting for A to be replaced"),
        ("no edit", healthy(3), "nothing"),
        ("a follower goes first", three(), "permit: evict Pod B"),
        ("the leader is passed over", three().led_by('B'), "permit: evict Pod A"),
        ("one member has no budget", healthy(1).edited(), "permit: delete Pod A"),
        ("the budget of two has no slack", healthy(2).edited(), "permit: delete Pod B"),
        ("a silent member may be up, and needs a permit", three().silent('C'), "permit: evict Pod C"),
        ("two silent members", healthy(5).edited().silent('B').silent('C'), "waiting for C to be healthy before disrupting B"),
        ("a member that has just gone down", three().down('C', 5), "waiting for C to be healthy before disrupting the rest"),
        ("a member that stays down needs no permit", three().down('C', 90), "delete Pod C"),
        ("a member that answers and is not Ready", healthy(5).edited().silent('B').with_pod('C', |pod| pod.unready_since = pod.running_since), "waiting for C to be healthy before disrupting B"),
        ("no member answers", three().silent('A').silent('B').silent('C'), "waiting for a quorum"),
        ("other clusters are being disrupted", three().while_others_are_disrupted(), "waiting for other clusters"),
        ("another step is claimed", three().claimed(&removal), "waiting for the step on old to finish"),
        ("a later release's step is claimed", three().claimed(r#"{"action":"move"}"#), "nothing"),
        ("suspended", three().with_spec(|spec| spec.suspend = true), "nothing"),
        ("the observation is from a cache", three().with(|seen| seen.live = false), "nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn removals() {
    table([
        ("the newest goes", healthy(3).scaled(2), "permit: remove C from etcd"),
        ("a leader hands over first", healthy(3).led_by('C').scaled(2), "hand leadership to A"),
        ("one that is down goes before the newest", healthy(3).scaled(2).down('B', 5), "permit: remove B from etcd"),
        ("another is silent", healthy(3).scaled(2).silent('B'), "waiting for B to be healthy before disrupting C"),
        ("the rest would have no quorum", healthy(5).scaled(4).down('E', 5).silent('C').silent('D'), "waiting for a quorum"),
        ("the rest just have quorum", healthy(5).scaled(4).down('E', 5).silent('D'), "permit: remove E from etcd"),
        ("other clusters are being disrupted", healthy(3).scaled(2).while_others_are_disrupted(), "waiting for other clusters"),
        ("one that is down does not wait for them", healthy(3).scaled(2).down('B', 5).while_others_are_disrupted(), "permit: remove B from etcd"),
        ("etcd 3.6 needs a raft snapshot first", Scene::of(Sim::new(1, 3)).led_by('A').scaled(2), "committing no-op entries"),
    ]);
}

#[test]
#[rustfmt::skip]
fn beside_members_that_others_run() {
    let beside = |others| Scene::of(Sim::new(1, 1).joining(others));
    table([
        ("the lock comes first", beside(2).edited(), "take the "),
        ("with the lock", beside(2).edited().locked(), "permit: delete Pod A"),
        ("our leader hands over to one of theirs", beside(2).led_by('A').edited().locked(), "hand leadership to old-"),
        ("a silent one holds ours back", beside(2).edited().locked().with_silent_externals(1), "waiting for old-0 to be healthy before disrupting A"),
        ("two voters in all", beside(1).edited().locked(), "waiting for a third voter"),
        ("retiring needs the lock too", beside(2).retiring("old-1"), "take the "),
        ("retiring a follower", beside(2).retiring("old-1").locked(), "permit: remove old-1 from etcd"),
        ("retiring the leader", beside(2).retiring("old-0").locked(), "hand leadership to A"),
        ("retiring one while another is silent", beside(2).led_by('A').retiring("old-1").locked().with_silent_externals(1), "waiting for old-0 to be healthy before disrupting old-1"),
        ("retiring the silent one", beside(2).led_by('A').retiring("old-0").locked().with_silent_externals(1), "permit: remove old-0 from etcd"),
        ("retiring while ours is down", beside(2).retiring("old-1").locked().down('A', 5), "waiting for this cluster's members"),
    ]);
}
