//! One look at an EtcdSnapshot. Few are unfinished at a time, so every look is live.

use api::{EtcdCluster, EtcdMember, EtcdSnapshot, names};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::jiff::Timestamp;
use kube::{Client, ResourceExt};
use plan::Images;
use plan::snapshot::Observed;

use crate::live::{Reader, children_selector};
use crate::{Error, Guarded, Key, decoded};

/// None if there is nothing left to do for it.
pub async fn snapshot(
    client: &Client,
    images: &Images,
    site: &std::sync::Arc<plan::Site>,
    key: &Key,
    failure: Option<String>,
) -> Result<Option<Observed>, Error> {
    let reader = Reader {
        client,
        namespace: &key.namespace,
    };
    let snapshot = reader
        .get::<Guarded<EtcdSnapshot>>(&key.name)
        .await?
        .map(decoded)
        .transpose()?;
    let Some(snapshot) =
        snapshot.filter(|it| !it.is_finished() && it.metadata.deletion_timestamp.is_none())
    else {
        return Ok(None);
    };
    let mut seen = Observed {
        now: Timestamp::now(),
        operator_image: images.operator.clone(),
        site: site.clone(),
        job: reader.get::<Job>(&names::snapshot_job(&key.name)).await?,
        pods: Vec::new(),
        cluster: None,
        members: Vec::new(),
        failure,
        snapshot,
    };
    let cluster = &seen.snapshot.spec.cluster_ref.name;
    if seen.job.is_some() {
        let uid = seen.snapshot.uid().unwrap_or_default();
        seen.pods = reader
            .list(&format!("{}={uid}", names::SNAPSHOT_LABEL))
            .await?;
    } else if names::is_cluster_name(cluster) {
        seen.cluster = reader
            .get::<Guarded<EtcdCluster>>(cluster)
            .await?
            .and_then(|it| it.0.ok());
        let members: Vec<Guarded<EtcdMember>> =
            reader.list(&children_selector(Some(cluster))).await?;
        seen.members = members.into_iter().filter_map(|it| it.0.ok()).collect();
    }
    Ok(Some(seen))
}
