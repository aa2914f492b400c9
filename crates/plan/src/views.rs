//! Kubernetes objects, trimmed to what decisions depend on. The caches hold these.

use api::{AdditionalMetadata, EtcdMember, EtcdMemberSpec, EtcdMemberStatus, Id, Identity, names};
use backup::Report;
use k8s_openapi::api::core::v1::{ContainerStatus, PersistentVolumeClaim, Pod, PodCondition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::jiff::Timestamp;
use pod::metadata::{annotation, found_extra, has_labels, label};

use crate::{InheritedPod, LastWords, Migration, Trust};

#[derive(Clone, Debug, Default)]
pub struct Meta {
    pub name: String,
    pub uid: String,
    pub version: String,
    pub created_at: Timestamp,
    /// For a Pod, when its grace period ends.
    pub deleted_at: Option<Timestamp>,
    pub owners: Vec<OwnerReference>,
    pub has_labels: bool,
    pub extra: AdditionalMetadata,
    pub identity: Option<Result<Identity, String>>,
}

impl From<&ObjectMeta> for Meta {
    fn from(meta: &ObjectMeta) -> Self {
        let identity = annotation(meta, names::IDENTITY_ANNOTATION);
        Self {
            name: meta.name.clone().unwrap_or_default(),
            uid: meta.uid.clone().unwrap_or_default(),
            version: meta.resource_version.clone().unwrap_or_default(),
            created_at: meta
                .creation_timestamp
                .as_ref()
                .map(|time| time.0)
                .unwrap_or_default(),
            deleted_at: meta.deletion_timestamp.as_ref().map(|time| time.0),
            owners: meta.owner_references.clone().unwrap_or_default(),
            has_labels: has_labels(meta),
            extra: found_extra(meta),
            identity: identity.map(|text| Identity::parse(text).map_err(|error| error.to_string())),
        }
    }
}

impl Meta {
    pub fn is_deleting(&self) -> bool {
        self.deleted_at.is_some()
    }

    pub fn identity(&self) -> Option<&Identity> {
        self.identity.as_ref()?.as_ref().ok()
    }
}

#[derive(Clone, Debug)]
pub struct MemberView {
    pub meta: Meta,
    pub generation: i64,
    pub finalizers: Vec<String>,
    pub spec: EtcdMemberSpec,
    pub status: EtcdMemberStatus,
    pub migration: Migration,
}

impl From<&EtcdMember> for MemberView {
    fn from(member: &EtcdMember) -> Self {
        Self {
            meta: Meta::from(&member.metadata),
            generation: member.metadata.generation.unwrap_or_default(),
            finalizers: member.metadata.finalizers.clone().unwrap_or_default(),
            spec: member.spec.clone(),
            status: member.status.clone().unwrap_or_default(),
            migration: Migration::of(&member.metadata),
        }
    }
}

#[derive(Clone, Debug)]
pub struct VolumeView {
    pub meta: Meta,
    pub class: Option<String>,
    pub template_digest: Option<u64>,
    pub requested_bytes: u64,
    /// Unknown until the claim is bound.
    pub capacity_bytes: Option<u64>,
    /// Its PersistentVolume is gone.
    pub lost: bool,
}

impl From<&PersistentVolumeClaim> for VolumeView {
    fn from(claim: &PersistentVolumeClaim) -> Self {
        let (spec, status) = (claim.spec.as_ref(), claim.status.as_ref());
        let requested =
            spec.and_then(|spec| spec.resources.as_ref()?.requests.as_ref()?.get("storage"));
        let capacity = status.and_then(|status| status.capacity.as_ref()?.get("storage"));
        Self {
            meta: Meta::from(&claim.metadata),
            class: spec.and_then(|spec| spec.storage_class_name.clone()),
            template_digest: annotation(&claim.metadata, names::TEMPLATE_ANNOTATION)
                .and_then(|it| it.parse().ok()),
            requested_bytes: requested.and_then(api::bytes).unwrap_or_default(),
            capacity_bytes: capacity.and_then(api::bytes),
            lost: status.is_some_and(|status| status.phase.as_deref() == Some("Lost")),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct PodView {
    pub meta: Meta,
    pub ip: Option<String>,
    pub node: Option<String>,
    /// None while it is Ready.
    pub unready_since: Option<Timestamp>,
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
    pub tolerates_drain: bool,
    pub trust: Trust,
    /// The mark that last made its kubelet refresh the certificates.
    pub renewed: Option<String>,
    /// Set if it has the init containers that restore a snapshot.
    pub restore_digest: Option<u64>,
    /// The cluster whose backup those containers restored.
    pub restored_from: Option<Id>,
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

/// Why a Pod is not running, in the kubelet's or the scheduler's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    Unschedulable(String),
    CannotStart(String),
    /// One of our agents gave up, and said why.
    AgentFailed(String),
    Crashed {
        words: LastWords,
        at: Timestamp,
        repeatedly: bool,
    },
    /// The kubelet will never start it again.
    Ended(String),
}

impl PodView {
    pub fn is_ready(&self) -> bool {
        self.unready_since.is_none()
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
        let holds = |name| condition(pod, name).filter(|condition| condition.status == "True");
        let etcd = containers(pod).find(|container| container.name == pod::ETCD_CONTAINER);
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
            unready_since: (!ready).then(|| condition(pod, "Ready").map_or(created, since)),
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
            tolerates_drain: spec.is_some_and(crate::drain::is_tolerated),
            trust: Trust {
                serves_clients: pod::tls::serves_clients(pod)
                    || inherited.as_ref().is_some_and(|it| it.serves_tls),
                client: annotation(meta, names::CLIENT_CA_ANNOTATION).map(tls::fingerprints),
                peer: annotation(meta, names::PEER_CA_ANNOTATION).map(tls::fingerprints),
            },
            renewed: annotation(meta, names::RENEWED_ANNOTATION).map(Into::into),
            restore_digest: digest(names::RESTORE_ANNOTATION),
            restored_from: reports(pod).find_map(|report| match report {
                Report::Restored { cluster_id, .. } => Id::typed(&cluster_id?),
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

fn condition<'a>(pod: &'a Pod, name: &str) -> Option<&'a PodCondition> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.type_ == name)
}

/// Init containers first.
fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|status| {
        let init = status.init_container_statuses.iter().flatten();
        init.chain(status.container_statuses.iter().flatten())
    })
}

/// What our agents said when they ended.
pub(crate) fn reports(pod: &Pod) -> impl Iterator<Item = Report> {
    containers(pod)
        .filter(|it| is_ours(it))
        .filter_map(|it| Report::parse(it.state.as_ref()?.terminated.as_ref()?.message.as_ref()?))
}

pub(crate) fn trouble(pod: &Pod) -> Option<Trouble> {
    let status = pod.status.as_ref()?;
    if matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")) {
        let why = status.message.as_ref().or(status.reason.as_ref());
        let of_container = || {
            containers(pod)
                .filter_map(|it| it.state.as_ref()?.terminated.as_ref()?.reason.as_ref())
                .last()
        };
        return Some(Trouble::Ended(
            why.or_else(of_container).cloned().unwrap_or_default(),
        ));
    }
    let scheduled = condition(pod, "PodScheduled");
    if let Some(refusal) = scheduled.filter(|condition| condition.status == "False") {
        let message = refusal.message.as_deref().unwrap_or_default();
        let cause = message.split(" preemption:").next().unwrap_or_default();
        return Some(Trouble::Unschedulable(cause.into()));
    }
    let (ours, others): (Vec<_>, Vec<_>) = containers(pod).partition(|it| is_ours(it));
    ours.into_iter()
        .find_map(container_trouble)
        .or_else(|| others.into_iter().find_map(foreign_trouble))
}

fn is_ours(container: &ContainerStatus) -> bool {
    use pod::{
        AGENT_CONTAINER, ETCD_CONTAINER, INSPECT_CONTAINER, INSTALL_CONTAINER, RESTORE_CONTAINER,
    };
    [
        ETCD_CONTAINER,
        RESTORE_CONTAINER,
        INSTALL_CONTAINER,
        AGENT_CONTAINER,
        INSPECT_CONTAINER,
    ]
    .contains(&container.name.as_str())
}

/// What a sidecar says is never taken for etcd's word on its disk.
fn foreign_trouble(container: &ContainerStatus) -> Option<Trouble> {
    let state = container.state.as_ref()?;
    let has_failed = state
        .terminated
        .as_ref()
        .is_some_and(|end| end.exit_code != 0);
    let what = match state.waiting.as_ref().and_then(|it| it.reason.as_deref()) {
        Some("ErrImagePull" | "ImagePullBackOff") => "has an image that cannot be pulled",
        None | Some("ContainerCreating" | "PodInitializing") if !has_failed => return None,
        _ => "keeps failing; see its log and the Pod's Events",
    };
    Some(Trouble::CannotStart(format!(
        "its container {} {what}",
        container.name
    )))
}

/// Our agent has ended, and a sidecar keeps the Pod running.
pub(crate) fn lingers(pod: &Pod) -> bool {
    let runs = |it: &ContainerStatus| {
        it.state
            .as_ref()
            .is_some_and(|state| state.terminated.is_none())
    };
    let mut main = pod
        .status
        .iter()
        .flat_map(|status| status.container_statuses.iter().flatten());
    main.clone().any(|it| is_ours(it) && !runs(it)) && main.any(runs)
}

fn container_trouble(container: &ContainerStatus) -> Option<Trouble> {
    let state = container.state.as_ref()?;
    let last = container
        .last_state
        .as_ref()
        .and_then(|state| state.terminated.as_ref());
    if state.running.is_some() {
        // An agent's last failure stands while it tries again.
        return match Report::parse(last?.message.as_ref()?)? {
            Report::Failed { message } => Some(Trouble::AgentFailed(message)),
            _ => None,
        };
    }
    let waiting = state.waiting.as_ref();
    let reason = waiting.and_then(|waiting| waiting.reason.as_deref());
    match reason {
        None | Some("ContainerCreating" | "PodInitializing" | "CrashLoopBackOff") => {}
        // The kubelet alternates between these two, each time with other words.
        Some("ErrImagePull" | "ImagePullBackOff") => {
            let image = &container.image;
            let advice = match container.name.as_str() {
                pod::ETCD_CONTAINER | pod::RESTORE_CONTAINER => {
                    "check spec.version, the image repository and spec.imagePullSecrets"
                }
                _ => {
                    "it is the operator's own, so the cluster's spec.imagePullSecrets must give access to it"
                }
            };
            return Some(Trouble::CannotStart(format!(
                "image {image} cannot be pulled; {advice}"
            )));
        }
        Some(reason) => {
            let message = waiting.and_then(|waiting| waiting.message.as_deref());
            return Some(Trouble::CannotStart(message.unwrap_or(reason).into()));
        }
    }
    let end = state.terminated.as_ref().or(last)?;
    if end.exit_code == 0 && container.name != pod::ETCD_CONTAINER {
        return None;
    }
    Some(match end.message.as_deref().and_then(Report::parse) {
        Some(Report::Failed { message }) => Trouble::AgentFailed(message),
        _ => Trouble::Crashed {
            words: LastWords::of(end),
            at: end
                .finished_at
                .as_ref()
                .map(|time| time.0)
                .unwrap_or_default(),
            repeatedly: reason == Some("CrashLoopBackOff") || container.restart_count > 2,
        },
    })
}
