//! The loop of one cluster: observe, plan, execute.

use std::time::{Duration, Instant};

use api::EtcdCluster;
use futures::future::join_all;
use kube::Api;
use kube::api::{PartialObjectMeta, Patch, PatchParams};
use observe::{Key, Observer, bounded};
use plan::{Action, Failure, Next, Target};
use serde_json::json;

use crate::Context;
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
        failures: Vec::new(),
        look_live: false,
        reported: Vec::new(),
    };
    let mut pace = Pace::default();
    loop {
        let began = Instant::now();
        let pass = {
            let _watchdog = context.health.begin_pass();
            // Boxed, or a cluster would hold the room for a pass while it rests.
            Box::pin(worker.pass()).await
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
    failures: Vec<Failure>,
    look_live: bool,
    /// What the last pass wrote to, if it did nothing but report.
    reported: Vec<Target>,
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
        self.look_live |= tokio::time::timeout(ECHO_TIMEOUT, echo).await.is_err();
    }

    async fn pass(&mut self) -> Pass {
        let Context { cache, turns, .. } = self.context;
        let look = self.observer.look(
            cache,
            self.look_live,
            turns.is_of(&self.key),
            self.failures.clone(),
        );
        let seen = match look.await {
            Ok(seen) => seen,
            Err(error) => {
                turns.set(&self.key, false);
                return self.report(error).await;
            }
        };
        let plan = plan::plan(&seen);
        turns.set(&self.key, plan.wants_turn);
        // A cache that is behind would bring the old leader back, and count as two more changes.
        if seen.live || plan.next != Next::LookLive {
            let reading = Reading::of(&seen, &plan);
            self.context.metrics.clusters.set(&self.key, reading);
        }
        self.observer.enquire(&seen, &plan);
        // After a write, the cache is known to be behind.
        self.look_live = plan.next == Next::LookLive || !plan.chains.is_empty();
        if plan.chains.is_empty() {
            if plan.next != Next::LookLive {
                self.failures.clear();
            }
            return Pass::Idle(plan.next);
        }
        let executor = Executor {
            context: self.context,
            seen: &seen,
            observer: &self.observer,
        };
        let results = join_all(plan.chains.iter().map(|chain| executor.run(chain))).await;
        let failures: Vec<_> = results.into_iter().flatten().collect();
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
            return Pass::Failed;
        }
        let actions = || plan.chains.iter().flatten();
        if actions().all(Action::is_report) {
            self.reported = actions().filter_map(Action::target).cloned().collect();
            self.look_live = false;
        }
        Pass::Acted
    }

    async fn report(&self, error: observe::Error) -> Pass {
        tracing::warn!(%error, "cannot look at the cluster");
        let metrics = &self.context.metrics.clusters;
        let observe::Error::Undecodable { metadata, why } = error else {
            metrics.miss(&self.key, Instant::now());
            return Pass::Failed;
        };
        let status = plan::of_undecodable(&metadata, &why);
        metrics.set(&self.key, Some(Reading::of_status(&status)));
        let api: Api<PartialObjectMeta<EtcdCluster>> =
            Api::namespaced(self.context.client.clone(), &self.key.namespace);
        let patch = Patch::Merge(json!({"status": status}));
        match bounded(api.patch_status(&self.key.name, &PatchParams::default(), &patch)).await {
            Ok(_) => Pass::Idle(Next::OnChange),
            Err(_) => Pass::Failed,
        }
    }
}
