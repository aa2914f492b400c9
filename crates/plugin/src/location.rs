//! Turns a URL and the flags for its store into a place for snapshots.

use anyhow::{Context, Result, bail, ensure};
use api::{
    AzureLocation, Backup, EtcdSnapshot, GcsLocation, LocalRef, Location, PvcLocation, S3Location,
    names,
};
use kube::ResourceExt;

use crate::args::Store;

/// Where a snapshot's Job has its claim.
const VOLUME_URI: &str = "file:///snapshot/data/";

/// What the flags leave out comes from the store of `backup` that suits the URL best.
pub fn parse(url: &str, store: &Store, backup: Option<&Backup>) -> Result<Location> {
    ensure!(
        !url.contains("sig="),
        "that URL holds a signature; leave out all from the '?' on, and put it in a Secret as AZURE_STORAGE_SAS_TOKEN"
    );
    let named = named(url.trim()).with_context(|| {
        format!("{url:?} names no store; write s3://BUCKET/PATH, gs://BUCKET/PATH, azure://ACCOUNT/CONTAINER/PATH or pvc://CLAIM/PATH")
    })?;
    // Credentials for one store are never sent to another.
    let is_same_store = |it: &&Location| {
        let account = |it: &Location| it.azure.as_ref().map(|it| it.account.clone());
        let kind = |it: &Location| (it.s3.is_some(), it.gcs.is_some(), account(it));
        let endpoint = it.bucket().map(|it| it.endpoint);
        kind(it) == kind(&named)
            && store
                .s3_endpoint
                .as_deref()
                .is_none_or(|given| Some(given) == endpoint)
    };
    let holder = |it: &Location| it.holder_and_path().map(|(holder, _)| holder);
    let lies_in = |it: &Location| named.to_string().starts_with(&it.to_string());
    let known = backup
        .into_iter()
        .flat_map(Backup::stores)
        .filter(is_same_store);
    let usual = known.min_by_key(|it| (!lies_in(it), holder(it) != holder(&named)));

    let access = usual.and_then(Location::bucket);
    let secret = |name: &Option<String>| name.clone().map(|name| LocalRef { name });
    let or_usual = |given: &Option<String>, usual: Option<&str>| {
        given.as_deref().or(usual).unwrap_or_default().to_owned()
    };
    let endpoint = or_usual(&store.s3_endpoint, access.map(|it| it.endpoint));
    let service_account_name = or_usual(
        &store.s3_service_account,
        access.map(|it| it.service_account),
    );
    let usual_secret = access
        .and_then(|it| it.secret)
        .filter(|_| store.s3_service_account.is_none());
    let credentials_secret_ref = secret(&store.s3_secret).or(usual_secret.cloned());
    let is_for_s3 =
        store.s3_region.is_some() || store.s3_ca_secret.is_some() || store.s3_path_style;
    ensure!(
        named.s3.is_some() || !is_for_s3,
        "--s3-region, --s3-ca-secret and --s3-path-style are only for an s3:// URL; leave them out"
    );
    let usual_s3 = usual.and_then(|it| it.s3.clone()).unwrap_or_default();
    let mut location = named;
    match &mut location {
        Location { s3: Some(it), .. } => {
            *it = S3Location {
                endpoint,
                credentials_secret_ref,
                service_account_name,
                region: or_usual(&store.s3_region, Some(&usual_s3.region)),
                ca_secret_ref: secret(&store.s3_ca_secret).or(usual_s3.ca_secret_ref),
                force_path_style: store.s3_path_style || usual_s3.force_path_style,
                server_side_encryption: usual_s3.server_side_encryption,
                ..it.clone()
            }
        }
        Location { gcs: Some(it), .. } => {
            *it = GcsLocation {
                endpoint,
                credentials_secret_ref,
                service_account_name,
                ..it.clone()
            }
        }
        Location {
            azure: Some(it), ..
        } => {
            *it = AzureLocation {
                endpoint,
                credentials_secret_ref,
                service_account_name,
                ..it.clone()
            }
        }
        _ => {}
    }
    Ok(location)
}

/// The place alone, with no means of access.
fn named(url: &str) -> Option<Location> {
    let split = |text: &str| {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        (!first.is_empty()).then(|| (first.to_owned(), rest.to_owned()))
    };
    let (scheme, rest) = url.split_once("://")?;
    let (holder, key) = split(rest)?;
    let in_azure = |account: &str| {
        let (container, key) = split(&key)?;
        Some(AzureLocation {
            account: account.into(),
            container,
            key,
            ..AzureLocation::default()
        })
    };
    let mut location = Location::default();
    match &*scheme.to_lowercase() {
        "s3" => {
            location.s3 = Some(S3Location {
                bucket: holder,
                key,
                ..S3Location::default()
            })
        }
        "gs" | "gcs" => {
            location.gcs = Some(GcsLocation {
                bucket: holder,
                key,
                ..GcsLocation::default()
            })
        }
        "azure" => location.azure = Some(in_azure(&holder)?),
        // As Azure's portal gives it. A query would be a signature, which belongs in a Secret.
        "https" if !key.contains(['?', '%']) => {
            location.azure = Some(in_azure(holder.strip_suffix(".blob.core.windows.net")?)?)
        }
        "pvc" => {
            location.pvc = Some(PvcLocation {
                claim_name: holder,
                sub_path: key,
            })
        }
        _ => return None,
    }
    Some(location)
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
    let copy = snapshot.annotations().get(names::COPY_ANNOTATION);
    let mut places = backup.into_iter().flat_map(Backup::places);
    let own = places.find(|it| it.copy == copy.map_or("", |it| it));
    let store = snapshot.spec.destination.clone();
    let store = store.or(own.map(|it| it.spec.destination.clone()));
    let mut location = store.unwrap_or_default();
    let file = named(uri).unwrap_or_default();
    let in_volume = uri.strip_prefix(VOLUME_URI);
    match (&mut location, file, in_volume) {
        (Location { s3: Some(it), .. }, Location { s3: Some(file), .. }, _) => {
            (it.bucket, it.key) = (file.bucket, file.key)
        }
        (
            Location { gcs: Some(it), .. },
            Location {
                gcs: Some(file), ..
            },
            _,
        ) => (it.bucket, it.key) = (file.bucket, file.key),
        (
            Location {
                azure: Some(it), ..
            },
            Location {
                azure: Some(file), ..
            },
            _,
        ) if it.account == file.account => (it.container, it.key) = (file.container, file.key),
        (Location { pvc: Some(it), .. }, _, Some(path)) => it.sub_path = path.into(),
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
        for url in [
            "",
            "b/x",
            "s3://",
            "ftp://b/x",
            "azure://account",
            "azure://a/c/k?sv=1&sig=x",
            "https://a.example/c",
            "pvc:///x",
        ] {
            assert!(parse(url, &Store::default(), None).is_err(), "{url}");
        }
    }

    #[test]
    fn a_url_takes_the_access_of_the_copy_that_it_lies_in() {
        let secret = |name| json!({"name": name});
        let copies = json!([
            {"s3": {"endpoint": "far", "bucket": "a", "key": "other", "credentialsSecretRef": secret("far")}},
            {"gcs": {"bucket": "g", "credentialsSecretRef": secret("google")}},
            {"azure": {"account": "acme", "container": "c", "credentialsSecretRef": secret("azure")}},
        ]);
        let backup = Backup {
            copies: from_value(copies).unwrap(),
            ..backup()
        };
        for (url, uri, expected) in [
            ("s3://a/k/x", "s3://a/k/x", Some("s3")),
            ("s3://a/other/x", "s3://a/other/x", Some("far")),
            (" GCS://g/x/\n", "gs://g/x", Some("google")),
            (
                "https://acme.blob.core.windows.net/c/x",
                "azure://acme/c/x",
                Some("azure"),
            ),
            ("azure://rival/c/x", "azure://rival/c/x", None),
        ] {
            let found = parse(url, &Store::default(), Some(&backup)).unwrap();
            let secret = found.bucket().unwrap().secret.map(|it| &*it.name);
            assert_eq!((&*found.to_string(), secret), (uri, expected));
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
