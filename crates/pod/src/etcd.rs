//! The etcd container: its flags and its probes.

use api::names::{self, CLIENT_PORT, METRICS_PORT, PEER_PORT};
use api::{Identity, MemberSettings, State, Template, Version};
use k8s_openapi::api::core::v1::{
    Container, ContainerPort, HTTPGetAction, Lifecycle, LifecycleHandler, Probe,
    ResourceRequirements, SleepAction, TCPSocketAction,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::hardening::{container, from_annotation, from_field, mount};
use crate::tls::Tls;
use crate::{Images, Member, flags, start, template};

pub const ETCD_CONTAINER: &str = "etcd";
pub const DATA_DIR: &str = "/var/lib/etcd";
/// Only a Pod that has this flag can be sealed.
pub const STATE_FLAG: &str = "--initial-cluster-state=$(STATE)";
pub(crate) const DATA_VOLUME: &str = "data";
/// The data is mounted again below this, under the name of the cluster's namespace, and etcd looks
/// for it under that of its Pod's. So a copy of the Pod in another namespace finds no data. With the
/// data, it would dial the original's peers under the original's ID.
pub(crate) const NAMESPACED_DIR: &str = "/etcd-data-of";
pub(crate) const NAMESPACE_VARIABLE: &str = "OPERATOR_POD_NAMESPACE";
const STOP_PAUSE_SECONDS: i64 = 2;

/// What etcd does if it starts on an empty disk. With data, it ignores both values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boot {
    pub peers: String,
    pub state: &'static str,
}

impl Boot {
    pub fn of(member: &str, identity: &Identity) -> Self {
        let (peers, state) = match identity.state {
            State::Founding => (identity.peers.clone(), "new"),
            State::Joining => (identity.peers.clone(), "existing"),
            _ => return Self::sealed(member, identity),
        };
        Self { peers, state }
    }

    /// Told to join, with no one to ask, an empty etcd exits at once.
    pub fn sealed(member: &str, identity: &Identity) -> Self {
        Self {
            peers: format!("{member}={}", identity.peer_url),
            state: "existing",
        }
    }
}

pub(crate) fn image(images: &Images, settings: &MemberSettings) -> String {
    let repository = match settings.image_repository.trim_end_matches('/') {
        "" => &images.etcd_repository,
        own => own,
    };
    match (
        template::image(&settings.pod_template),
        Version::parse(&settings.version),
    ) {
        (Some(image), _) => image.into(),
        (None, Some(version)) => format!("{repository}:v{version}"),
        (None, None) => format!("{repository}:{}", settings.version),
    }
}

pub(crate) fn etcd_container(member: &Member, image: &str, tls: &Tls) -> Container {
    let ports = [
        ("client", CLIENT_PORT),
        ("peer", PEER_PORT),
        ("metrics", METRICS_PORT),
    ];
    let ports = ports.map(|(name, port)| ContainerPort {
        name: Some(name.into()),
        container_port: port.into(),
        ..ContainerPort::default()
    });
    let boot = [
        from_annotation("PEERS", names::PEERS_ANNOTATION),
        from_annotation("STATE", names::STATE_ANNOTATION),
    ];
    let namespace = from_field(NAMESPACE_VARIABLE, "metadata.namespace");
    let namespaced = format!("{NAMESPACED_DIR}/{}", member.parent.namespace);
    Container {
        env: Some([&boot[..], &start::variables(), &[namespace]].concat()),
        lifecycle: pause_before_stop(&member.settings.pod_template),
        ports: Some(ports.into()),
        resources: Some(resources(member.settings.resources.as_ref())),
        volume_mounts: Some(vec![
            mount(DATA_VOLUME, DATA_DIR),
            mount(DATA_VOLUME, &namespaced),
        ]),
        readiness_probe: Some(readiness(Version::parse(&member.settings.version))),
        liveness_probe: Some(liveness()),
        ..container(ETCD_CONTAINER, image, command(member, tls))
    }
}

fn command(member: &Member, tls: &Tls) -> Vec<String> {
    let Member { name, identity, .. } = member;
    let client_url = match &identity.slot {
        Some(slot) => slot.client_url.clone(),
        // Clients that look the members up may not have moved to TLS yet.
        None => identity.local_client_url(tls.serves_clients && !tls.serves_both),
    };
    let listen = |port, tls| names::with_tls(format!("http://0.0.0.0:{port}"), tls);
    let namespaced = format!("{NAMESPACED_DIR}/$({NAMESPACE_VARIABLE})");
    let mut command = vec![
        "etcd".into(),
        format!("--name={name}"),
        format!(
            "--data-dir={}",
            identity.data_dir.replacen(DATA_DIR, &namespaced, 1)
        ),
        format!(
            "--listen-peer-urls={}",
            listen(PEER_PORT, identity.has_peer_tls())
        ),
        match tls.serves_both {
            true => crate::tls::listen_to_both(),
            false => format!(
                "--listen-client-urls={}",
                listen(CLIENT_PORT, tls.serves_clients)
            ),
        },
        format!("--listen-metrics-urls=http://0.0.0.0:{METRICS_PORT}"),
        format!("--advertise-client-urls={client_url}"),
        format!("--initial-advertise-peer-urls={}", identity.peer_url),
        "--initial-cluster=$(PEERS)".into(),
        format!("--initial-cluster-token={}", identity.token),
        STATE_FLAG.into(),
    ];
    command.extend(tls.flags());
    command.extend(
        identity
            .peer_auto_tls
            .then(|| "--peer-auto-tls=true".into()),
    );
    command.extend(start::flags(member.settings));
    command.extend(option_flags(member.settings));
    // The kubelet expands `$(NAME)`, so a `$` is doubled to stay text.
    let extra = flags::extra(&member.settings.options).into_iter();
    command.extend(extra.map(|(name, value)| format!("--{name}={}", value.replace('$', "$$"))));
    command
}

/// etcd sends its clients away as soon as it is told to stop. Until every node has taken the Pod
/// out of the Service, a client could dial it again, be refused, and back off for a second.
fn pause_before_stop(template: &Template) -> Option<Lifecycle> {
    // The API server refuses a second handler, and a pause that outlasts the grace period.
    let grace = template.spec.get("terminationGracePeriodSeconds");
    let has_time = grace
        .and_then(|it| it.as_i64())
        .is_none_or(|it| it > 2 * STOP_PAUSE_SECONDS);
    let has_own =
        template::etcd_container(template).is_some_and(|it| !it["lifecycle"]["preStop"].is_null());
    (has_time && !has_own).then(|| Lifecycle {
        pre_stop: Some(LifecycleHandler {
            sleep: Some(SleepAction {
                seconds: STOP_PAUSE_SECONDS,
            }),
            ..LifecycleHandler::default()
        }),
        ..Lifecycle::default()
    })
}

fn option_flags(settings: &MemberSettings) -> impl Iterator<Item = String> {
    let options = &settings.options;
    let retention = options.auto_compaction_retention.as_ref();
    [
        settings
            .quota_bytes()
            .map(|bytes| format!("--quota-backend-bytes={bytes}")),
        options
            .snapshot_count
            .map(|count| format!("--snapshot-count={count}")),
        options
            .auto_compaction_mode
            .map(|mode| format!("--auto-compaction-mode={mode}")),
        retention
            .filter(|text| !text.is_empty())
            .map(|text| format!("--auto-compaction-retention={text}")),
    ]
    .into_iter()
    .flatten()
}

pub(crate) fn requests(cpu: &str, memory: &str) -> ResourceRequirements {
    let amounts = [("cpu", cpu), ("memory", memory)];
    ResourceRequirements {
        requests: Some(
            amounts
                .map(|(name, amount)| (name.into(), Quantity(amount.into())))
                .into(),
        ),
        ..ResourceRequirements::default()
    }
}

pub(crate) fn resources(asked: Option<&ResourceRequirements>) -> ResourceRequirements {
    let is_set = |asked: &&ResourceRequirements| {
        let mut amounts = asked.requests.iter().chain(&asked.limits).flatten();
        amounts.next().is_some()
    };
    let asked = asked.filter(is_set).cloned();
    asked.unwrap_or_else(|| requests("100m", "128Mi"))
}

/// Follows quorum. A full database does not fail it, since reads and deletes still work.
fn readiness(version: Option<Version>) -> Probe {
    let has_readyz = version.is_none_or(|version| version >= Version(3, 5, 11));
    let path = if has_readyz {
        "/readyz"
    } else {
        "/health?exclude=NOSPACE"
    };
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.into()),
            port: IntOrString::Int(METRICS_PORT.into()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(1),
        timeout_seconds: Some(2),
        failure_threshold: Some(3),
        ..Probe::default()
    }
}

/// etcd binds the peer port before it reads its data and keeps it without quorum, so neither a
/// long replay, a partition nor a defragmentation fails this.
fn liveness() -> Probe {
    Probe {
        tcp_socket: Some(TCPSocketAction {
            port: IntOrString::Int(PEER_PORT.into()),
            host: None,
        }),
        initial_delay_seconds: Some(300),
        period_seconds: Some(10),
        timeout_seconds: Some(5),
        failure_threshold: Some(3),
        ..Probe::default()
    }
}
