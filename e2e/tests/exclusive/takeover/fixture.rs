//! A cluster named etcd, laid out as the Go operator leaves it.

use e2e::pki::{self, Authority};
use e2e::{API_VERSION, Access, Cluster, Ledger, Namespace, lab, until};
use serde_json::{Value, json};

const P: &str = "etcd-operator.cozystack.io";

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Plain,
    /// With users' Secrets on both ports, and auth.
    Secured,
    /// Migrated in turn from a StatefulSet, with the three annotations.
    Migrated,
}

pub struct Fixture<'a> {
    pub cluster: Cluster<'a>,
    layout: Layout,
    members: &'a [&'a str],
    /// What the members run, whatever the spec says.
    version: String,
    owner: Value,
}

/// Creates the object, and returns a reference to it as a controller.
pub async fn create(namespace: &Namespace, object: &Value) -> Value {
    let made = namespace
        .try_kubectl(
            &["create", "--filename=-", "--output=json"],
            &object.to_string(),
        )
        .await
        .unwrap();
    let made: Value = serde_json::from_str(&made).unwrap();
    json!({"apiVersion": made["apiVersion"], "kind": made["kind"], "name": made["metadata"]["name"], "uid": made["metadata"]["uid"],
        "controller": true, "blockOwnerDeletion": true})
}

pub async fn set_status(namespace: &Namespace, object: &str, status: Value) {
    let patch = json!({"status": status}).to_string();
    namespace
        .kubectl(&[
            "patch",
            object,
            "--subresource=status",
            "--type=merge",
            "--patch",
            &patch,
        ])
        .await;
}

pub fn pod_security() -> (Value, Value) {
    (
        json!({"runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"}}),
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}),
    )
}

fn metadata(name: &str, member: Option<&str>, owner: &Value) -> Value {
    let mut labels = json!({"app.kubernetes.io/name": "etcd", "app.kubernetes.io/instance": "etcd",
        "app.kubernetes.io/managed-by": "etcd-operator", format!("{P}/cluster"): "etcd"});
    if let Some(member) = member {
        labels["app.kubernetes.io/component"] = member.into();
    }
    json!({"name": name, "labels": labels, "ownerReferences": [owner]})
}

fn headless(metadata: Value, selector: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {
        "clusterIP": "None", "publishNotReadyAddresses": true, "selector": selector,
        "ports": [{"name": "client", "port": 2379}, {"name": "peer", "port": 2380}],
    }})
}

impl<'a> Fixture<'a> {
    /// It runs when this returns, and a ledger writes to it.
    pub async fn lay_out(
        namespace: &'a Namespace,
        layout: Layout,
        members: &'a [&'a str],
        minor: &str,
    ) -> (Self, Ledger) {
        let mut cluster = namespace.cluster(
            "etcd",
            // The members have the same amounts, as the Go operator writes them.
            json!({"replicas": members.len(), "storage": {"size": "1Gi"}, "resources": {"requests": {"cpu": "0.1"}, "limits": {"cpu": "1000m"}}}),
        );
        let mut access = Access {
            host: format!("etcd-client.{}.svc", namespace.name),
            ..Access::default()
        };
        if layout == Layout::Secured {
            let authority = Authority::create("users").await;
            authority.supply(namespace).await;
            access.identity = Some(authority.issue("app", &[], "clientAuth", 30).await);
            access.ca = Some(authority.certificate.clone());
            cluster.manifest["spec"]["tls"] = pki::supplied();
            cluster.manifest["spec"]["auth"] = namespace.auth("inherited").await;
        }
        if layout == Layout::Migrated {
            cluster.manifest["metadata"]["annotations"] =
                json!({format!("{P}/peer-auto-tls"): "true"});
        }
        let owner = create(namespace, &cluster.manifest).await;
        let fixture = Self {
            cluster,
            layout,
            members,
            version: lab::version(minor),
            owner,
        };
        fixture.create_children().await;
        until("the fixture to serve", async || {
            let ready = "--output=jsonpath={.items[*].status.containerStatuses[0].ready}";
            namespace
                .kubectl(&["get", "pods", ready])
                .await
                .matches("true")
                .count()
                == members.len()
                && access.put("hello").await.is_ok()
        })
        .await;
        fixture.write_statuses(&access).await;
        if layout == Layout::Secured {
            access.enable_auth("inherited").await;
        }
        (
            fixture,
            Ledger::through(namespace, "etcd-client", access).await,
        )
    }

    fn service(&self) -> &str {
        if self.layout == Layout::Migrated {
            "etcd-headless"
        } else {
            "etcd"
        }
    }

    fn token(&self) -> String {
        format!(
            "{}-etcd-{}",
            self.cluster.namespace.name,
            self.owner["uid"].as_str().unwrap()
        )
    }

    fn schemes(&self) -> [&str; 2] {
        match self.layout {
            Layout::Plain => ["http", "http"],
            Layout::Secured => ["https", "https"],
            Layout::Migrated => ["http", "https"],
        }
    }

    fn url(&self, member: &str, port: u16) -> String {
        let scheme = self.schemes()[usize::from(port == 2380)];
        format!(
            "{scheme}://{member}.{}.{}.svc:{port}",
            self.service(),
            self.cluster.namespace.name
        )
    }

    fn initial_cluster(&self) -> String {
        Vec::from_iter(
            self.members
                .iter()
                .map(|it| format!("{it}={}", self.url(it, 2380))),
        )
        .join(",")
    }

    async fn create_children(&self) {
        let (namespace, selector) = (
            self.cluster.namespace,
            json!({format!("{P}/cluster"): "etcd"}),
        );
        let voters = json!({format!("{P}/cluster"): "etcd", format!("{P}/role"): "voter"});
        let mut items = vec![
            headless(metadata("etcd", None, &self.owner), selector.clone()),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata("etcd-client", None, &self.owner),
                "spec": {"selector": selector, "ports": [{"name": "client", "port": 2379}]}}),
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata("etcd", None, &self.owner),
                "spec": {"minAvailable": self.members.len() / 2 + 1, "selector": {"matchLabels": voters}}}),
        ];
        let mut co_owners = Vec::new();
        for name in self.members {
            let mut owner = self.create_member(name, &self.initial_cluster()).await;
            items.push(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata(&format!("data-{name}"), Some(name), &owner),
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}));
            items.push(self.pod(name, &owner));
            owner["controller"] = false.into();
            co_owners.push(owner);
        }
        if self.layout == Layout::Migrated {
            let metadata = json!({"name": self.service(), "ownerReferences": co_owners});
            items.insert(
                0,
                headless(metadata, json!({"app.kubernetes.io/instance": "etcd"})),
            );
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
        namespace
            .try_kubectl(&["create", "--filename=-"], &list)
            .await
            .unwrap();
    }

    /// Without an initial cluster it is pending, and has neither volume nor Pod.
    pub async fn create_member(&self, name: &str, initial_cluster: &str) -> Value {
        let mut metadata = metadata(name, Some(name), &self.owner);
        metadata["finalizers"] = json!([format!("{P}/member-cleanup")]);
        let mut spec = json!({"clusterName": "etcd", "clusterToken": self.token(), "version": self.version, "storage": {"size": "1Gi"},
            "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "1"}}, "initialCluster": initial_cluster, "bootstrap": name == self.members[0]});
        match self.layout {
            Layout::Plain => {}
            Layout::Secured => {
                spec["tls"] = json!({"clientServerSecretRef": {"name": "server"}, "clientMTLS": true, "peerSecretRef": {"name": "peer"}})
            }
            Layout::Migrated => {
                spec["tls"] = json!({"peerAutoTLS": true});
                metadata["annotations"] = json!({format!("{P}/headless-service-name"): self.service(), format!("{P}/data-dir-subpath"): "default.etcd"});
            }
        }
        create(self.cluster.namespace, &json!({"apiVersion": API_VERSION, "kind": "EtcdMember", "metadata": metadata, "spec": spec})).await
    }

    fn pod(&self, name: &str, owner: &Value) -> Value {
        let ([client, peer], is_migrated) = (self.schemes(), self.layout == Layout::Migrated);
        let (mount, below) = if is_migrated {
            ("/var/run/etcd", "/default.etcd")
        } else {
            ("/var/lib/etcd", "")
        };
        let mut command = vec![
            "etcd".to_owned(),
            format!("--name={name}"),
            format!("--data-dir={mount}{below}"),
            format!("--listen-peer-urls={peer}://0.0.0.0:2380"),
            format!("--listen-client-urls={client}://0.0.0.0:2379"),
            "--listen-metrics-urls=http://0.0.0.0:2381".into(),
            format!("--advertise-client-urls={}", self.url(name, 2379)),
            format!("--initial-advertise-peer-urls={}", self.url(name, 2380)),
            format!("--initial-cluster={}", self.initial_cluster()),
            format!("--initial-cluster-token={}", self.token()),
            "--initial-cluster-state=new".into(),
        ];
        command.extend(is_migrated.then(|| "--peer-auto-tls".into()));
        let mut volumes = vec![
            json!({"name": "data", "persistentVolumeClaim": {"claimName": format!("data-{name}")}}),
        ];
        let mut mounts = vec![json!({"name": "data", "mountPath": mount})];
        for (port, prefix, secret) in [("client", "", "server"), ("peer", "peer-", "peer")]
            .into_iter()
            .filter(|_| self.layout == Layout::Secured)
        {
            let files = [
                ("cert-file", "tls.crt"),
                ("key-file", "tls.key"),
                ("trusted-ca-file", "ca.crt"),
            ];
            command.extend(
                files.map(|(flag, file)| format!("--{prefix}{flag}=/etc/etcd/tls/{port}/{file}")),
            );
            command.push(format!("--{prefix}client-cert-auth=true"));
            volumes.push(json!({"name": format!("tls-{port}"), "secret": {"secretName": secret}}));
            mounts.push(json!({"name": format!("tls-{port}"), "mountPath": format!("/etc/etcd/tls/{port}")}));
        }
        let (mut metadata, (of_pod, of_container)) =
            (metadata(name, Some(name), owner), pod_security());
        metadata["labels"][format!("{P}/role")] = "voter".into();
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {
            "hostname": name, "subdomain": self.service(), "automountServiceAccountToken": false, "securityContext": of_pod, "volumes": volumes,
            "containers": [{
                "name": "etcd", "image": format!("quay.io/coreos/etcd:v{}", self.version), "command": command, "volumeMounts": mounts,
                "ports": [{"name": "client", "containerPort": 2379}, {"name": "peer", "containerPort": 2380}, {"name": "metrics", "containerPort": 2381}],
                "readinessProbe": {"httpGet": {"path": "/health", "port": 2381}, "periodSeconds": 5}, "securityContext": of_container,
            }],
        }})
    }

    async fn write_statuses(&self, access: &Access) {
        let namespace = self.cluster.namespace;
        let list = access
            .connect(&access.host)
            .await
            .unwrap()
            .member_list()
            .await
            .unwrap();
        for member in list.members() {
            let status = json!({"memberID": format!("{:016x}", member.id()), "isVoter": true, "version": self.version, "podName": member.name()});
            set_status(namespace, &format!("etcdmember/{}", member.name()), status).await;
        }
        let spec = &self.cluster.manifest["spec"];
        set_status(namespace, "etcdcluster/etcd", json!({
            "clusterID": format!("{:016x}", list.header().unwrap().cluster_id()), "clusterToken": self.token(),
            "readyMembers": self.members.len(), "authEnabled": self.layout == Layout::Secured, "progressDeadline": "2020-01-01T00:00:00Z",
            "observed": {"replicas": spec["replicas"], "version": spec["version"], "storage": spec["storage"]},
        })).await;
    }
}
