//! Reads a cluster's objects from the API server itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use api::{
    EtcdCluster, EtcdDefrag, EtcdDefragPolicy, EtcdMember, EtcdRecovery, EtcdSnapshot, EtcdUser,
    names,
};
use futures::future::{join_all, try_join_all};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use plan::{Kind, MemberView, Meta, Objects, PodView, Undecodable, VolumeView};
use serde::de::DeserializeOwned;

use crate::{Error, Guarded, Key, bounded, decoded};

pub trait Namespaced:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + DeserializeOwned
    + Debug
    + Send
    + 'static
{
}

impl<K> Namespaced for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + 'static
{
}

/// Selects the children of a cluster, or with None of every cluster, but no snapshot's Pods.
pub fn children_selector(cluster: Option<&str>) -> String {
    let value = cluster.map(|name| format!("={name}")).unwrap_or_default();
    format!("{}{value},!{}", names::CLUSTER_LABEL, names::SNAPSHOT_LABEL)
}

pub struct Reader<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
}

impl Reader<'_> {
    pub async fn get<K: Namespaced>(&self, name: &str) -> Result<Option<K>, Error> {
        bounded(Api::namespaced(self.client.clone(), self.namespace).get_opt(name)).await
    }

    pub async fn list<K: Namespaced>(&self, selector: &str) -> Result<Vec<K>, Error> {
        self.list_by(ListParams::default().labels(selector)).await
    }

    async fn list_by<K: Namespaced>(&self, params: ListParams) -> Result<Vec<K>, Error> {
        match bounded(Api::namespaced(self.client.clone(), self.namespace).list(&params)).await {
            // One CRD has been deleted before the others, whose deletion must not hang on it.
            Err(Error::Api(kube::Error::Api(status))) if status.code == 404 => Ok(Vec::new()),
            list => Ok(list?.items),
        }
    }

    /// The objects that name the cluster in their spec.
    async fn referring<K: Namespaced>(&self, cluster: &str) -> Result<Vec<K>, Error> {
        self.list_by(ListParams::default().fields(&format!("spec.clusterRef.name={cluster}")))
            .await
    }

    pub async fn unfinished_snapshots(&self, cluster: &str) -> Result<Vec<EtcdSnapshot>, Error> {
        let all = self
            .list_by::<Guarded<EtcdSnapshot>>(ListParams::default())
            .await?;
        let is_wanted = |it: &EtcdSnapshot| {
            it.spec.cluster_ref.name == cluster
                && !it.is_finished()
                && it.metadata.deletion_timestamp.is_none()
        };
        Ok(all
            .into_iter()
            .filter_map(|it| it.0.ok())
            .filter(is_wanted)
            .collect())
    }

    pub async fn get_each<K: Namespaced>(
        &self,
        names: impl Iterator<Item = String>,
    ) -> Result<Vec<K>, Error> {
        let found = try_join_all(names.map(|name| async move { self.get(&name).await })).await?;
        Ok(found.into_iter().flatten().collect())
    }
}

/// Which of these the cache has for a cluster. A live read asks for them only if it has, or if the
/// spec calls for them.
pub struct RareKinds {
    pub agents: bool,
    pub defrag_policies: bool,
    pub network_policies: bool,
}

/// The cluster is read first: its resource version guards a claim, and must be the oldest thing
/// seen.
pub async fn read(
    client: &Client,
    key: &Key,
    has: RareKinds,
) -> Result<(Option<Arc<EtcdCluster>>, Objects), Error> {
    let reader = Reader {
        client,
        namespace: &key.namespace,
    };
    let cluster = reader.get::<Guarded<EtcdCluster>>(&key.name).await?;
    // One that is going need not be understood, unless it waits for us.
    let cluster = cluster.filter(|it| {
        it.meta().deletion_timestamp.is_none() || it.0.as_ref().is_ok_and(EtcdCluster::is_held_back)
    });
    let cluster = cluster.map(decoded).transpose()?.map(Arc::new);

    let selector = children_selector(Some(&key.name));
    let has_backups = has.agents || cluster.as_ref().is_some_and(|it| it.spec.backup.is_some());
    let backups = async {
        match has_backups {
            true => backups(&reader, &key.name).await,
            false => Ok(Objects::default()),
        }
    };
    let (members, volumes, pods, services, budget, recoveries, users, secrets, defrags, backups) =
        tokio::try_join!(
            reader.list::<Guarded<EtcdMember>>(&selector),
            reader.list::<PersistentVolumeClaim>(&selector),
            reader.list::<Pod>(&selector),
            reader.get_each([key.name.clone(), names::client_service(&key.name)].into_iter()),
            reader.get(&key.name),
            reader.referring::<Guarded<EtcdRecovery>>(&key.name),
            reader.referring::<Guarded<EtcdUser>>(&key.name),
            reader.list::<Secret>(&selector),
            reader.referring::<Guarded<EtcdDefrag>>(&key.name),
            backups,
        )?;
    let mut objects = Objects {
        undecodable: undecodable(Kind::EtcdRecovery, &recoveries)
            .chain(undecodable(Kind::EtcdDefrag, &defrags))
            .collect(),
        services: services.into_iter().map(Arc::new).collect(),
        budgets: budget.into_iter().map(Arc::new).collect(),
        recoveries: recoveries
            .into_iter()
            .filter_map(|it| it.0.ok().map(Arc::new))
            .collect(),
        defrags: defrags
            .into_iter()
            .filter_map(|it| it.0.ok().map(Arc::new))
            .collect(),
        users_in_doubt: users.iter().any(|it| it.0.is_err()),
        users: users
            .into_iter()
            .filter_map(|it| it.0.ok().map(Arc::new))
            .collect(),
        secrets: secrets.iter().map(|it| Arc::new(it.into())).collect(),
        ..backups
    };
    add(&mut objects, &members, &volumes, &pods);
    add_unlisted(&reader, &mut objects).await?;
    if has.network_policies
        || cluster
            .as_ref()
            .is_some_and(|it| it.spec.network_policy.is_some())
    {
        let policies = reader.list(&selector).await?;
        objects.network_policies = policies.into_iter().map(Arc::new).collect();
    }
    if has.defrag_policies {
        let policies = reader
            .referring::<Guarded<EtcdDefragPolicy>>(&key.name)
            .await?;
        objects.defrag_policies = policies
            .into_iter()
            .filter_map(|it| it.0.ok().map(Arc::new))
            .collect();
    }
    if objects.defrags.iter().any(|it| !it.is_finished()) {
        let snapshots = reader.unfinished_snapshots(&key.name).await?;
        let running = snapshots
            .into_iter()
            .find(|it| plan::snapshot::is_running(it, Timestamp::now()));
        objects.running_snapshot = running.and_then(|it| it.metadata.name);
    }
    let inherited = reader
        .get_each(plan::inherited_services(&key.name, &objects).into_iter())
        .await?;
    objects.services.extend(inherited.into_iter().map(Arc::new));
    Ok((cluster, objects))
}

fn undecodable<K>(kind: Kind, all: &[Guarded<K>]) -> impl Iterator<Item = Undecodable> {
    let invalid = all.iter().filter_map(|it| it.0.as_ref().err());
    invalid.map(move |it| Undecodable {
        kind,
        name: it.metadata.name.clone().unwrap_or_default(),
        why: it.error.clone(),
    })
}

/// Only the snapshots and the agents.
async fn backups(reader: &Reader<'_>, cluster: &str) -> Result<Objects, Error> {
    let selector = format!("{}={cluster}", names::BACKUP_LABEL);
    let (snapshots, pods) = tokio::try_join!(
        reader.list::<Guarded<EtcdSnapshot>>(&selector),
        reader.list::<Pod>(&selector)
    )?;
    Ok(Objects {
        snapshots: snapshots
            .iter()
            .filter_map(|it| Some(Arc::new(it.0.as_ref().ok()?.into())))
            .collect(),
        agents: pods.iter().map(|it| Arc::new(it.into())).collect(),
        ..Objects::default()
    })
}

fn add(
    objects: &mut Objects,
    members: &[Guarded<EtcdMember>],
    volumes: &[PersistentVolumeClaim],
    pods: &[Pod],
) {
    objects
        .members
        .extend(members.iter().map(|member| Arc::new(member_view(member))));
    objects.volumes.extend(
        volumes
            .iter()
            .map(|volume| Arc::new(VolumeView::from(volume))),
    );
    objects
        .pods
        .extend(pods.iter().map(|pod| Arc::new(PodView::from(pod))));
}

/// An object that is missing from a list may have lost its label, or been created since. It
/// counts as absent only after it has been asked for by name.
async fn add_unlisted(reader: &Reader<'_>, objects: &mut Objects) -> Result<(), Error> {
    let members: BTreeSet<_> = objects
        .members
        .iter()
        .map(|it| it.meta.name.as_str())
        .collect();
    let pods: BTreeSet<_> = objects
        .pods
        .iter()
        .filter(|it| it.task.is_none())
        .map(|it| it.meta.name.as_str())
        .collect();
    let volumes: BTreeSet<_> = objects
        .volumes
        .iter()
        .filter_map(|it| names::member_of_volume(&it.meta.name))
        .collect();
    let all = &(&members | &pods) | &volumes;
    let missing =
        |listed| Vec::from_iter(all.difference(listed).map(ToString::to_string)).into_iter();
    let volume_names = Vec::from_iter(missing(&volumes).map(|member| names::volume(&member)));
    let (members, volumes, pods) = tokio::try_join!(
        reader.get_each(missing(&members)),
        reader.get_each(volume_names.into_iter()),
        reader.get_each(missing(&pods)),
    )?;
    add(objects, &members, &volumes, &pods);
    Ok(())
}

pub fn member_view(member: &Guarded<EtcdMember>) -> MemberView {
    match &member.0 {
        Ok(member) => member.into(),
        Err(invalid) => MemberView {
            meta: Meta {
                identity: Some(Err(format!(
                    "the object cannot be decoded ({})",
                    invalid.error
                ))),
                ..Meta::from(&invalid.metadata)
            },
            generation: 0,
            finalizers: invalid.metadata.finalizers.clone().unwrap_or_default(),
            spec: api::EtcdMemberSpec::default(),
            status: api::EtcdMemberStatus::default(),
            migration: plan::Migration::default(),
        },
    }
}

/// Best effort, since an operator that is confined to namespaces may not read Nodes.
pub async fn nodes(client: &Client, pods: &[Arc<PodView>]) -> BTreeMap<String, Option<Timestamp>> {
    let now = Timestamp::now();
    let is_past_starting = |since| now.duration_since(since).as_secs() >= 10;
    let unready = pods
        .iter()
        .filter(|pod| pod.unready_since.is_some_and(is_past_starting));
    let names: BTreeSet<String> = unready.filter_map(|pod| pod.node.clone()).collect();
    let read = |name: String| async move {
        let node: Option<Node> = bounded(Api::all(client.clone()).get_opt(&name))
            .await
            .ok()?;
        let conditions = node
            .and_then(|node| node.status?.conditions)
            .unwrap_or_default();
        let unready_since = match conditions.into_iter().find(|it| it.type_ == "Ready") {
            Some(ready) if ready.status == "True" => None,
            Some(ready) => Some(
                ready
                    .last_transition_time
                    .map_or(Timestamp::UNIX_EPOCH, |time| time.0),
            ),
            None => Some(Timestamp::UNIX_EPOCH),
        };
        Some((name, unready_since))
    };
    join_all(names.into_iter().map(read))
        .await
        .into_iter()
        .flatten()
        .collect()
}
