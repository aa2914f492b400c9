//! A namespace of one test's own, under the restricted Pod Security profile.

use std::fmt::Debug;
use std::process::{Command, Stdio};

use api::names::{CLUSTER_LABEL, ROLE_LABEL, VOTER};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{Namespace as KubeNamespace, ServiceAccount};
use k8s_openapi::api::events::v1::Event;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{lab, until};

pub struct Namespace {
    pub name: String,
    pub client: Client,
}

pub trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + DeserializeOwned + Debug
{
}
impl<
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + DeserializeOwned + Debug,
> Object for K
{
}

impl Namespace {
    pub async fn create() -> Self {
        // Never whatever cluster the caller's own kubeconfig points at.
        assert!(lab::variable("KUBECONFIG").starts_with(&lab::variable("LAB_DIR")));
        let client = Client::try_default().await.unwrap();
        let thread = std::thread::current();
        let test = thread
            .name()
            .unwrap_or("test")
            .rsplit("::")
            .next()
            .unwrap()
            .replace('_', "-");
        let name = format!("{test:.40}-{:04x}", fastrand::u16(..));
        let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let object: KubeNamespace =
            serde_json::from_value(json!({"metadata": {"name": name, "labels": restricted}}))
                .unwrap();
        Api::all(client.clone())
            .create(&PostParams::default(), &object)
            .await
            .unwrap();
        let namespace = Self { name, client };
        until("the service account", async || {
            namespace.get::<ServiceAccount>("default").await.is_some()
        })
        .await;
        namespace
    }

    pub fn api<K: Object>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.name)
    }

    pub async fn get<K: Object>(&self, name: &str) -> Option<K> {
        self.api().get_opt(name).await.unwrap()
    }

    pub async fn list<K: Object>(&self, selector: &str) -> Vec<K> {
        self.api()
            .list(&ListParams::default().labels(selector))
            .await
            .unwrap()
            .items
    }

    pub async fn try_kubectl(&self, args: &[&str], input: &str) -> Result<String, String> {
        lab::try_run(
            "kubectl",
            &[&["--namespace", &self.name], args].concat(),
            input,
        )
        .await
    }

    pub async fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args, "")
            .await
            .unwrap_or_else(|error| panic!("kubectl {args:?}: {error}"))
    }

    pub async fn apply(&self, manifest: &Value) {
        self.try_kubectl(&["apply", "--filename=-"], &manifest.to_string())
            .await
            .unwrap();
    }

    pub async fn create_claim(&self, name: &str) {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        self.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})).await;
    }

    /// The notes of the operator's Events with this reason.
    pub async fn notes(&self, reason: &str) -> Vec<String> {
        self.events()
            .await
            .into_iter()
            .filter(|event| event.0 == reason)
            .map(|event| event.1)
            .collect()
    }

    /// The operator's Events as (reason, note), oldest first.
    pub async fn events(&self) -> Vec<(String, String)> {
        let mut events = self.list::<Event>("").await;
        events.retain(|event| event.reporting_controller.as_deref() == Some("etcd-operator"));
        events.sort_by_key(|event| event.event_time.clone());
        events
            .into_iter()
            .map(|event| (event.reason.unwrap(), event.note.unwrap()))
            .collect()
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let kubectl = |args: &[&str]| {
            Command::new("kubectl")
                .args(["-n", &self.name])
                .args(args)
                .stdin(Stdio::null())
                .output()
                .unwrap()
        };
        if std::thread::panicking() {
            let conditions = "--output=jsonpath={range .items[*]}{.metadata.name} {.status.conditions}{'\\n'}{end}";
            // Only its log says why a learner is silent.
            let learners = format!("--selector={CLUSTER_LABEL},{ROLE_LABEL}!={VOTER}");
            for args in [
                &["get", "etcdclusters,etcdmembers,pods,pvc", "--output=wide"][..],
                &[
                    "get",
                    "etcdclusters,etcdsnapshots,etcdrecoveries",
                    conditions,
                ],
                &["events"],
                &["logs", &learners, "--prefix", "--tail=100"],
            ] {
                eprintln!("{}", String::from_utf8_lossy(&kubectl(args).stdout));
            }
            if std::env::var_os("KEEP_LAB").is_some() {
                return;
            }
        }
        kubectl(&["delete", "namespace", &self.name, "--wait=false"]);
    }
}

impl Namespace {
    /// Has the API server patch each new Pod here, as a webhook would. `patch` is CEL.
    pub async fn mutate_pods(&self, patch: &str) {
        let (group, name) = ("admissionregistration.k8s.io/v1beta1", &self.name);
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
        let here = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        let spec = json!({
            "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here}, "reinvocationPolicy": "Never",
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": format!(
                "[JSONPatch{{op: 'add', path: '/metadata/labels/mutated', value: 'true'}}] + {patch}"
            )}}],
        });
        self.apply(&json!({"apiVersion": group, "kind": "MutatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec})).await;
        self.apply(&json!({"apiVersion": group, "kind": "MutatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": {"policyName": name}})).await;
        let context = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
        let trial = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial", "labels": {"a": "b"}},
            "spec": {"securityContext": context, "containers": [lab::sleeper("a", "0")]}});
        until("the policy to be in force", async || {
            let made = self
                .try_kubectl(
                    &[
                        "create",
                        "--dry-run=server",
                        "--output=json",
                        "--filename=-",
                    ],
                    &trial.to_string(),
                )
                .await;
            made.unwrap().contains("mutated")
        })
        .await;
    }
}
