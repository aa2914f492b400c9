//! One observation of an EtcdKeyRestore. Few are unfinished at a time, so every observation is live.

use std::sync::Arc;

use api::{EtcdCluster, EtcdKeyRestore, EtcdMember, names};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::jiff::Timestamp;
use kube::{Client, ResourceExt};
use plan::key_restore::{Observed, job_name};
use plan::{Images, Site};

use crate::live::{Reader, children_selector};
use crate::snapshot::refusal_of_pod;
use crate::{Error, Guarded, Key, decoded};

/// None if there is nothing left to do for it.
pub async fn key_restore(
    client: &Client,
    images: &Images,
    site: &Arc<Site>,
    key: &Key,
    failure: Option<String>,
) -> Result<Option<Observed>, Error> {
    let reader = Reader {
        client,
        namespace: &key.namespace,
    };
    let object = reader
        .get::<Guarded<EtcdKeyRestore>>(&key.name)
        .await?
        .map(decoded)
        .transpose()?;
    let Some(object) =
        object.filter(|it| !it.is_finished() && it.metadata.deletion_timestamp.is_none())
    else {
        return Ok(None);
    };
    let mut seen = Observed {
        now: Timestamp::now(),
        operator_image: images.operator.clone(),
        site: site.clone(),
        job: reader.get::<Job>(&job_name(&object)).await?,
        pods: Vec::new(),
        cluster: None,
        members: Vec::new(),
        failure,
        object,
    };
    let name = &seen.object.spec.cluster_ref.name;
    if let Some(job) = &seen.job {
        let uid = job.uid().unwrap_or_default();
        seen.pods = reader
            .list(&format!("batch.kubernetes.io/controller-uid={uid}"))
            .await?;
        seen.failure = match seen.pods.is_empty() {
            true => refusal_of_pod(client, job).await,
            false => None,
        };
    } else if names::is_cluster_name(name) {
        let cluster = reader.get::<Guarded<EtcdCluster>>(name).await?;
        let members: Vec<Guarded<EtcdMember>> = reader.list(&children_selector(Some(name))).await?;
        seen.cluster = cluster.and_then(|it| it.0.ok());
        seen.members = members.into_iter().filter_map(|it| it.0.ok()).collect();
    }
    Ok(Some(seen))
}
