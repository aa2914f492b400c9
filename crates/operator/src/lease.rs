//! Leader election by compare-and-swap on a Lease.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use observe::bounded;

/// How long the others wait for a silent holder.
const DURATION: Duration = Duration::from_secs(15);
/// How long the holder acts without renewing. The rest of the duration lets its writes land.
const VALIDITY: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

/// Asked before every write.
pub struct Leadership {
    is_elected: bool,
    renewed: Mutex<Option<Instant>>,
}

impl Leadership {
    pub fn new(is_elected: bool) -> Self {
        Self {
            is_elected,
            renewed: Mutex::new(None),
        }
    }

    pub fn is_held(&self) -> bool {
        let renewed = *self.renewed.lock().unwrap_or_else(PoisonError::into_inner);
        !self.is_elected || renewed.is_some_and(|at| at.elapsed() < VALIDITY)
    }

    fn set(&self, renewed: Option<Instant>) {
        *self.renewed.lock().unwrap_or_else(PoisonError::into_inner) = renewed;
    }
}

pub struct Elector {
    api: Api<Lease>,
    name: String,
    identity: String,
    leadership: Arc<Leadership>,
    /// The lease as last read, and since when by our own clock: the holder's may differ.
    last_seen: Option<(Lease, Instant)>,
    /// As we last wrote it. A renewal is then one call, which a slow API server can answer in time.
    written: Option<Lease>,
}

impl Elector {
    pub fn new(
        client: Client,
        name: String,
        identity: String,
        leadership: Arc<Leadership>,
    ) -> Self {
        Self {
            api: Api::default_namespaced(client),
            name,
            identity,
            leadership,
            last_seen: None,
            written: None,
        }
    }

    pub async fn acquire(&mut self) {
        tracing::info!(lease = self.name, "waiting for the lease");
        while self.try_take().await != Some(true) {
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Returns once another operator has the lease. Until then, a lease that was not renewed in
    /// time only stops the writes. `report` is told whether it is in force, after each try.
    pub async fn hold(&mut self, report: impl Fn(bool)) {
        let mut was_held = true;
        loop {
            tokio::time::sleep(RETRY).await;
            let taken = tokio::time::timeout(VALIDITY, self.try_take()).await;
            let is_held = self.leadership.is_held();
            report(is_held);
            match (taken, was_held, is_held) {
                (Ok(Some(false)), ..) => return,
                (_, true, false) => tracing::warn!("the lease was not renewed in time; not acting"),
                (_, false, true) => tracing::info!("renewed the lease; acting again"),
                _ => {}
            }
            was_held = is_held;
        }
    }

    /// Spares the next operator the wait.
    pub async fn release(&mut self) {
        self.leadership.set(None);
        if let Ok(Some(mut lease)) = bounded(self.api.get_opt(&self.name)).await
            && let Some(spec) = lease.spec.as_mut().filter(|spec| self.holds(spec))
        {
            spec.holder_identity = None;
            _ = bounded(self.api.replace(&self.name, &PostParams::default(), &lease)).await;
        }
    }

    fn holds(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.identity)
    }

    /// None if the API server does not say whose it is.
    async fn try_take(&mut self) -> Option<bool> {
        let began = Instant::now();
        let taken = self
            .swap()
            .await
            .inspect_err(|error| tracing::warn!(%error, "cannot take the lease"));
        match taken {
            Ok(true) => self.leadership.set(Some(began)),
            Ok(false) => self.leadership.set(None),
            Err(_) => {}
        }
        taken.ok()
    }

    async fn swap(&mut self) -> Result<bool, observe::Error> {
        let found = match self.written.take() {
            None => bounded(self.api.get_opt(&self.name)).await?,
            written => written,
        };
        if found.as_ref().is_some_and(|lease| !self.is_free(lease)) {
            return Ok(false);
        }
        let mut lease = found.unwrap_or_default();
        let now = Some(MicroTime(Timestamp::now()));
        let spec = lease.spec.get_or_insert_default();
        if !self.holds(spec) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        let params = PostParams::default();
        self.written = Some(match lease.metadata.name.replace(self.name.clone()) {
            Some(_) => bounded(self.api.replace(&self.name, &params, &lease)).await?,
            None => bounded(self.api.create(&params, &lease)).await?,
        });
        Ok(true)
    }

    fn is_free(&mut self, lease: &Lease) -> bool {
        let spec = lease.spec.clone().unwrap_or_default();
        if self.holds(&spec) || spec.holder_identity.as_deref().is_none_or(str::is_empty) {
            return true;
        }
        let unchanged = self.last_seen.take().filter(|(seen, _)| seen == lease);
        let (_, since) = self
            .last_seen
            .insert(unchanged.unwrap_or_else(|| (lease.clone(), Instant::now())));
        let duration = spec.lease_duration_seconds.map_or(DURATION, |seconds| {
            Duration::from_secs(seconds.max(0) as u64)
        });
        since.elapsed() >= duration
    }
}
