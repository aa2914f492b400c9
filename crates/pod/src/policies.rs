//! The NetworkPolicies of `spec.networkPolicy`. docs/network.md lists the flows that they allow.

use api::names::{self, CLIENT_PORT, METRICS_PORT, PEER_PORT};
use api::{AdditionalMetadata, AllowedPeers};
use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicyPeer,
    NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::metadata::{Map, NAME_LABEL, map};
use crate::{Parent, Site, network};

/// 5353 is where OpenShift's DNS Pods listen.
const DNS_PORTS: [u16; 2] = [53, 5353];

pub struct Policies<'a> {
    pub parent: Parent<'a>,
    pub site: &'a Site,
    pub allowed: &'a AllowedPeers,
    /// Some members are run by others, at addresses that no selector names.
    pub is_shared: bool,
    /// A member's own Pod is to fetch a backup.
    pub is_restoring: bool,
}

impl Policies<'_> {
    /// Each with its name.
    pub fn specs(&self) -> [(String, NetworkPolicySpec); 3] {
        [
            ("members", self.of_members()),
            ("tasks", dials_only(self.tasks())),
            ("backups", dials_only(self.backups())),
        ]
        .map(|(pods, spec)| (format!("{}-{pods}", self.parent.name), spec))
    }

    /// The Pods of snapshots and of recoveries.
    fn tasks(&self) -> LabelSelector {
        let no_member = LabelSelectorRequirement {
            key: NAME_LABEL.into(),
            operator: "NotIn".into(),
            values: Some(vec!["etcd".into()]),
        };
        LabelSelector {
            match_expressions: Some(vec![no_member]),
            ..selector(map([(names::CLUSTER_LABEL, self.parent.name)]))
        }
    }

    /// The change log and the drill.
    fn backups(&self) -> LabelSelector {
        selector(map([(names::BACKUP_LABEL, self.parent.name)]))
    }

    fn of_members(&self) -> NetworkPolicySpec {
        let members = selector(self.parent.member_selector());
        let operator = NetworkPolicyPeer {
            namespace_selector: Some(selector(map([(
                "kubernetes.io/metadata.name",
                &self.site.operator_namespace,
            )]))),
            ..here(selector(map([(NAME_LABEL, "etcd-operator")])))
        };
        let clients = Vec::from_iter(self.allowed.clients.iter().map(as_stored));
        let monitoring = self.allowed.monitoring.iter().map(as_stored).collect();
        let of_clients = if self.is_shared {
            &[CLIENT_PORT, PEER_PORT][..]
        } else {
            &[CLIENT_PORT]
        };
        let ingress = [
            (vec![here(members.clone())], &[CLIENT_PORT, PEER_PORT][..]),
            (vec![operator], &[CLIENT_PORT, PEER_PORT, METRICS_PORT]),
            (
                vec![here(self.tasks()), here(self.backups())],
                &[CLIENT_PORT],
            ),
            (clients, of_clients),
            (monitoring, &[METRICS_PORT]),
        ];
        // A rule that names no one would let everyone in.
        let ingress = ingress.into_iter().filter(|(from, _)| !from.is_empty());
        let ingress = ingress.map(|(from, numbers)| NetworkPolicyIngressRule {
            from: Some(from),
            ports: Some(ports("TCP", numbers)),
        });
        let egress = match self.is_shared || self.is_restoring {
            true => vec![NetworkPolicyEgressRule::default()],
            false => vec![
                NetworkPolicyEgressRule {
                    to: Some(vec![here(members.clone())]),
                    ports: Some(ports("TCP", &[CLIENT_PORT, PEER_PORT])),
                },
                NetworkPolicyEgressRule {
                    to: None,
                    ports: Some([ports("UDP", &DNS_PORTS), ports("TCP", &DNS_PORTS)].concat()),
                },
            ],
        };
        NetworkPolicySpec {
            ingress: Some(ingress.collect()),
            egress: Some(egress),
            ..dials_only(members)
        }
    }
}

pub fn shape(
    policy: &mut NetworkPolicy,
    parent: Parent,
    extra: &AdditionalMetadata,
    (name, spec): (String, NetworkPolicySpec),
) {
    network::shape_metadata(&mut policy.metadata, parent, &name, extra);
    policy.spec = Some(spec);
}

/// A store and its token service have addresses that no policy can name.
fn dials_only(pods: LabelSelector) -> NetworkPolicySpec {
    NetworkPolicySpec {
        pod_selector: Some(pods),
        policy_types: Some(vec!["Ingress".into(), "Egress".into()]),
        ingress: None,
        egress: Some(vec![NetworkPolicyEgressRule::default()]),
    }
}

fn selector(labels: Map) -> LabelSelector {
    LabelSelector {
        match_labels: Some(labels),
        match_expressions: None,
    }
}

fn here(pods: LabelSelector) -> NetworkPolicyPeer {
    NetworkPolicyPeer {
        pod_selector: Some(pods),
        ..NetworkPolicyPeer::default()
    }
}

fn ports(protocol: &str, numbers: &[u16]) -> Vec<NetworkPolicyPort> {
    let port = |number: &u16| NetworkPolicyPort {
        port: Some(IntOrString::Int((*number).into())),
        protocol: Some(protocol.into()),
        end_port: None,
    };
    numbers.iter().map(port).collect()
}

/// The API server drops empty lists and maps, so a policy with one would never be up to date.
fn as_stored(typed: &NetworkPolicyPeer) -> NetworkPolicyPeer {
    let mut peer = typed.clone();
    if let Some(block) = &mut peer.ip_block {
        block.except.take_if(|it| it.is_empty());
    }
    for selector in peer
        .pod_selector
        .iter_mut()
        .chain(&mut peer.namespace_selector)
    {
        selector.match_labels.take_if(|it| it.is_empty());
        selector.match_expressions.take_if(|it| it.is_empty());
        for requirement in selector.match_expressions.iter_mut().flatten() {
            requirement.values.take_if(|it| it.is_empty());
        }
    }
    peer
}
