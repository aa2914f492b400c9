//! S3 credentials from the Pod's workload identity, against stand-ins for the services of AWS.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backup::env;
use tempfile::NamedTempFile;

use crate::etcd::{Etcd, Seed};
use crate::gateway::{self, answer, s3_error};
use crate::minio::{Minio, Temporary};
use crate::process::eventually;
use crate::relay::Relay;
use crate::run::Run;
use crate::shelf::shell;

fn without_keys(run: Run) -> Run {
    let run = run.with(env::ACCESS_KEY_ID, "");
    run.with(env::SECRET_ACCESS_KEY, "")
}

fn in_seconds(seconds: u32) -> String {
    let date = format!("date -u -d '+{seconds} seconds' +%FT%TZ");
    shell(Path::new("/"), &date).trim().into()
}

fn assumed(keys: &Temporary, seconds: u32) -> Vec<u8> {
    let credentials = format!(
        "<AccessKeyId>{}</AccessKeyId><SecretAccessKey>{}</SecretAccessKey>\
         <SessionToken>{}</SessionToken><Expiration>{}</Expiration>",
        keys.access_key,
        keys.secret_key,
        keys.token,
        in_seconds(seconds)
    );
    let action = "AssumeRoleWithWebIdentity";
    let result =
        format!("<{action}Result><Credentials>{credentials}</Credentials></{action}Result>");
    answer(
        200,
        &format!("<{action}Response>{result}</{action}Response>"),
    )
}

#[tokio::test]
async fn a_web_identity_is_exchanged_and_renewed_in_mid_upload() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    etcd.grow_by_mib(12).await;
    let (first, second) = (minio.allowed_only("s3:*"), minio.allowed_only("s3:*"));
    let has_expired = Arc::new(AtomicBool::new(false));
    let (expired, first_key) = (has_expired.clone(), first.access_key.clone());
    let store = gateway::before(&minio.url, move |request| {
        let is_stale = expired.load(Ordering::Relaxed) && request.head.contains(&first_key);
        is_stale.then(|| s3_error(400, "ExpiredToken"))
    });
    let sts = gateway::serve(move |request| {
        let form = String::from_utf8_lossy(&request.body);
        assert!(form.contains("role%2Fbackup"), "{form}");
        match form.rsplit_once("WebIdentityToken=").unwrap().1 {
            "first-token" => assumed(&first, 2),
            "second-token" => assumed(&second, 3600),
            other => {
                let error = format!("<Code>InvalidIdentityToken</Code><Message>{other}?</Message>");
                let error = format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>");
                answer(400, &error)
            }
        }
    });
    let token = NamedTempFile::new().unwrap();
    let snapshot = |url: &str| {
        without_keys(Run::snapshot(url).s3(&minio, ""))
            .with(env::S3_ENDPOINT, &store)
            .with("AWS_ENDPOINT_URL_STS", &sts)
            .with("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/backup")
            .with("AWS_WEB_IDENTITY_TOKEN_FILE", token.path())
    };

    fs::write(&token, "unknown-token").unwrap();
    let (code, output) = snapshot(&etcd.url).spawn().ends();
    assert_eq!(code, Some(1));
    assert!(output.contains("gave no credentials") && output.contains("InvalidIdentityToken"));
    assert!(!output.contains("unknown-token"), "{output}");

    fs::write(&token, "first-token").unwrap();
    let relay = Relay::pausing(etcd.address);
    let run = snapshot(&relay.url).spawn();
    eventually("the upload begins", async || minio.is_uploading("s.db")).await;
    fs::write(&token, "second-token").unwrap();
    tokio::time::sleep(Duration::from_millis(2500)).await;
    has_expired.store(true, Ordering::Relaxed);
    drop(relay);
    let (code, output) = run.ends();
    assert_eq!(code, Some(0), "{output}");
    assert_eq!(minio.keys(), ["s.db", "s.manifest.json"]);
}

#[tokio::test]
async fn container_credentials_work_and_having_none_is_named() {
    let (minio, etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let keys = minio.allowed_only("s3:*");
    let credentials = serde_json::json!({
        "AccessKeyId": keys.access_key,
        "SecretAccessKey": keys.secret_key,
        "Token": keys.token,
        "Expiration": in_seconds(3600),
    });
    let agent = gateway::serve(move |request| match request.head.contains("pod-token") {
        true => answer(200, &credentials.to_string()),
        false => answer(403, ""),
    });
    let token = NamedTempFile::new().unwrap();
    fs::write(&token, "pod-token").unwrap();
    // It leads only to the store, so the node's agent has to be asked directly.
    let proxy = gateway::before(&minio.url, |_| None);
    let in_pod = |run: Run| {
        without_keys(run)
            .with("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{agent}/v1"))
            .with("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token.path())
            .with("HTTP_PROXY", &proxy)
    };
    let snapshot = || Run::snapshot(&etcd.url).s3(&minio, "");

    without_keys(snapshot()).gets_refused("has no workload identity");
    let half = in_pod(snapshot()).with(env::ACCESS_KEY_ID, "id");
    half.gets_refused("AWS_SECRET_ACCESS_KEY is empty or unset");
    in_pod(snapshot()).stores();
    let seed = Seed::new("3.6");
    assert_eq!(in_pod(Run::restore(&seed).s3(&minio, "s.db")).restores(), 4);

    fs::remove_file(&token).unwrap();
    let words = format!("cannot read {}", token.path().display());
    in_pod(snapshot()).may_be_retried(&words);
}
