//! Reads what no watch brings: Secrets that others own, and cert-manager's Certificates.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::EtcdCluster;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, ResourceExt};
use plan::{CertificateView, Objects, SecretView};
use tls::{Fingerprint, Signatures};

use crate::live::{Reader, children_selector};
use crate::{Error, bounded};

const REREADS_PER_OBSERVATION: usize = 32;

pub fn certificate_resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(
        "cert-manager.io",
        "v1",
        "Certificate",
    ))
}

pub async fn add_named(
    reader: &Reader<'_>,
    cluster: &EtcdCluster,
    objects: &mut Objects,
    live: bool,
) -> Result<(), Error> {
    let secrets: Vec<Secret> = reader
        .get_each(plan::secret_names(cluster, objects, live).into_iter())
        .await?;
    objects
        .secrets
        .extend(secrets.iter().map(|it| Arc::new(it.into())));
    let name = cluster.name_any();
    if !plan::uses_cert_manager(&name, &cluster.spec, objects) {
        return Ok(());
    }
    let api: Api<DynamicObject> = Api::namespaced_with(
        reader.client.clone(),
        reader.namespace,
        &certificate_resource(),
    );
    let mut found =
        match bounded(api.list(&ListParams::default().labels(&children_selector(Some(&name)))))
            .await
        {
            Err(Error::Api(kube::Error::Api(status))) if status.code == 404 => return Ok(()),
            list => list?.items,
        };
    let by_name = async |wanted: String| {
        bounded(api.list(&ListParams::default().fields(&format!("metadata.name={wanted}")))).await
    };
    let mut missing = Vec::from_iter(plan::certificate_names(&name, &cluster.spec));
    missing.retain(|wanted| found.iter().all(|it| it.name_any() != *wanted));
    let unlabelled = try_join_all(missing.into_iter().map(by_name)).await?;
    found.extend(unlabelled.into_iter().flatten());
    let view = |it: &DynamicObject| Arc::new(CertificateView::new(&it.metadata, &it.data));
    objects.certificates = Some(found.iter().map(view).collect());
    Ok(())
}

/// The Secrets that EtcdUsers name and no label leads to. Each observation reads those that are
/// new, and a few of the rest.
#[derive(Default)]
pub struct UserSecrets {
    /// The oldest reading first. None if the Secret did not exist.
    readings: Vec<(String, Option<Arc<SecretView>>)>,
}

impl UserSecrets {
    pub async fn add(&mut self, reader: &Reader<'_>, objects: &mut Objects) -> Result<(), Error> {
        let mut due = plan::user_secret_names(objects);
        self.readings.retain(|(name, _)| due.contains(name));
        let oldest = self.readings.len().min(REREADS_PER_OBSERVATION);
        for (name, _) in &self.readings[oldest..] {
            due.remove(name);
        }
        let read = async |name: String| {
            let secret = reader.get::<Secret>(&name).await?;
            Ok::<_, Error>((name, secret.map(|it| Arc::new(SecretView::from(&it)))))
        };
        let fresh = try_join_all(due.into_iter().map(read)).await?;
        self.readings.drain(..oldest);
        self.readings.extend(fresh);
        let found = self.readings.iter().filter_map(|(_, it)| it.clone());
        objects.secrets.extend(found);
        Ok(())
    }
}

/// Checks signatures only when the certificates have changed.
#[derive(Default)]
pub struct SignatureCache {
    among: BTreeSet<Fingerprint>,
    signatures: Arc<Signatures>,
}

impl SignatureCache {
    pub fn of(&mut self, objects: &Objects) -> Arc<Signatures> {
        let all = || objects.secrets.iter().flat_map(|it| it.all_certificates());
        let among = all().map(|it| it.id).collect();
        if among != self.among {
            *self = Self {
                among,
                signatures: Arc::new(Signatures::among(all())),
            };
        }
        self.signatures.clone()
    }
}
