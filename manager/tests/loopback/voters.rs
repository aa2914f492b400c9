//! The stale voters of etcd 3.6 on bare etcd: what brings them back and what prevents that. The
//! simulator's model takes the same steps, and must count the same voters.

use std::collections::BTreeSet;

use api::{Id, Version};
use membership::Connection;
use sim::replay::{History, Program, Raft, UNDECIDED};

use self::Step::*;
use crate::cluster;
use crate::etcd::{Etcd, Seed};
use crate::process::eventually;
use crate::survivor::recovered_from;

/// Low, so that a flush is quick.
const COUNT: u64 = 1000;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// More than raft hands over in one batch of a replay.
    Write3MiB,
    NoOps(u64),
    /// From three members to one.
    Shrink,
    Restart(&'static str, u64),
}

const FLUSH: Step = NoOps(COUNT + 200);
const RESTART: Step = Restart("3.6", COUNT);

fn program(minor: &str, count: u64) -> Program {
    let version = Version::parse(&format!("{minor}.0")).unwrap();
    Program::new(version.minor(), Some(count))
}

fn with_count(seed: Seed, count: u64) -> Seed {
    seed.with(format!("--snapshot-count={count}").leak())
}

/// The first member, and the model of it.
struct Pair {
    etcd: Etcd,
    others: Vec<Etcd>,
    program: Program,
    history: History,
    raft: Raft,
    applied: u64,
}

impl Pair {
    /// The third founder starts late, so that the first cluster version is surely 3.0.
    async fn found(minor: &'static str) -> Self {
        let seed = || with_count(Seed::new(minor), COUNT).with("--strict-reconfig-check=false");
        let seeds = [seed(), seed(), seed()];
        let peers = seeds.each_ref().map(Seed::as_peer).join(",");
        let [first, second, late] = seeds;
        let mut members = vec![first.launch(&peers).await, second.launch(&peers).await];
        let is_undecided = async || members[0].log().contains(r#""cluster-version":"3.0""#);
        eventually("the first cluster version is logged", is_undecided).await;
        members.push(late.launch(&peers).await);
        let mut founders = BTreeSet::new();
        for member in &mut members {
            member.until_serving().await;
            founders.insert(Id(member.id().await));
        }
        cluster::lead(&mut members, 0).await;
        let mut pair = Self {
            etcd: members.remove(0),
            others: members,
            program: program(minor, COUNT),
            history: History {
                founders,
                changes: Vec::new(),
                versions: vec![(4, UNDECIDED)],
            },
            raft: Raft::default(),
            applied: 0,
        };
        pair.follow().await;
        pair
    }

    async fn follow(&mut self) {
        let index = self
            .etcd
            .client
            .status()
            .await
            .unwrap()
            .raft_applied_index();
        if self.history.versions.last().unwrap().1 < self.program.minor {
            self.history.versions.push((index, self.program.minor));
        }
        let span = [self.applied, index];
        self.raft = (self.raft).follow(&self.history, self.program, span, Raft::default());
        self.applied = index;
    }

    /// Returns false if the member is left without quorum.
    async fn take(&mut self, step: Step) -> bool {
        match step {
            Write3MiB => self.etcd.grow_by_mib(3).await,
            NoOps(entries) => {
                let connection = Connection::open(&self.etcd.url).await.unwrap();
                connection.flush(entries).await.unwrap();
            }
            Shrink => {
                while let Some(mut other) = self.others.pop() {
                    let id = other.id().await;
                    self.etcd.client.member_remove(id).await.unwrap();
                    self.follow().await;
                    self.history.changes.push((self.applied, Id(id), false));
                }
            }
            Restart(minor, count) => {
                self.etcd.terminate();
                let seed = std::mem::replace(&mut self.etcd.seed, Seed::new(minor));
                let mut seed = with_count(seed, count);
                (seed.minor, self.program) = (minor, program(minor, count));
                let peers = seed.as_peer();
                self.etcd = seed.launch(&peers).await;
                self.raft = (self.raft).restart(&self.history, self.program, self.applied);
                // It stands for election only once it has replayed every change of membership.
                let has_replayed = async || self.etcd.log().contains("is starting a new election");
                eventually("the log is replayed", has_replayed).await;
                let counted = membership::voters_in(&self.etcd.log()).unwrap();
                let modelled = self.raft.voters(&self.history, self.applied);
                assert_eq!(modelled, counted.into_iter().map(Id).collect(), "{step:?}");
                if modelled.len() > 1 {
                    return false;
                }
                self.etcd.until_serving().await;
            }
        }
        self.follow().await;
        true
    }
}

async fn serves_after(minor: &'static str, steps: &[Step]) -> (bool, Etcd) {
    let (mut pair, mut serves) = (Pair::found(minor).await, true);
    for step in steps {
        assert!(serves, "it had no quorum before {step:?}");
        serves = pair.take(*step).await;
    }
    (serves, pair.etcd)
}

/// The fault must show without the flush, and not with it at this position.
async fn is_prevented(minor: &'static str, steps: &[Step], flush_at: usize) {
    assert!(!serves_after(minor, steps).await.0);
    let mut steps = steps.to_vec();
    steps.insert(flush_at, FLUSH);
    assert!(serves_after(minor, &steps).await.0);
}

#[tokio::test]
async fn founders_need_a_flush_before_their_membership_changes() {
    is_prevented("3.6", &[Write3MiB, Shrink, RESTART, RESTART], 0).await;
}

#[tokio::test]
async fn a_lower_snapshot_count_needs_one_after_the_last_change() {
    let lower = Restart("3.6", 100);
    is_prevented(
        "3.6",
        &[FLUSH, NoOps(200), Write3MiB, Shrink, lower, lower],
        4,
    )
    .await;
}

#[tokio::test]
async fn an_upgrade_from_3_5_needs_one_too() {
    is_prevented("3.5", &[Write3MiB, Shrink, RESTART, RESTART], 2).await;
}

#[tokio::test]
async fn a_flush_removes_a_snapshot_that_is_already_wrong() {
    let steps = [Write3MiB, Shrink, RESTART, FLUSH, RESTART, RESTART];
    assert!(serves_after("3.6", &steps).await.0);
}

#[tokio::test]
async fn neither_3_5_nor_3_7_has_the_fault() {
    let (older, newer) = (Restart("3.5", COUNT), Restart("3.7", COUNT));
    assert!(
        serves_after("3.5", &[Write3MiB, Shrink, older, older])
            .await
            .0
    );
    assert!(
        serves_after("3.6", &[Write3MiB, Shrink, RESTART, newer])
            .await
            .0
    );
}

#[tokio::test]
async fn a_survivor_with_stale_voters_is_recovered() {
    for restarts in [&[RESTART][..], &[RESTART, RESTART]] {
        let (_, etcd) = serves_after("3.6", &[&[Write3MiB, Shrink], restarts].concat()).await;
        let recovered = recovered_from(&etcd.kill()).await;
        assert_eq!(recovered.contents().await.len(), 3);
    }
}

#[tokio::test]
async fn every_member_logs_its_voters_on_request_and_nothing_changes() {
    let mut members = cluster::start("3.6", 3).await;
    let before = Vec::from_iter(members.iter().map(|it| it.log().len()));
    let connection = Connection::open(&members[0].url).await.unwrap();
    let listed = connection.current_members().await.unwrap();
    connection.log_voters().await.unwrap();
    let ids = Some(BTreeSet::from_iter(listed.iter().map(|it| it.id())));
    for (member, before) in members.iter_mut().zip(before) {
        let has_logged = async || membership::voters_in(&member.log()[before..]) == ids;
        eventually("the voters are logged", has_logged).await;
        assert_eq!(
            member.client.member_list().await.unwrap().members().len(),
            3
        );
    }
}
