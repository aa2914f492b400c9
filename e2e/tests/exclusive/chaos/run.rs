//! One cluster's run: its start, the loop over the cards, and the waits that the steps share.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::{Duration, Instant};

use api::EtcdCluster;
use e2e::judge::{self, Judge};
use e2e::{API_VERSION, Bucket, Cluster, Ledger, Namespace, PATIENCE, lab};
use etcd_client::Client;
use fastrand::Rng;
use futures::FutureExt;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::Settings;
use super::deck::{Card, Deck};
use super::faults::SharedLab;
use super::tally::Tally;

pub struct Run<'a> {
    pub cluster: Cluster<'a>,
    pub bucket: Bucket,
    pub lab: &'a SharedLab,
    pub tally: &'a Tally,
    pub deck: Deck,
    pub ledger: Ledger,
    /// None between two histories.
    pub judge: Option<Judge>,
    /// The revision at the last defragmentation, which the next one compacts to.
    pub old_revision: Option<i64>,
}

pub async fn from_start_to_end(settings: &Settings, lab: &SharedLab, tally: &Tally) {
    let steady = lab.hold_steady().await;
    let namespace = Namespace::create().await;
    let bucket = Bucket::create(&namespace).await;
    let minor: u64 = tally.minor.replace('.', "").parse().unwrap();
    let mut run = Run {
        cluster: create(&namespace, &bucket, tally.minor).await,
        bucket,
        lab,
        tally,
        deck: Deck::new(settings.seed.wrapping_mul(100).wrapping_add(minor)),
        ledger: Ledger::default(),
        judge: None,
        old_revision: None,
    };
    run.start_clients().await;
    drop(steady);

    let steps = async {
        run.play_cards(settings).await;
        let is_complete = tally.steps() >= settings.steps;
        run.close().await;
        assert!(is_complete, "out of time; raise CHAOS_MINUTES");
    };
    if let Err(panic) = AssertUnwindSafe(steps).catch_unwind().await {
        // What the clients saw may explain the failure.
        run.end_history().await;
        resume_unwind(panic);
    }
}

async fn create<'a>(namespace: &'a Namespace, bucket: &Bucket, minor: &str) -> Cluster<'a> {
    let managed = json!({"managed": {"duration": "10m"}});
    let spec = json!({
        "version": lab::version(minor),
        "tls": {"client": managed, "peer": managed}, "auth": namespace.auth("first").await,
        "backup": {"destination": bucket.at(""), "retention": {"count": 2}, "continuous": {}},
        "repair": {"onQuorumLoss": "RestoreLatestBackup"},
        // The clients log in again after each restart, which would take most of a small machine.
        "options": {"extraFlags": {"bcrypt-cost": 4}},
        "podTemplate": {"spec": {
            // With watches open, etcd takes about 10 s to stop, which would be most of every roll.
            "terminationGracePeriodSeconds": 2,
            // Up to 15 members share the machine, and Go's idle threads spin.
            "containers": [{"name": "etcd", "env": [{"name": "GOMAXPROCS", "value": "1"}]}],
        }},
    });
    let cluster = namespace.apply_cluster("etcd", spec).await;
    let permissions = json!([{"prefix": judge::PREFIX, "access": "ReadWrite"}]);
    let spec = json!({"clusterRef": {"name": cluster.name}, "permissions": permissions});
    namespace.apply(&json!({"apiVersion": API_VERSION, "kind": "EtcdUser", "metadata": {"name": "judge"}, "spec": spec})).await;
    cluster
}

pub async fn sleep_millis(rng: &mut Rng, range: std::ops::Range<u64>) {
    sleep(Duration::from_millis(rng.u64(range))).await;
}

impl Run<'_> {
    async fn play_cards(&mut self, settings: &Settings) {
        let mut lab_faults = self.lab.faults();
        while self.tally.steps() < settings.steps && self.tally.elapsed() < settings.limit {
            let (card, mut rng) = self.deck.draw();
            let before = self.tally.steps();
            self.play(card, &mut rng).await;
            let has_played = self.tally.steps() > before;
            let is_lab_wide = matches!(
                card,
                Card::CutNode
                    | Card::SeverNodes
                    | Card::CordonNode
                    | Card::CrashNode
                    | Card::KillOperator
            );
            let own = usize::from(is_lab_wide && has_played);
            let earlier = std::mem::replace(&mut lab_faults, self.lab.faults());
            self.tally
                .count_lab_faults_of_others(lab_faults - earlier - own);
            if has_played {
                sleep_millis(&mut rng, 0..1000).await;
            }
        }
        self.return_to_home_version(&mut Rng::with_seed(settings.seed))
            .await;
    }

    /// A card that finds nothing to act on makes no step.
    async fn play(&mut self, card: Card, rng: &mut Rng) {
        match card {
            Card::Scale => self.scale(rng).await,
            Card::Replace => self.replace(rng).await,
            Card::Roll => self.roll(rng).await,
            Card::VisitNeighbourVersion => self.visit_neighbour_version(rng).await,
            Card::ReturnToHomeVersion => self.return_to_home_version(rng).await,
            Card::SetSnapshotCount => self.set_snapshot_count(rng).await,
            Card::EditAndRevert => self.edit_and_revert(rng).await,
            Card::PauseAndResume => self.pause_and_resume(rng).await,
            Card::RenewCertificate => self.renew_certificate(rng).await,
            Card::ReplacePeerCa => self.replace_peer_ca(rng).await,
            Card::Defragment => self.defragment().await,
            Card::Snapshot => self.snapshot().await,
            Card::Recover => self.recover(rng).await,
            Card::ChangeRootPassword => self.change_root_password(rng).await,
            Card::ChangeCompression => self.change_compression().await,
            Card::DeletePod => self.delete_pod(rng).await,
            Card::KillEtcd => self.kill_etcd(rng).await,
            Card::KillEtcdTwice => self.kill_etcd_twice(rng).await,
            Card::FreezeEtcd => self.freeze_etcd(rng).await,
            Card::HangEtcd => self.hang_etcd(rng).await,
            Card::AskForNoNode => self.ask_for_no_node(rng).await,
            Card::WipeDisk => self.wipe_disk(rng).await,
            Card::KillChangeLog => self.kill_change_log().await,
            Card::CutNode
            | Card::SeverNodes
            | Card::CordonNode
            | Card::CrashNode
            | Card::KillOperator => {
                self.strike_lab(card, rng).await;
            }
            Card::Flood => self.flood().await,
        }
    }

    pub async fn start_clients(&mut self) {
        self.settle().await;
        self.judge = Some(Judge::start(&self.cluster, "judge-credentials").await);
        self.ledger = self.ledger.continue_slowly(&self.cluster).await;
    }

    pub async fn end_history(&mut self) {
        if let Some(judge) = self.judge.take() {
            self.tally.end_history(judge).await;
        }
    }

    pub async fn spec(&self) -> Value {
        let cluster = self.cluster.namespace.get::<EtcdCluster>("etcd").await;
        json!(cluster.unwrap().spec)
    }

    pub async fn replicas(&self) -> usize {
        self.spec().await["replicas"].as_u64().unwrap() as usize
    }

    /// Waits until the spec is in force and every member answers, and returns their Pods with a
    /// connection to each. The status alone would not do: it may not show the last fault yet.
    pub async fn settle(&self) -> Vec<(Pod, Client)> {
        let (began, mut patience) = (Instant::now(), PATIENCE);
        loop {
            let obstacle = match self.serving_members().await {
                Ok(members) => return members,
                Err(obstacle) => obstacle,
            };
            // A flush can take minutes. So can a budget that takes a new Pod for the evicted one of
            // the same name, which Kubernetes gives up after two minutes.
            if ["no-op entries", "disruption budget"]
                .iter()
                .any(|it| obstacle.contains(it))
            {
                patience = 2 * PATIENCE;
            }
            assert!(
                began.elapsed() < patience,
                "the cluster did not settle: {obstacle}"
            );
            sleep(Duration::from_millis(400)).await;
        }
    }

    async fn serving_members(&self) -> Result<Vec<(Pod, Client)>, String> {
        let status = self.cluster.status().await;
        if status.phase != "Running" {
            let ready = status.conditions.iter().find(|it| it.type_ == "Ready");
            let message = ready.map_or("", |it| &it.message);
            return Err(format!("it is {}: {message}", status.phase));
        }
        let pods = self.cluster.pods().await;
        let is_leaving = |pod: &Pod| pod.metadata.deletion_timestamp.is_some();
        if pods.len() != self.replicas().await || pods.iter().any(is_leaving) {
            return Err("its Pods are not those of the spec".into());
        }
        let access = &self.cluster.access().await;
        try_join_all(pods.into_iter().map(async |pod| {
            let read = async {
                let address = pod.status.as_ref()?.pod_ip.as_ref()?;
                let mut client = access.connect(address).await.ok()?;
                client.get("any", None).await.ok().map(|_| client)
            };
            match timeout(Duration::from_secs(2), read).await {
                Ok(Some(client)) => Ok((pod, client)),
                _ => Err(format!("{} does not answer a read", pod.name_any())),
            }
        }))
        .await
    }
}
