//! Turns a URL and the `--s3-*` flags into a place for snapshots.

use anyhow::{Context, Result, bail};
use api::{Backup, EtcdSnapshot, LocalRef, Location, PvcLocation, S3Location};
use kube::ResourceExt;

use crate::args::Store;

/// Where a snapshot's Job has its claim.
const VOLUME_URI: &str = "file:///snapshot/data/";

pub fn parse(url: &str, store: &Store, backup: Option<&Backup>) -> Result<Location> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (holder, path) = rest.split_once('/').unwrap_or((rest, ""));
    let mut location = Location::default();
    match scheme {
        "s3" if !holder.is_empty() => {
            // Credentials for one store are never sent to another.
            let is_same_store = |it: &S3Location| {
                store
                    .s3_endpoint
                    .as_ref()
                    .is_none_or(|given| *given == it.endpoint)
            };
            let usual = backup.and_then(|it| it.destination.s3.clone());
            let usual = usual.filter(is_same_store).unwrap_or_default();
            let secret = |name: &Option<String>| name.clone().map(|name| LocalRef { name });
            let usual_secret = usual
                .credentials_secret_ref
                .filter(|_| store.s3_service_account.is_none());
            location.s3 = Some(S3Location {
                bucket: holder.into(),
                key: path.into(),
                endpoint: store.s3_endpoint.clone().unwrap_or(usual.endpoint),
                region: store.s3_region.clone().unwrap_or(usual.region),
                credentials_secret_ref: secret(&store.s3_secret).or(usual_secret),
                ca_secret_ref: secret(&store.s3_ca_secret).or(usual.ca_secret_ref),
                service_account_name: store
                    .s3_service_account
                    .clone()
                    .unwrap_or(usual.service_account_name),
                force_path_style: store.s3_path_style || usual.force_path_style,
                server_side_encryption: usual.server_side_encryption,
            });
        }
        "pvc" if !holder.is_empty() => {
            location.pvc = Some(PvcLocation {
                claim_name: holder.into(),
                sub_path: path.into(),
            });
        }
        _ => bail!("{url:?} names no store; write s3://BUCKET/PATH or pvc://CLAIM/PATH"),
    }
    Ok(location)
}

/// The file that a snapshot stored, with the means of access that it had.
pub fn of_snapshot(snapshot: &EtcdSnapshot, backup: Option<&Backup>) -> Result<Location> {
    let name = snapshot.name_any();
    let artifact = snapshot.status.as_ref().and_then(|it| it.artifact.as_ref());
    let uri = &artifact
        .with_context(|| {
            format!("EtcdSnapshot {name} has stored no file; name one that is Complete")
        })?
        .uri;
    let store = snapshot
        .spec
        .destination
        .as_ref()
        .or(backup.map(|it| &it.destination));
    let mut location = store.cloned().unwrap_or_default();
    let in_bucket = uri.strip_prefix("s3://").and_then(|it| it.split_once('/'));
    match (
        &mut location.s3,
        in_bucket,
        &mut location.pvc,
        uri.strip_prefix(VOLUME_URI),
    ) {
        (Some(s3), Some((bucket, key)), ..) => (s3.bucket, s3.key) = (bucket.into(), key.into()),
        (.., Some(pvc), Some(path)) => pvc.sub_path = path.into(),
        _ => bail!(
            "EtcdSnapshot {name} went to {uri}, which spec.backup no longer leads to; name the file with --from"
        ),
    }
    Ok(location)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn backup() -> Backup {
        let s3 = json!({"endpoint": "minio", "bucket": "a", "key": "k", "credentialsSecretRef": {"name": "s3"}});
        from_value(json!({"destination": {"s3": s3}})).unwrap()
    }

    #[test]
    fn a_url_borrows_access_only_from_the_same_store() {
        let s3 = |store: Store| {
            parse("s3://b/x/y.db", &store, Some(&backup()))
                .unwrap()
                .s3
                .unwrap()
        };
        let same = s3(Store::default());
        assert_eq!(
            (&*same.endpoint, &*same.bucket, &*same.key),
            ("minio", "b", "x/y.db")
        );
        assert!(same.credentials_secret_ref.is_some());
        let other = s3(Store {
            s3_endpoint: Some("elsewhere".into()),
            ..Store::default()
        });
        assert_eq!(other.credentials_secret_ref, None);
        for url in ["", "b/x", "s3://", "gs://b/x", "pvc:///x"] {
            assert!(parse(url, &Store::default(), None).is_err(), "{url}");
        }
    }

    #[test]
    fn a_snapshot_leads_to_its_own_file() {
        let place = |destination, uri| {
            let spec = json!({"clusterRef": {"name": "c"}, "destination": destination});
            let snapshot = json!({"metadata": {"name": "s"}, "spec": spec, "status": {"artifact": {"uri": uri}}});
            of_snapshot(&from_value(snapshot).unwrap(), Some(&backup())).map(|it| it.to_string())
        };
        assert_eq!(
            place(json!(null), "s3://a/k/s.db.zst").unwrap(),
            "s3://a/k/s.db.zst"
        );
        let on_volume = "file:///snapshot/data/f/s.db";
        assert_eq!(
            place(json!({"pvc": {"claimName": "v"}}), on_volume).unwrap(),
            "pvc://v/f/s.db"
        );
        assert!(place(json!(null), on_volume).is_err());
    }
}
