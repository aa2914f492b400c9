//! Holds the simulator's model of etcd to real etcd: both get the same membership calls, and must
//! give the same answers and end up with the same member list.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use api::Id;
use etcd_client::MemberAddOptions;
use sim::raft::{Group, Link, Refusal};

use self::Step::*;
use crate::etcd::{Etcd, Seed};
use crate::process::eventually;

/// etcd's 5 s, and time to notice a connection or its loss.
const SETTLING: Duration = Duration::from_secs(6);
/// Without quorum, etcd holds a membership call for as long as the caller waits.
const NO_ANSWER: Duration = Duration::from_secs(20);
const SLOTS: usize = 5;

/// A number names a slot, which has a peer URL of its own. Slot 0 founds, leads and takes the calls.
#[derive(Clone, Copy, Debug)]
enum Step {
    Add(usize),
    Promote(usize),
    Remove(usize),
    Start(usize),
    Kill(usize),
}

struct Pair {
    model: Group,
    founder: Etcd,
    urls: Vec<String>,
    stopped: BTreeMap<usize, Seed>,
    running: BTreeMap<usize, Etcd>,
    last_change: Instant,
    history: String,
}

fn classify(error: etcd_client::Error) -> Refusal {
    let text = error.to_string();
    let signs = [
        ("unhealthy cluster", Refusal::Unhealthy),
        ("not enough started members", Refusal::Unhealthy),
        ("Peer URLs already exists", Refusal::UrlExists),
        // An ID is a hash of the URL and the second, and etcd checks it first.
        ("member ID already exist", Refusal::UrlExists),
        ("too many learner members", Refusal::TooManyLearners),
        ("member not found", Refusal::NotFound),
        ("in sync with leader", Refusal::NotInSync),
        ("can only promote a learner", Refusal::NotALearner),
        ("timed out", Refusal::NoQuorum),
        ("context deadline exceeded", Refusal::NoQuorum),
    ];
    let known = signs.into_iter().find(|(sign, _)| text.contains(sign));
    known.unwrap_or_else(|| panic!("the model lacks: {text}")).1
}

impl Pair {
    async fn found(minor: &'static str) -> Self {
        // A new leader forgets how far a dead learner got, so a busy machine must cause no election.
        let seed = || Seed::new(minor).with("--election-timeout=5000");
        let mut founder = seed().start().await;
        let joiner = |slot| (slot, seed().with("--initial-cluster-state=existing"));
        let stopped: BTreeMap<_, _> = (1..SLOTS).map(joiner).collect();
        let seeds = [&founder.seed].into_iter().chain(stopped.values());
        let urls: Vec<_> = seeds.map(|seed| seed.peer_url.clone()).collect();
        let mut model = Group::found(Id(1), [urls[0].as_str()].into_iter());
        model.member_list[0].started = true;
        // Being in sync is a ratio, which the few entries of this test must not tip.
        for _ in 0..300 {
            founder.put("ballast", "").await;
            model.commit += 1;
        }
        Self {
            model,
            founder,
            urls,
            stopped,
            running: BTreeMap::new(),
            last_change: Instant::now() - SETTLING,
            history: format!("etcd {minor}:"),
        }
    }

    fn position(&self, slot: usize) -> Option<usize> {
        let mut member_list = self.model.member_list.iter();
        member_list.position(|entry| entry.peer_url == self.urls[slot])
    }

    fn links(&self, without: Option<usize>) -> impl Fn(Id) -> Link + use<> {
        let slots = self.running.keys().chain(&[0]);
        let up = slots.filter(|slot| Some(**slot) != without);
        let up = up.filter_map(|slot| Some(self.model.member_list[self.position(*slot)?].id));
        let up: BTreeSet<_> = up.collect();
        move |id| match up.contains(&id) {
            true => Link::Settled,
            false => Link::Down,
        }
    }

    /// Returns the refusal that both gave, if they refused.
    async fn take(&mut self, step: Step) -> Option<Refusal> {
        self.history += &format!(" {step:?}");
        let answer = match step {
            Start(slot) => {
                self.start(slot).await;
                Ok(())
            }
            Kill(slot) => {
                let seed = self.running.remove(&slot).unwrap().kill();
                self.stopped.insert(slot, seed);
                self.last_change = Instant::now();
                Ok(())
            }
            _ => self.compare_answers(step).await,
        };
        if let (Remove(slot), Ok(())) = (step, answer) {
            self.retire(slot);
            // Added again within the second, the URL would get the same ID, which etcd has barred.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        self.compare_lists().await;
        answer.err()
    }

    async fn start(&mut self, slot: usize) {
        let listed = (0..SLOTS).filter(|slot| self.position(*slot).is_some());
        let seed_of = |slot| match self.running.get(&slot) {
            Some(etcd) => &etcd.seed,
            None => self.stopped.get(&slot).unwrap_or(&self.founder.seed),
        };
        let peers = Vec::from_iter(listed.map(|slot| seed_of(slot).as_peer())).join(",");
        let mut etcd = self.stopped.remove(&slot).unwrap().launch(&peers).await;
        eventually("it answers", async || etcd.client.status().await.is_ok()).await;
        self.running.insert(slot, etcd);
        let position = self.position(slot).unwrap();
        self.model.member_list[position].started = true;
        self.last_change = Instant::now();
    }

    /// The slot can be used again, with an empty disk.
    fn retire(&mut self, slot: usize) {
        let running = self.running.remove(&slot).map(Etcd::kill);
        let mut seed = running.or_else(|| self.stopped.remove(&slot)).unwrap();
        seed.data_dir = tempfile::TempDir::new().unwrap();
        self.stopped.insert(slot, seed);
    }

    async fn compare_answers(&mut self, step: Step) -> Result<(), Refusal> {
        tokio::time::sleep(SETTLING.saturating_sub(self.last_change.elapsed())).await;
        let expected = self.ask_model(step);
        let mut answer = self.ask_etcd(step).await;
        // On a busy machine, connections settle later than they should.
        for _ in 0..30 {
            if answer != expected && answer == Err(Refusal::Unhealthy) {
                tokio::time::sleep(Duration::from_secs(1)).await;
                answer = self.ask_etcd(step).await;
            }
        }
        assert_eq!(answer, expected, "{}", self.history);
        answer
    }

    fn ask_model(&mut self, step: Step) -> Result<(), Refusal> {
        let link = self.links(None);
        let entry = |slot| Some(self.model.member_list[self.position(slot)?].clone());
        let id = |slot| entry(slot).map_or(Id(0), |entry| entry.id);
        match step {
            Add(slot) => self.model.add_learner(&self.urls[slot], &link),
            Remove(slot) => self.model.remove(id(slot), &link),
            Promote(slot) => {
                let has_run = entry(slot).is_some_and(|entry| entry.started);
                let reached = if has_run { self.model.commit } else { 0 };
                self.model.promote(id(slot), reached, &link)
            }
            Start(_) | Kill(_) => unreachable!(),
        }
    }

    async fn ask_etcd(&mut self, step: Step) -> Result<(), Refusal> {
        let client = &mut self.founder.client;
        let list = client.member_list().await.unwrap();
        let id = |slot: usize| {
            let mut members = list.members().iter();
            let member = members.find(|member| member.peer_urls()[0] == self.urls[slot]);
            member.map_or(1, etcd_client::Member::id)
        };
        let call = async {
            match step {
                Add(slot) => {
                    let learner = Some(MemberAddOptions::new().with_is_learner());
                    let url = self.urls[slot].clone();
                    client.member_add([url], learner).await.map(drop)
                }
                Promote(slot) => client.member_promote(id(slot)).await.map(drop),
                Remove(slot) => client.member_remove(id(slot)).await.map(drop),
                Start(_) | Kill(_) => unreachable!(),
            }
        };
        match tokio::time::timeout(NO_ANSWER, call).await {
            Ok(answer) => answer.map_err(classify),
            Err(_) => Err(Refusal::NoQuorum),
        }
    }

    async fn compare_lists(&mut self) {
        let modelled = self.model.member_list.iter();
        let modelled = modelled.map(|it| (it.peer_url.clone(), it.learner, it.started));
        let modelled: BTreeSet<_> = modelled.collect();
        let what = format!("the list is {modelled:?} after {}", self.history);
        eventually(&what, async || {
            let list = self.founder.client.member_list().await.unwrap();
            let real = list.members().iter().map(|it| {
                let started = !it.client_urls().is_empty();
                (it.peer_urls()[0].clone(), it.is_learner(), started)
            });
            real.collect::<BTreeSet<_>>() == modelled
        })
        .await;
    }

    /// Mostly a step that moves the slot on, and sometimes any call at all.
    fn random_step(&self, rng: &mut fastrand::Rng) -> Step {
        let learner = (1..SLOTS).find(|slot| {
            self.position(*slot)
                .is_some_and(|at| self.model.member_list[at].learner)
        });
        let slot = learner.filter(|_| rng.u8(..4) > 0);
        let slot = slot.unwrap_or_else(|| rng.usize(1..SLOTS));
        match (self.position(slot), self.running.contains_key(&slot)) {
            _ if rng.u8(..4) == 0 => [Add, Promote, Remove][rng.usize(..3)](slot),
            (None, _) => Add(slot),
            (Some(_), false) => Start(slot),
            (Some(_), true) if Some(slot) == learner => Promote(slot),
            (Some(_), true) if self.model.has_quorum(&self.links(Some(slot))) => Kill(slot),
            (Some(_), true) => Remove(slot),
        }
    }
}

async fn every_refusal(minor: &'static str) {
    let mut pair = Pair::found(minor).await;
    for (step, refusal) in [
        (Promote(1), Some(Refusal::NotFound)),
        (Remove(1), Some(Refusal::NotFound)),
        (Add(1), None),
        (Add(1), Some(Refusal::UrlExists)),
        (Add(2), Some(Refusal::TooManyLearners)),
        (Promote(1), Some(Refusal::NotInSync)),
        (Start(1), None),
        (Promote(1), None),
        (Promote(1), Some(Refusal::NotALearner)),
        (Add(2), None),
        (Start(2), None),
        // etcd promotes a learner that is dead, and then admits no one and lets no live voter go.
        (Kill(2), None),
        (Promote(2), None),
        (Add(3), Some(Refusal::Unhealthy)),
        (Remove(1), Some(Refusal::Unhealthy)),
        (Remove(2), None),
        (Kill(1), None),
        (Remove(1), Some(Refusal::NoQuorum)),
    ] {
        assert_eq!(pair.take(step).await, refusal, "{}", pair.history);
    }
}

async fn random_calls(minor: &'static str, seed: u64) {
    let (mut pair, mut rng) = (Pair::found(minor).await, fastrand::Rng::with_seed(seed));
    for _ in 0..24 {
        if pair.model.has_quorum(&pair.links(None)) {
            pair.take(pair.random_step(&mut rng)).await;
        }
    }
}

/// Side by side, since most of the time goes on waiting for connections to settle.
#[tokio::test]
async fn the_model_answers_as_etcd_does() {
    tokio::join!(
        every_refusal("3.5"),
        every_refusal("3.6"),
        every_refusal("3.7"),
        random_calls("3.5", 1),
        random_calls("3.6", 2),
        random_calls("3.7", 3),
    );
}
