//! The cluster that a command is about, and its objects.

use anyhow::{Context, Result, anyhow, bail, ensure};
use api::{ConditionType, EtcdCluster, EtcdClusterStatus, EtcdMember, EtcdSnapshot, Phase, names};
use k8s_openapi::api::core::v1::{Event, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::DeserializeGuard;

use crate::args::Global;
use crate::kubernetes::{Kubernetes, Object, call};

pub struct Target<'a> {
    pub kube: &'a Kubernetes,
    pub name: String,
    /// Or why it cannot be had. Its Pods can be looked at all the same.
    pub object: Result<EtcdCluster, String>,
    /// That of `--pod`.
    pub pod: Option<Pod>,
}

pub async fn cluster_names(kube: &Kubernetes) -> Result<Vec<String>> {
    let (api, all) = (
        kube.api::<DeserializeGuard<EtcdCluster>>(),
        ListParams::default(),
    );
    let list = call(api.list(&all)).await.map_err(|error| {
        let hint = match error.to_string().contains("404") {
            true => "; install the operator, or check --context",
            false => "",
        };
        anyhow!(
            "cannot list the EtcdClusters in {}: {error}{hint}",
            kube.namespace
        )
    })?;
    Ok(list.iter().map(ResourceExt::name_any).collect())
}

impl<'a> Target<'a> {
    pub async fn find(kube: &'a Kubernetes, named: Option<&str>) -> Result<Self> {
        let namespace = &kube.namespace;
        let pod: Option<Pod> = match &kube.global.pod {
            Some(name) => Some(kube.get(name).await?),
            None => None,
        };
        let owner = pod
            .as_ref()
            .and_then(|it| it.labels().get(names::CLUSTER_LABEL));
        let name = match (named, &pod) {
            (Some(name), Some(pod)) if owner.is_none_or(|it| it != name) => {
                bail!(
                    "Pod {} is no member of {name}; leave one of them out",
                    pod.name_any()
                )
            }
            (Some(name), _) => name.into(),
            (None, Some(pod)) => match owner {
                Some(name) => name.clone(),
                None => return Ok(Self::stray(kube, pod.clone())),
            },
            (None, None) => match cluster_names(kube).await?.as_slice() {
                [only] => only.clone(),
                [] => {
                    bail!("there is no EtcdCluster in {namespace}; name another namespace with -n")
                }
                all => bail!(
                    "name one of the EtcdClusters in {namespace}: {}",
                    all.join(", ")
                ),
            },
        };
        let described = kube.describe::<EtcdCluster>(&name);
        let object = match call(kube.api::<DeserializeGuard<_>>().get_opt(&name)).await {
            Ok(Some(DeserializeGuard(read))) => {
                read.map_err(|it| format!("{described} has a value to correct: {}", it.error))
            }
            Ok(None) if pod.is_some() => Err(format!("{described} does not exist")),
            Ok(None) => match cluster_names(kube).await.unwrap_or_default().as_slice() {
                [] => bail!("{described} does not exist; check the name, -n and --context"),
                all => bail!(
                    "{described} does not exist; that namespace has {}",
                    all.join(", ")
                ),
            },
            Err(error) if pod.is_some() => Err(format!("cannot read {described}: {error}")),
            Err(error) => bail!("cannot read {described}: {error}"),
        };
        Ok(Self {
            kube,
            name,
            object,
            pod,
        })
    }

    /// As `find`, but a namespace may have none of that name, or without a name not just one.
    pub async fn find_if_any(kube: &'a Kubernetes, named: Option<&str>) -> Result<Option<Self>> {
        let is_there = match named {
            _ if kube.global.pod.is_some() => true,
            Some(name) => !matches!(kube.find::<EtcdCluster>(name).await, Ok(None)),
            None => cluster_names(kube).await?.len() == 1,
        };
        match is_there {
            true => Self::find(kube, named).await.map(Some),
            false => Ok(None),
        }
    }

    /// An etcd that this operator does not run.
    fn stray(kube: &'a Kubernetes, pod: Pod) -> Self {
        let name = pod.name_any();
        Self {
            kube,
            object: Err(format!("Pod {name} belongs to no EtcdCluster")),
            name,
            pod: Some(pod),
        }
    }

    pub async fn of_member(kube: &'a Kubernetes, member: &str) -> Result<Self> {
        let found = kube.find::<EtcdMember>(member).await?.with_context(|| {
            let described = kube.describe::<EtcdMember>(member);
            format!("{described} does not exist; name a member that 'kubectl etcd status' lists")
        })?;
        Self::find(kube, Some(&found.spec.cluster_name)).await
    }

    pub fn global(&self) -> &Global {
        &self.kube.global
    }

    pub fn cluster(&self) -> Result<&EtcdCluster> {
        self.object.as_ref().map_err(|why| anyhow!("{why}"))
    }

    /// The cluster, unless the operator would leave a request for its members lying.
    pub fn active(&self) -> Result<&EtcdCluster> {
        let (cluster, name, flags) = (self.cluster()?, &self.name, self.kube.flags());
        ensure!(
            !cluster.spec.suspend,
            "{name} is suspended, so the operator touches no member; set spec.suspend to false first"
        );
        ensure!(
            cluster.spec.replicas > 0,
            "{name} is paused; resume it with: kubectl scale {flags} etcdcluster/{name} --replicas=3"
        );
        ensure!(
            phase(cluster) != Some(Phase::QuorumLost),
            "{name} has lost quorum; bring its members back, or run: {}",
            self.command("recover")
        );
        Ok(cluster)
    }

    /// A command line to suggest.
    pub fn command(&self, verb: &str) -> String {
        format!("kubectl etcd {verb} {} {}", self.name, self.kube.flags())
    }

    pub async fn children<K: Object>(&self) -> Result<Vec<K>> {
        let selector = format!("{}={}", names::CLUSTER_LABEL, self.name);
        self.kube
            .list(&ListParams::default().labels(&selector))
            .await
    }

    /// The objects that name the cluster in their spec.
    pub async fn referring<K: Object>(&self) -> Result<Vec<K>> {
        let selector = format!("spec.clusterRef.name={}", self.name);
        self.kube
            .list(&ListParams::default().fields(&selector))
            .await
    }

    /// Oldest first.
    pub async fn snapshots(&self) -> Result<Vec<EtcdSnapshot>> {
        let mut all: Vec<EtcdSnapshot> = self.kube.list(&ListParams::default()).await?;
        all.retain(|it| it.spec.cluster_ref.name == self.name);
        all.sort_by_key(|it| it.creation_timestamp());
        Ok(all)
    }

    /// The members' Pods, or only that of `--pod`.
    pub async fn pods(&self) -> Result<Vec<Pod>> {
        match &self.pod {
            Some(pod) => Ok(vec![pod.clone()]),
            None => self.all_pods().await,
        }
    }

    pub async fn all_pods(&self) -> Result<Vec<Pod>> {
        let mut pods: Vec<Pod> = self.children().await?;
        let of_tasks = [names::SNAPSHOT_LABEL, names::RECOVERY_LABEL];
        pods.retain(|pod| {
            !of_tasks.iter().any(|it| pod.labels().contains_key(*it))
                && pod.owner_references().iter().all(|it| it.kind != "Job")
        });
        Ok(pods)
    }

    /// Oldest first.
    pub async fn events(&self) -> Result<Vec<Event>> {
        let uid = self.cluster()?.uid().unwrap_or_default();
        let params = ListParams::default().fields(&format!("involvedObject.uid={uid}"));
        let mut events = self.kube.list(&params).await?;
        events.sort_by_key(event_time);
        Ok(events)
    }
}

pub fn event_time(event: &Event) -> Timestamp {
    let exact = event.event_time.as_ref().map(|it| it.0);
    let rough = event.last_timestamp.clone().or(event.creation_timestamp());
    exact.or(rough.map(|it| it.0)).unwrap_or_default()
}

/// With those that others run.
pub fn voters(cluster: &EtcdCluster) -> usize {
    let others = reported(cluster).external_members;
    cluster.spec.replicas.unsigned_abs() as usize + others.iter().filter(|it| it.is_voter).count()
}

pub fn reported(cluster: &EtcdCluster) -> EtcdClusterStatus {
    cluster.status.clone().unwrap_or_default()
}

/// None until the operator has reported on the current spec.
pub fn phase(cluster: &EtcdCluster) -> Option<Phase> {
    let status = cluster.status.as_ref()?;
    let is_current = Some(status.observed_generation) == cluster.metadata.generation;
    status.phase.parse().ok().filter(|_| is_current)
}

/// What the condition Ready says.
pub fn message(conditions: &[Condition]) -> String {
    ConditionType::Ready
        .find(conditions)
        .map_or("waiting for the operator".into(), |it| it.message.clone())
}
