//! The loop of one cluster: observe, plan, execute.

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use api::EtcdCluster;
use futures::FutureExt;
use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{PartialObjectMeta, Patch, PatchParams};
use observe::{Key, Observer, bounded};
use plan::{Action, Failure, Next, Plan, Target};
use serde_json::json;

use crate::Context;
use crate::background::Background;
use crate::execute::Executor;
use crate::metrics::Reading;
use crate::pace::{Pace, Pass};
use crate::workers::Bell;

/// How long a write may take to come back through a watch.
const ECHO_TIMEOUT: Duration = Duration::from_secs(1);

#[tracing::instrument(name = "cluster", skip_all, fields(name = %key))]
pub async fn work(context: &Context, key: Key, bell: &mut Bell) {
    let mut worker = Worker {
        context,
        observer: Observer::new(
            context.client.clone(),
            context.images.clone(),
            context.site.clone(),
            key.clone(),
        ),
        key,
        background: Background::default(),
        failures: Vec::new(),
        observe_live: false,
        reported: Vec::new(),
        failing_since: None,
    };
    let mut pace = Pace::default();
    loop {
        let began = Instant::now();
        let pass = {
            let _watchdog = context.health.begin_pass();
            // Boxed, or a cluster would hold the room for a pass while it rests.
            Box::pin(worker.pass_or_report(began)).await
        };
        context.metrics.count("EtcdCluster", pass, began.elapsed());
        worker.await_echo(bell).await;
        if !pace.wait(pass, bell).await {
            return;
        }
    }
}

struct Worker<'a> {
    context: &'a Context,
    key: Key,
    observer: Observer,
    background: Background,
    failures: Vec<Failure>,
    observe_live: bool,
    /// What the last pass wrote to, if it did nothing but report.
    reported: Vec<Target>,
    /// When the first of the observations began that have all failed since.
    failing_since: Option<Instant>,
}

impl Worker<'_> {
    /// Nothing follows from a report, as a rule, and a cache that has seen it can show that.
    async fn await_echo(&mut self, bell: &mut Bell) {
        let reported = std::mem::take(&mut self.reported);
        let is_behind = || {
            reported
                .iter()
                .any(|it| self.context.cache.holds(&self.key, it))
        };
        let echo = async { while is_behind() && bell.changed().await.is_ok() {} };
        self.observe_live |= tokio::time::timeout(ECHO_TIMEOUT, echo).await.is_err();
    }

    async fn pass_or_report(&mut self, began: Instant) -> Pass {
        let why = match AssertUnwindSafe(self.pass()).catch_unwind().await {
            Ok(Ok(pass)) => {
                // An observation of the cache that asks for a live one has seen nothing yet.
                self.failing_since
                    .take_if(|_| !matches!(pass, Pass::Idle(Next::ObserveLive)));
                return pass;
            }
            Ok(Err(observe::Error::Undecodable { metadata, why })) => {
                return self.report_undecodable(&metadata, &why).await;
            }
            Ok(Err(error)) => error.words(),
            Err(_) => "it has met a fault of its own, which its log describes".into(),
        };
        tracing::warn!("cannot observe the cluster: {why}");
        self.context.disruption_slots.set(&self.key, false);
        let failing_for = self.failing_since.get_or_insert(began).elapsed();
        self.report_failed_observation(&why, failing_for).await;
        Pass::Failed
    }

    async fn pass(&mut self) -> Result<Pass, observe::Error> {
        let Context {
            cache,
            disruption_slots,
            ..
        } = self.context;
        let recalled = self
            .background
            .recall(disruption_slots.is_of(&self.key), self.failures.clone());
        let seen = self
            .observer
            .observe(cache, self.observe_live, recalled)
            .await?;
        let plan = plan::plan(&seen);
        disruption_slots.set(&self.key, plan.wants_disruption_slot);
        // A cache that is behind would bring the old leader back, and count as two more changes.
        if seen.live || plan.next != Next::ObserveLive {
            let reading = Reading::of(&seen, &plan);
            self.context.metrics.clusters.set(&self.key, reading);
        }
        if self.context.leadership.is_held() {
            self.observer.enquire(&seen, &plan);
            self.background.commit_no_ops(&plan, &self.observer.probes);
        }
        // After a write, the cache is known to be behind.
        self.observe_live = plan.next == Next::ObserveLive || plan.has_requests();
        if !plan.has_requests() {
            if plan.next != Next::ObserveLive {
                self.failures.clear();
            }
            return Ok(Pass::Idle(plan.next));
        }
        let failures = self.execute(seen.cluster.as_deref(), &plan).await;
        for failure in failures
            .iter()
            .filter(|failure| !self.failures.contains(failure))
        {
            match failure.refused {
                true => tracing::warn!("{}", failure.message),
                false => tracing::info!("{}", failure.message),
            }
        }
        self.failures = failures;
        if !self.failures.is_empty() {
            return Ok(Pass::Failed);
        }
        let actions = || plan.chains.iter().flatten();
        if plan.disruption.is_none() && actions().all(Action::is_report) {
            self.reported = actions().filter_map(Action::target).cloned().collect();
            self.observe_live = false;
        }
        Ok(Pass::Acted)
    }

    async fn execute(&self, cluster: Option<&EtcdCluster>, plan: &Plan) -> Vec<Failure> {
        let executor = Executor {
            context: self.context,
            namespace: &self.key.namespace,
            cluster,
            observer: &self.observer,
            background: &self.background,
        };
        let requests = plan.requests();
        let results = join_all(requests.iter().map(|chain| executor.run(chain))).await;
        results.into_iter().flatten().collect()
    }

    async fn report_failed_observation(&mut self, why: &str, failing_for: Duration) {
        let metrics = &self.context.metrics.clusters;
        let Some((cluster, members)) = self.context.cache.last_seen(&self.key) else {
            return metrics.set(&self.key, None);
        };
        // The watch may be what is broken, and a write needs the current version.
        let cluster = self
            .observer
            .read_cluster()
            .await
            .map_or(cluster, Into::into);
        let now = Timestamp::now();
        let Some(plan) = plan::of_failed_observation(&cluster, &members, why, failing_for, now)
        else {
            return;
        };
        metrics.set(&self.key, Some(Reading::of_object(&cluster, &plan)));
        // This report rests on no answer of etcd's, and so cannot be too old.
        self.observer.asked_etcd = Instant::now();
        for failure in self.execute(Some(&cluster), &plan).await {
            tracing::warn!("{}", failure.message);
        }
    }

    async fn report_undecodable(&self, metadata: &ObjectMeta, why: &str) -> Pass {
        tracing::warn!("cannot decode the cluster: {why}");
        self.context.disruption_slots.set(&self.key, false);
        let status = plan::of_undecodable(metadata, why);
        let reading = Reading::of_status(&status);
        self.context.metrics.clusters.set(&self.key, Some(reading));
        let api: Api<PartialObjectMeta<EtcdCluster>> =
            Api::namespaced(self.context.client.clone(), &self.key.namespace);
        let mut status = json!(status);
        // A merge patch leaves alone what it does not name.
        (status["readyMembers"], status["leader"]) = Default::default();
        let patch = Patch::Merge(json!({"status": status}));
        match bounded(api.patch_status(&self.key.name, &PatchParams::default(), &patch)).await {
            Ok(_) => Pass::Idle(Next::OnChange),
            Err(_) => Pass::Failed,
        }
    }
}
