//! A Pod, trimmed to what decisions depend on.

use api::{RestoredStatus, names};
use backup::Report;
use k8s_openapi::api::core::v1::{Pod, PodCondition, Toleration};
use k8s_openapi::jiff::Timestamp;
use pod::metadata::{annotation, label};

use crate::input::pod_status::{reports, trouble};
use crate::input::{InheritedPod, Meta, Trouble, Trust, drain, pod_status};

#[derive(Clone, Debug, Default)]
pub struct PodView {
    pub meta: Meta,
    pub ip: Option<String>,
    pub node: Option<String>,
    /// None while it is Ready.
    pub unready_since: Option<Timestamp>,
    /// Meaningful only while it is Ready.
    pub ready_since: Timestamp,
    /// Marked unready from outside, while its kubelet last said that all was well.
    pub kubelet_silent: bool,
    /// Its kubelet has begun to start etcd.
    pub initialized: bool,
    pub running_since: Option<Timestamp>,
    pub has_run: bool,
    pub trouble: Option<Trouble>,
    pub seal: Seal,
    pub voter: bool,
    pub serving: bool,
    pub settings_digest: Option<u64>,
    /// etcd's `--snapshot-count`, if the Pod gives one.
    pub snapshot_count: Option<u64>,
    pub start_tasks: Option<pod::StartTasks>,
    /// Set if it signs tokens: the fingerprint of the key that it was created for.
    pub token_key: Option<String>,
    pub tolerates_drain: bool,
    /// With those that admission has added, but for those that last only for a time.
    pub tolerations: Vec<Toleration>,
    /// It tells the cluster autoscaler that it may be evicted.
    pub is_evictable: bool,
    pub trust: Trust,
    /// The mark that last made its kubelet refresh the certificates.
    pub renewed: Option<String>,
    /// Set if it has the init containers that restore a snapshot.
    pub restore_digest: Option<u64>,
    /// What those containers restored.
    pub restored: Option<Box<RestoredStatus>>,
    /// Set if it is no member's Pod, but a task of a recovery.
    pub task: Option<Task>,
    /// Set if another operator made it.
    pub inherited: Option<InheritedPod>,
}

#[derive(Clone, Debug)]
pub struct Task {
    /// The EtcdRecovery's UID.
    pub recovery: String,
    pub report: Option<Report>,
}

/// The readiness gate of a Pod that was created unsealed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Seal {
    #[default]
    FromBirth,
    Pending,
    Since(Timestamp),
}

impl PodView {
    pub fn is_ready(&self) -> bool {
        self.unready_since.is_none()
    }

    pub fn defragments_at_start(&self) -> bool {
        self.start_tasks.is_some_and(|it| it.defragment)
    }

    /// It will not get better by waiting, as a single crash might.
    pub fn is_stuck(&self) -> bool {
        !matches!(
            self.trouble,
            None | Some(Trouble::Crashed {
                repeatedly: false,
                ..
            })
        )
    }
}

impl From<&Pod> for PodView {
    fn from(pod: &Pod) -> Self {
        let meta = &pod.metadata;
        let (spec, status) = (pod.spec.as_ref(), pod.status.as_ref());
        let view = Meta::from(meta);
        let created = view.created_at;
        let since = |condition: &PodCondition| {
            condition
                .last_transition_time
                .as_ref()
                .map_or(created, |time| time.0)
        };
        let holds =
            |name| pod_status::condition(pod, name).filter(|condition| condition.status == "True");
        let etcd =
            pod_status::containers(pod).find(|container| container.name == pod::ETCD_CONTAINER);
        let running = etcd.and_then(|etcd| etcd.state.as_ref()?.running.as_ref());
        let mut gates = spec
            .into_iter()
            .flat_map(|spec| spec.readiness_gates.iter().flatten());
        let seal = match holds(names::SEALED_CONDITION) {
            Some(sealed) => Seal::Since(since(sealed)),
            None if gates.any(|gate| gate.condition_type == names::SEALED_CONDITION) => {
                Seal::Pending
            }
            None => Seal::FromBirth,
        };
        let ready = holds("Ready").is_some();
        let digest = |key| annotation(meta, key)?.parse().ok();
        let inherited = InheritedPod::of(pod);
        Self {
            meta: view,
            ip: status.and_then(|status| status.pod_ip.clone()),
            node: spec.and_then(|spec| spec.node_name.clone()),
            unready_since: (!ready)
                .then(|| pod_status::condition(pod, "Ready").map_or(created, since)),
            ready_since: holds("Ready").map_or(created, since),
            kubelet_silent: !ready && holds("ContainersReady").is_some() && seal != Seal::Pending,
            initialized: holds("Initialized").is_some(),
            running_since: running
                .map(|state| state.started_at.as_ref().map_or(created, |time| time.0)),
            has_run: etcd.is_some_and(|etcd| etcd.container_id.is_some() || etcd.restart_count > 0),
            trouble: trouble(pod),
            seal,
            voter: label(meta, names::ROLE_LABEL) == Some(names::VOTER),
            serving: label(meta, names::SERVING_LABEL) == Some("true"),
            settings_digest: digest(names::SETTINGS_ANNOTATION),
            snapshot_count: snapshot_count(pod),
            start_tasks: pod::StartTasks::of(meta),
            token_key: annotation(meta, names::TOKEN_KEY_ANNOTATION).map(Into::into),
            tolerates_drain: spec.is_some_and(drain::is_tolerated),
            tolerations: (spec
                .into_iter()
                .flat_map(|it| it.tolerations.iter().flatten()))
            .filter(|it| it.toleration_seconds.is_none())
            .cloned()
            .collect(),
            is_evictable: annotation(meta, names::EVICTABLE_ANNOTATION) == Some("true"),
            trust: Trust {
                serves_clients: pod::tls::serves_clients(pod)
                    || inherited.as_ref().is_some_and(|it| it.serves_tls),
                serves_both: pod::tls::serves_both(pod),
                client: annotation(meta, names::CLIENT_CA_ANNOTATION).map(tls::fingerprints),
                peer: annotation(meta, names::PEER_CA_ANNOTATION).map(tls::fingerprints),
            },
            renewed: annotation(meta, names::RENEWED_ANNOTATION).map(Into::into),
            restore_digest: digest(names::RESTORE_ANNOTATION),
            restored: reports(pod).find_map(|report| match report {
                Report::Restored {
                    revision: revision @ 1..,
                    time,
                    cluster_id,
                    passed_over,
                } => Some(Box::new(RestoredStatus {
                    revision,
                    time: time.unwrap_or_default(),
                    cluster_id: cluster_id.unwrap_or_default(),
                    passed_over: passed_over.unwrap_or_default(),
                })),
                _ => None,
            }),
            task: label(meta, names::RECOVERY_LABEL).map(|uid| Task {
                recovery: uid.into(),
                report: reports(pod).last(),
            }),
            inherited,
        }
    }
}

fn snapshot_count(pod: &Pod) -> Option<u64> {
    let mut all = pod.spec.as_ref()?.containers.iter();
    let etcd = all.find(|it| it.name == pod::ETCD_CONTAINER)?;
    let words = etcd.command.iter().chain(&etcd.args).flatten();
    let mut values = words.filter_map(|word| word.strip_prefix("--snapshot-count="));
    values.next_back()?.parse().ok()
}
