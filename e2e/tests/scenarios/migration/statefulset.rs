//! An etcd as a Helm chart runs it: a StatefulSet named old, configured through its environment.

use e2e::pki::Authority;
use e2e::{Access, Ledger, Namespace, lab, until};
use k8s_openapi::api::apps::v1::StatefulSet;
use serde_json::{Value, json};

pub const MEMBERS: [&str; 3] = ["old-0", "old-1", "old-2"];
pub const PASSWORD: &str = "from the chart";
pub const JWT: &str = "jwt,priv-key=/jwt/jwt-token.pem,sign-method=RS256,ttl=10m";

#[derive(Default)]
pub struct Chart<'a> {
    pub minor: &'a str,
    /// A root password, and tokens signed with the key in the Secret old-jwt-token.
    pub auth: bool,
    /// Signs the certificates of both ports.
    pub authority: Option<&'a Authority>,
}

pub fn jwt_volume() -> (Value, Value) {
    (
        json!({"name": "jwt", "secret": {"secretName": "old-jwt-token"}}),
        json!({"name": "jwt", "mountPath": "/jwt"}),
    )
}

impl Chart<'_> {
    /// Returns how a client gets in, and a ledger that writes through the Service old.
    pub async fn install(&self, namespace: &Namespace) -> (Access, Ledger) {
        let domain = format!("{}.svc.{}", namespace.name, lab::variable("LAB_DOMAIN"));
        let scheme = if self.authority.is_some() {
            "https"
        } else {
            "http"
        };
        let url = |pod: &str, port| format!("{scheme}://{pod}.old-headless.{domain}:{port}");
        let mut access = Access {
            host: format!("old.{}.svc", namespace.name),
            ..Access::default()
        };
        let mut env = vec![
            ("NAME", "$(POD)".to_owned()),
            ("DATA_DIR", "/data/etcd".into()),
            ("LISTEN_PEER_URLS", format!("{scheme}://0.0.0.0:2380")),
            ("LISTEN_CLIENT_URLS", format!("{scheme}://0.0.0.0:2379")),
            ("LISTEN_METRICS_URLS", "http://0.0.0.0:2381".into()),
            ("INITIAL_ADVERTISE_PEER_URLS", url("$(POD)", 2380)),
            (
                "ADVERTISE_CLIENT_URLS",
                format!("{},{scheme}://old.{domain}:2379", url("$(POD)", 2379)),
            ),
            (
                "INITIAL_CLUSTER",
                MEMBERS
                    .map(|pod| format!("{pod}={}", url(pod, 2380)))
                    .join(","),
            ),
        ];
        let (mut volumes, mut mounts) =
            (vec![], vec![json!({"name": "data", "mountPath": "/data"})]);
        if self.auth {
            let key = lab::run("openssl", &["genrsa", "-traditional", "2048"]).await;
            namespace
                .put_secret("old-jwt-token", &[("jwt-token.pem", &key)])
                .await;
            namespace
                .put_secret("old", &[("etcd-root-password", PASSWORD)])
                .await;
            env.push(("AUTH_TOKEN", JWT.into()));
            volumes.push(jwt_volume().0);
            mounts.push(jwt_volume().1);
        }
        if let Some(authority) = self.authority {
            let names = [
                format!("*.old-headless.{domain}"),
                format!("old.{domain}"),
                access.host.clone(),
            ];
            let pair = authority
                .issue("old", &names, "serverAuth,clientAuth", 30)
                .await;
            authority.put(namespace, "old-tls", &pair).await;
            (access.ca, access.identity) = (Some(authority.certificate.clone()), Some(pair));
            let files = [
                ("CERT_FILE", "tls.crt"),
                ("KEY_FILE", "tls.key"),
                ("TRUSTED_CA_FILE", "ca.crt"),
                ("PEER_CERT_FILE", "tls.crt"),
                ("PEER_KEY_FILE", "tls.key"),
                ("PEER_TRUSTED_CA_FILE", "ca.crt"),
            ];
            env.extend(files.map(|(name, file)| (name, format!("/tls/{file}"))));
            env.extend(
                ["CLIENT_CERT_AUTH", "PEER_CLIENT_CERT_AUTH"].map(|name| (name, "true".into())),
            );
            volumes.push(json!({"name": "tls", "secret": {"secretName": "old-tls"}}));
            mounts.push(json!({"name": "tls", "mountPath": "/tls"}));
        }
        let pod_name =
            json!({"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
        let env = env
            .iter()
            .map(|(name, value)| json!({"name": format!("ETCD_{name}"), "value": value}));
        let container = json!({
            "name": "etcd", "image": format!("quay.io/coreos/etcd:v{}", lab::version(self.minor)), "command": ["etcd"],
            "env": Vec::from_iter([pod_name].into_iter().chain(env)), "volumeMounts": mounts,
            "ports": [{"name": "client", "containerPort": 2379}],
            "readinessProbe": {"httpGet": {"path": "/readyz", "port": 2381}, "periodSeconds": 1},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        });
        let labels = json!({"app": "old"});
        let user = json!({"runAsNonRoot": true, "runAsUser": 1001, "fsGroup": 1001, "seccompProfile": {"type": "RuntimeDefault"}});
        let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
        let ports = json!([{"name": "client", "port": 2379, "targetPort": "client"}]);
        namespace.apply(&json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "old"}, "spec": {"selector": labels, "ports": ports}},
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "old-headless"},
             "spec": {"clusterIP": "None", "publishNotReadyAddresses": true, "selector": labels, "ports": ports}},
            {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "old"}, "spec": {
                "replicas": 3, "podManagementPolicy": "Parallel", "serviceName": "old-headless", "selector": {"matchLabels": labels},
                "volumeClaimTemplates": [claim],
                "template": {"metadata": {"labels": labels}, "spec": {"securityContext": user, "containers": [container], "volumes": volumes}},
            }},
        ]})).await;
        until("the StatefulSet to serve", async || {
            let status = namespace
                .get::<StatefulSet>("old")
                .await
                .and_then(|it| it.status);
            status.is_some_and(|it| it.ready_replicas == Some(3))
                && access.put("hello").await.is_ok()
        })
        .await;
        if self.auth {
            access.enable_auth(PASSWORD).await;
        }
        (
            access.clone(),
            Ledger::through(namespace, "old", access).await,
        )
    }
}
