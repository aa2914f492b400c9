//! Reads what goes into a report. Whatever cannot be read is listed, and stops nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use api::{EtcdCluster, EtcdDefrag, EtcdMember, EtcdRecovery, EtcdUser, names};
use futures::{StreamExt, stream};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Node, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, ListParams, LogParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::redact::Redactor;
use crate::kubernetes::{Kubernetes, Object, call};
use crate::operator::Operator;
use crate::output::Page;
use crate::status;
use crate::target::{Target, event_time};
use crate::terminal::tell;
use crate::tunnel::Tunnel;

const MOST_BYTES: u32 = 16 << 20;
const AT_ONCE: usize = 4;

pub enum File {
    Object(Value),
    Text(String),
}

#[derive(Default)]
pub struct Bundle {
    pub files: Vec<(String, File)>,
    pub gaps: Vec<String>,
    pub redactor: Redactor,
}

impl Bundle {
    pub async fn collect(target: &Target<'_>, tail: u32) -> Self {
        let (mut bundle, kube) = (Self::default(), target.kube);
        tell("Asking the members");
        if let Some(status) = bundle.or_gap(status::gather(target).await) {
            let page = status::render(&status, Page::new(false), Timestamp::now());
            bundle
                .files
                .push(("status.txt".into(), File::Text(page.text)));
            bundle.add("status.yaml", json!(status));
        }
        let members = target.pods().await.unwrap_or_default();
        let running = members
            .iter()
            .filter(|it| plan::PodView::from(*it).running_since.is_some());
        let reads = running.map(|pod| async {
            (
                format!("metrics/{}.txt", pod.name_any()),
                metrics(kube, pod).await,
            )
        });
        bundle.add_texts(reads).await;

        tell("Reading the objects");
        let pods = bundle.objects(target).await;
        bundle.events(kube).await;
        bundle.secrets(target).await;
        bundle.surroundings(kube, &pods).await;
        let operator = bundle.operator(kube).await;
        if tail > 0 {
            tell("Reading the logs");
            bundle.logs(kube, "logs", &pods, tail).await;
            if let Some((kube, pods)) = &operator {
                bundle.logs(kube, "operator/logs", pods, tail).await;
            }
        }
        bundle
    }

    fn or_gap<T>(&mut self, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.gaps.push(format!("{error:#}")))
            .ok()
    }

    fn add(&mut self, name: &str, value: Value) {
        self.files.push((name.into(), File::Object(value)));
    }

    fn add_list<K: Object>(&mut self, read: Result<Vec<K>>) -> Vec<K> {
        let all = self.or_gap(read).unwrap_or_default();
        if !all.is_empty() {
            self.add(&format!("objects/{}.yaml", K::plural(&())), json!(all));
        }
        all
    }

    async fn add_texts(
        &mut self,
        reads: impl IntoIterator<Item = impl Future<Output = (String, Result<String>)>>,
    ) {
        for (name, text) in stream::iter(reads)
            .buffered(AT_ONCE)
            .collect::<Vec<_>>()
            .await
        {
            let text = self.or_gap(text.with_context(|| name.clone()));
            self.files.extend(text.map(|text| (name, File::Text(text))));
        }
    }

    /// Returns the Pods.
    async fn objects(&mut self, target: &Target<'_>) -> Vec<Pod> {
        let (kube, name) = (target.kube, &target.name);
        // As it is stored, since one that does not decode is worth a report too.
        let resource = ApiResource::erase::<EtcdCluster>(&());
        let api =
            Api::<DynamicObject>::namespaced_with(kube.client.clone(), &kube.namespace, &resource);
        if let Some(cluster) = self.or_gap(call(api.get(name)).await) {
            self.add("objects/etcdcluster.yaml", json!(cluster));
        }
        self.add_list(target.children::<EtcdMember>().await);
        self.add_list(target.snapshots().await);
        self.add_list(target.referring::<EtcdDefrag>().await);
        self.add_list(target.referring::<EtcdRecovery>().await);
        self.add_list(target.referring::<api::EtcdKeyRestore>().await);
        self.add_list(target.referring::<EtcdUser>().await);
        self.add_list(target.children::<PersistentVolumeClaim>().await);
        self.add_list(target.children::<Service>().await);
        self.add_list(target.children::<EndpointSlice>().await);
        self.add_list(target.children::<PodDisruptionBudget>().await);
        self.add_list(target.children::<Job>().await);
        self.add_list(kube.list::<NetworkPolicy>(&ListParams::default()).await);
        let agents = ListParams::default().labels(&format!("{}={name}", names::BACKUP_LABEL));
        let pods = tokio::try_join!(target.children::<Pod>(), kube.list(&agents));
        let pods = pods.map(|(own, agents)| {
            let all = own.into_iter().chain(agents).chain(target.pod.clone());
            Vec::from_iter(BTreeMap::from_iter(all.map(|it| (it.name_any(), it))).into_values())
        });
        self.add_list(pods)
    }

    fn objects_so_far(&self) -> impl Iterator<Item = &Value> {
        self.files.iter().flat_map(|(_, file)| match file {
            File::Object(Value::Array(all)) => all.as_slice(),
            File::Object(one) => std::slice::from_ref(one),
            File::Text(_) => &[],
        })
    }

    /// Those about the objects above, and about members that have gone since.
    async fn events(&mut self, kube: &Kubernetes) {
        let names = self
            .objects_so_far()
            .filter_map(|it| it["metadata"]["name"].as_str());
        let names = BTreeSet::from_iter(names.map(String::from));
        let is_ours = |name: &str| {
            let member = names::member_of_volume(name).unwrap_or(name);
            names.contains(name)
                || member
                    .rsplit_once('-')
                    .is_some_and(|(cluster, _)| names.contains(cluster))
        };
        let mut events = self
            .or_gap(kube.list::<Event>(&ListParams::default()).await)
            .unwrap_or_default();
        events.retain(|it| it.involved_object.name.as_deref().is_some_and(is_ours));
        events.sort_by_key(event_time);
        let lines = events.iter().map(|it| {
            let about = &it.involved_object;
            let words = [&it.type_, &about.kind, &about.name, &it.reason, &it.message];
            let words = words.map(|it| it.as_deref().unwrap_or_default()).join(" ");
            format!("{} {words}\n", event_time(it))
        });
        self.files
            .push(("events.txt".into(), File::Text(lines.collect())));
    }

    /// Each is read so that its values can be taken out of the other files. The report gets only
    /// its entries' names, and what its certificates tell anyone who connects.
    async fn secrets(&mut self, target: &Target<'_>) {
        let mut all = self
            .or_gap(target.children::<Secret>().await)
            .unwrap_or_default();
        let mut named = BTreeSet::new();
        self.objects_so_far()
            .for_each(|it| secret_names(it, &mut named));
        named.retain(|name| all.iter().all(|it| it.name_any() != *name));
        for name in named {
            all.extend(self.or_gap(target.kube.get(&name).await));
        }
        let mut summary = BTreeMap::new();
        for secret in &all {
            let mut entries = BTreeMap::new();
            for (key, bytes) in secret.data.iter().flatten() {
                self.redactor.learn_entry(key, &bytes.0);
                let certificates = tls::Certificate::parse_all(&bytes.0).unwrap_or_default();
                let each = certificates.iter().map(|it| {
                    json!({"subject": it.subject, "issuer": it.issuer, "names": it.names, "sha256": it.id.to_string(),
                        "notBefore": it.not_before.to_string(), "notAfter": it.not_after.to_string()})
                });
                entries.insert(key, json!({"certificates": Vec::from_iter(each)}));
            }
            summary.insert(secret.name_any(), entries);
        }
        self.add("secrets.yaml", json!(summary));
    }

    async fn surroundings(&mut self, kube: &Kubernetes, pods: &[Pod]) {
        let server = self.or_gap(call(kube.client.apiserver_version()).await);
        self.add(
            "versions.yaml",
            json!({"plugin": env!("CARGO_PKG_VERSION"), "kubernetes": server}),
        );
        let mut nodes = BTreeMap::new();
        for name in BTreeSet::from_iter(
            pods.iter()
                .filter_map(|it| it.spec.as_ref()?.node_name.as_ref()),
        ) {
            if let Some(node) =
                self.or_gap(call(Api::<Node>::all(kube.client.clone()).get(name)).await)
            {
                let (labels, status) = (node.metadata.labels, node.status.unwrap_or_default());
                nodes.insert(
                    name,
                    json!({"labels": labels, "spec": node.spec, "conditions": status.conditions,
                    "allocatable": status.allocatable, "nodeInfo": status.node_info}),
                );
            }
        }
        self.add("nodes.yaml", json!(nodes));
    }

    async fn operator(&mut self, kube: &Kubernetes) -> Option<(Kubernetes, Vec<Pod>)> {
        let found = Operator::find(kube)
            .await
            .context("the operator's Deployment cannot be found or read");
        let Operator(deployment) = self.or_gap(found)?;
        self.add("operator/deployment.yaml", json!(deployment));
        let kube = kube.within(&deployment.namespace()?).ok()?;
        let labels = deployment.spec?.selector.match_labels?;
        let selector =
            Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
        let pods = self.or_gap(kube.list(&ListParams::default().labels(&selector)).await)?;
        self.add("operator/pods.yaml", json!(pods));
        Some((kube, pods))
    }

    async fn logs(&mut self, kube: &Kubernetes, folder: &str, pods: &[Pod], tail: u32) {
        let mut reads = Vec::new();
        for (pod, status) in pods
            .iter()
            .filter_map(|it| Some((it.name_any(), it.status.as_ref()?)))
        {
            for container in status
                .init_container_statuses
                .iter()
                .chain(&status.container_statuses)
                .flatten()
            {
                let has_run = container
                    .state
                    .as_ref()
                    .is_some_and(|it| it.waiting.is_none());
                let has_ended = container
                    .last_state
                    .as_ref()
                    .is_some_and(|it| it.terminated.is_some());
                let runs = [
                    has_run.then_some((false, "")),
                    has_ended.then_some((true, ".previous")),
                ];
                for (previous, mark) in runs.into_iter().flatten() {
                    let params = LogParams {
                        container: Some(container.name.clone()),
                        tail_lines: Some(tail.into()),
                        limit_bytes: Some(MOST_BYTES.into()),
                        previous,
                        ..LogParams::default()
                    };
                    let (name, pod) = (
                        format!("{folder}/{pod}/{}{mark}.log", container.name),
                        pod.clone(),
                    );
                    reads.push(
                        async move { (name, call(kube.api::<Pod>().logs(&pod, &params)).await) },
                    );
                }
            }
        }
        self.add_texts(reads).await;
    }
}

/// The Secrets that an object refers to, in any of Kubernetes' or this API's ways.
fn secret_names(value: &Value, names: &mut BTreeSet<String>) {
    for (key, field) in value.as_object().into_iter().flatten() {
        let name = match key.as_str() {
            "secretName" => field.as_str(),
            "secret" | "secretKeyRef" | "secretRef" => field["name"].as_str(),
            _ => field["name"]
                .as_str()
                .filter(|_| key.ends_with("SecretRef")),
        };
        names.extend(name.map(Into::into));
        secret_names(field, names);
    }
    value
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|it| secret_names(it, names));
}

async fn metrics(kube: &Kubernetes, pod: &Pod) -> Result<String> {
    let tunnel = Tunnel::open(kube, &pod.name_any(), names::METRICS_PORT).await?;
    let mut answer = String::new();
    let exchange = async {
        let mut stream = tokio::net::TcpStream::connect(tunnel.address).await?;
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        stream
            .take(MOST_BYTES.into())
            .read_to_string(&mut answer)
            .await
    };
    // The tunnel may end in a reset after the last byte, so the answer itself is judged.
    _ = tokio::time::timeout(Duration::from_secs(10), exchange).await;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
    ensure!(
        head.contains(" 200 "),
        "{}",
        tunnel.refusal().unwrap_or("port 2381 gave no metrics")
    );
    Ok(body.into())
}
