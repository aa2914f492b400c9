//! One observation of a simulated cluster, for a test to alter by hand.

use std::sync::Arc;

use api::{EtcdCluster, EtcdClusterSpec};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use plan::{Action, Call, Endpoint, Observed, PodView, Request};
use sim::{Event, Maintenance, Sim};

/// Members go by the letters A, B, C and so on, oldest first.
pub struct Scene {
    pub seen: Observed,
    names: Vec<String>,
}

/// On etcd 3.7, which needs no flush before a change of membership. A leads.
pub fn healthy(replicas: i32) -> Scene {
    let on_3_7 = Event::Maintain(Maintenance::Version(2));
    Scene::of(Sim::new(1, replicas).after(&[on_3_7])).led_by('A')
}

impl Scene {
    pub fn of(sim: Sim) -> Self {
        let seen = sim.settle().observed();
        let mut members = seen.objects.members.clone();
        members.sort_by_key(|it| it.meta.identity().unwrap().ordinal);
        let names = members.iter().map(|it| it.meta.name.clone()).collect();
        Self { seen, names }
    }

    pub fn name(&self, letter: char) -> String {
        self.names[letter as usize - 'A' as usize].clone()
    }

    pub fn with_letters(&self, text: &str) -> String {
        let each = self.names.iter().zip('A'..);
        each.fold(text.into(), |text, (name, letter)| {
            text.replace(name, &letter.to_string())
        })
    }

    pub fn ago(&self, seconds: i64) -> Timestamp {
        self.seen.now - SignedDuration::from_secs(seconds)
    }

    pub fn with(mut self, change: impl FnOnce(&mut Observed)) -> Self {
        change(&mut self.seen);
        self
    }

    pub fn with_cluster(self, change: impl FnOnce(&mut EtcdCluster)) -> Self {
        self.with(|seen| change(Arc::make_mut(seen.cluster.as_mut().unwrap())))
    }

    pub fn with_spec(self, change: impl FnOnce(&mut EtcdClusterSpec)) -> Self {
        self.with_cluster(|it| change(&mut it.spec))
    }

    pub fn with_pod(mut self, letter: char, change: impl FnOnce(&mut PodView)) -> Self {
        let name = self.name(letter);
        let mut pods = self.seen.objects.pods.iter_mut();
        change(Arc::make_mut(pods.find(|it| it.meta.name == name).unwrap()));
        self
    }

    pub fn led_by(self, letter: char) -> Self {
        let id = self.seen.probe_of(&self.name(letter)).unwrap().member_id;
        self.with(|seen| seen.probes.values_mut().for_each(|it| it.leader = Some(id)))
    }

    /// It does not answer the operator, and its Pod is Ready.
    pub fn silent(mut self, letter: char) -> Self {
        self.seen.probes.remove(&Endpoint::Pod(self.name(letter)));
        self
    }

    /// It does not answer, and its kubelet says so too.
    pub fn down(self, letter: char, seconds: i64) -> Self {
        let since = self.ago(seconds);
        self.silent(letter).with_pod(letter, |pod| {
            (pod.unready_since, pod.running_since) = (Some(since), None);
        })
    }

    /// Plans and applies the edits, until the planner calls etcd, disrupts a voter, or rests.
    pub fn outcome(&mut self) -> String {
        for _ in 0..20 {
            let plan = plan::plan(&self.seen);
            let mut requests = plan.requests().concat();
            // A wait gives the lock among the operators back, which is no outcome.
            requests.retain(|it| {
                !matches!(
                    it,
                    Request::Harmless(Action::Etcd {
                        call: Call::Unlock,
                        ..
                    })
                )
            });
            let is_it = |it: &&Request| {
                matches!(
                    it,
                    Request::Disruptive(_)
                        | Request::Harmless(Action::Etcd { .. } | Action::DiscardPod(..))
                )
            };
            if let Some(request) = requests.iter().find(is_it) {
                let how = if matches!(request, Request::Disruptive(_)) {
                    "permit: "
                } else {
                    ""
                };
                return self.with_letters(&format!("{how}{request}"));
            }
            if requests.is_empty() {
                return self.with_letters(&plan.wait.map_or("nothing".into(), |it| it.to_string()));
            }
            for request in requests {
                let Request::Harmless(Action::Edit(target, edits)) = request else {
                    continue;
                };
                let Observed {
                    cluster, objects, ..
                } = &mut self.seen;
                for edit in edits {
                    forecast::apply::edit(cluster, objects, &target, edit, target.version.clone())
                        .unwrap();
                }
            }
        }
        panic!("the planner does not come to rest");
    }
}

/// Reports every row whose outcome does not begin as expected.
#[track_caller]
pub fn check(rows: impl IntoIterator<Item = (&'static str, String, &'static str)>) {
    let wrong = rows
        .into_iter()
        .filter(|(_, found, expected)| !found.starts_with(expected));
    let wrong = Vec::from_iter(wrong.map(|(case, found, expected)| {
        format!("{case}\n  expected: {expected}\n  found:    {found}")
    }));
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}
