//! One observation of an EtcdSnapshot. Few are unfinished at a time, so every observation is live.

use api::{EtcdCluster, EtcdMember, EtcdSnapshot, names};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{LogParams, PostParams};
use kube::{Api, Client, ResourceExt};
use plan::Images;
use plan::snapshot::{Observed, is_inherited};

use crate::live::{Reader, children_selector};
use crate::{Error, Guarded, Key, bounded, decoded};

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
        log: String::new(),
        cluster: None,
        members: Vec::new(),
        siblings: Vec::new(),
        failure,
        snapshot,
    };
    let cluster = &seen.snapshot.spec.cluster_ref.name;
    if let Some(job) = seen
        .job
        .as_ref()
        .filter(|job| is_inherited(job, &seen.snapshot))
    {
        let uid = job.uid().unwrap_or_default();
        seen.pods = reader
            .list(&format!("batch.kubernetes.io/controller-uid={uid}"))
            .await?;
        let has_succeeded = |pod: &&Pod| {
            pod.status.as_ref().and_then(|it| it.phase.as_deref()) == Some("Succeeded")
        };
        if let Some(pod) = seen.pods.iter().find(has_succeeded) {
            let params = LogParams {
                container: Some("snapshot-agent".into()),
                tail_lines: Some(20),
                limit_bytes: Some(1 << 16),
                ..LogParams::default()
            };
            let pods: Api<Pod> = Api::namespaced(client.clone(), &key.namespace);
            seen.log = bounded(pods.logs(&pod.name_any(), &params)).await?;
        }
    } else if let Some(job) = &seen.job {
        let uid = seen.snapshot.uid().unwrap_or_default();
        seen.pods = reader
            .list(&format!("{}={uid}", names::SNAPSHOT_LABEL))
            .await?;
        seen.failure = match seen.pods.is_empty() {
            true => refusal_of_pod(client, job).await,
            false => None,
        };
    } else if names::is_cluster_name(cluster) {
        seen.cluster = reader
            .get::<Guarded<EtcdCluster>>(cluster)
            .await?
            .and_then(|it| it.0.ok());
        let members: Vec<Guarded<EtcdMember>> =
            reader.list(&children_selector(Some(cluster))).await?;
        seen.members = members.into_iter().filter_map(|it| it.0.ok()).collect();
        seen.siblings = reader.unfinished_snapshots(cluster).await?;
    }
    Ok(Some(seen))
}

/// A Job's status does not say why it has no Pod, so a dry run asks the API server.
pub(crate) async fn refusal_of_pod(client: &Client, job: &Job) -> Option<String> {
    let template = job.spec.clone()?.template;
    let mut metadata = template.metadata.unwrap_or_default();
    metadata.name.clone_from(&job.metadata.name);
    let pod = Pod {
        metadata,
        spec: template.spec,
        status: None,
    };
    let params = PostParams {
        dry_run: true,
        field_manager: None,
    };
    let pods = Api::namespaced(client.clone(), &job.namespace()?);
    match bounded(pods.create(&params, &pod)).await {
        Err(Error::Api(kube::Error::Api(status))) if matches!(status.code, 400 | 403 | 422) => {
            Some(status.message)
        }
        _ => None,
    }
}
