//! Each way into Google's and Azure's stores, and what those do that their emulators do not.

use std::sync::atomic::{AtomicUsize, Ordering};

use backup::env;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use tempfile::TempDir;

use crate::emulator::{Cloud, Emulator, SIGNATURE, google_key};
use crate::etcd::{Etcd, Seed};
use crate::gateway::{self, answer, s3_error};
use crate::process::free_address;
use crate::run::Run;
use crate::shelf::{Cluster, FOLDER, Shelf, shell};
use crate::stores::round_trip;

#[tokio::test]
async fn google_takes_a_key_or_the_metadata_servers_token() {
    let (store, mut etcd) = tokio::join!(Emulator::start(Cloud::Google), Etcd::start("3.6"));
    let snapshot = || store.through(&store.url, Run::snapshot(&etcd.url), "");
    let keyed = |key: &str| snapshot().with(env::GCS_CREDENTIALS, key);
    keyed(&google_key("stranger")).gets_refused("access is denied (403 AccessDenied)");
    for key in [
        "",
        "{}",
        &google_key("backup")[..99],
        r#"{"type": "external_account"}"#,
    ] {
        keyed(key).gets_refused("not the key of a Google service account");
    }
    snapshot()
        .with(env::GCS_BUCKET, "missing")
        .gets_refused("no such bucket");

    // With both set, no request goes to the real metadata server.
    let asking = |server: &str, run: Run| {
        let address = server.trim_start_matches("http://");
        let run = run.without(env::GCS_CREDENTIALS);
        run.with("GCE_METADATA_HOST", address)
            .with("GCE_METADATA_IP", address)
    };
    let unbound = gateway::serve(|_| answer(404, "no such service account"));
    asking(&unbound, snapshot())
        .gets_refused("workload identity gave no credentials (404 no such service");
    // The library's other name for the host, which does not count as the user's choice of server.
    let by_default = asking(&unbound, snapshot()).without("GCE_METADATA_HOST");
    let by_default = by_default.with("GCE_METADATA_ROOT", unbound.trim_start_matches("http://"));
    by_default.gets_refused("sent only to https://*.googleapis.com");
    let server = store.url.clone();
    round_trip(&Shelf::Cloud(store), &mut etcd, 0, |run| {
        asking(&server, run)
    })
    .await;
}

#[tokio::test]
async fn azure_takes_a_key_or_a_signature_and_repeats_neither() {
    let (store, mut etcd) = tokio::join!(Emulator::start(Cloud::Azure), Etcd::start("3.6"));
    let snapshot = || store.through(&store.url, Run::snapshot(&etcd.url), "");
    let keyed = |key| snapshot().with(env::AZURE_ACCOUNT_KEY, key);
    keyed("d3Jvbmc=").gets_refused("access is denied");
    keyed("DefaultEndpointsProtocol=https;AccountKey=the-secret-key")
        .gets_refused("not a connection string");
    keyed("").gets_refused("there are no Azure credentials");
    snapshot()
        .with(env::AZURE_CONTAINER, "missing")
        .gets_refused("no such bucket or container");

    let signed = |run: Run, text: &str| {
        run.without(env::AZURE_ACCOUNT_KEY)
            .with(env::AZURE_SIGNATURE, text)
    };
    signed(snapshot(), "the-secret-key").gets_refused("not a shared access signature");
    let forged = SIGNATURE.replace("sig=", "sig=the-secret-key");
    signed(snapshot(), &forged).gets_refused("access is denied");
    let nowhere =
        signed(snapshot(), &forged).with(env::AZURE_ENDPOINT, format!("http://{}", free_address()));
    nowhere.may_be_retried("no proper answer");
    // Azurite takes a batch of deletes with a container's signature, and not with an account's.
    let of_container = "sv=2019-12-12&sr=c&sp=rcwdl&se=2099-01-01T00%3A00%3A00Z&sig=cTQhd2edanqZKcpUkLC%2FbVsZI4EnEj9SLChpn8u9W9o%3D";
    let as_copied = format!("https://tester.blob.core.windows.net/backups?{of_container}\n");
    round_trip(&Shelf::Cloud(store), &mut etcd, 0, |run| {
        signed(run, &as_copied)
    })
    .await;
}

#[tokio::test]
async fn azure_takes_a_federated_token() {
    let (files, address) = (TempDir::new().unwrap(), free_address());
    let script = format!(
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1'
        $new -subj /CN=ca -keyout ca.key -out ca.crt
        $new -subj /CN=store -keyout key.pem -out cert.pem -CA ca.crt -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{}
        printf from-kubernetes >token; printf unknown >other",
        address.ip()
    );
    shell(files.path(), &script);
    let file = |name: &str| files.path().join(name).display().to_string();
    // Azurite takes tokens only over TLS. It checks their claims, and not their signature.
    let flags = [
        "--oauth=basic".into(),
        format!("--cert={}", file("cert.pem")),
        format!("--key={}", file("key.pem")),
    ];
    let store = Emulator::start_at(Cloud::Azure, &format!("https://{address}"), &flags).await;
    let authority = gateway::serve(|request| {
        let form = String::from_utf8_lossy(&request.body);
        if !request.is("POST", " /tenant/oauth2/v2.0/token")
            || !form.contains("client_assertion=from-kubernetes")
        {
            return answer(400, "AADSTS70021: No matching federated identity record");
        }
        let claims = json!({"iss": "https://sts.windows.net/tenant/", "aud": "https://storage.azure.com", "iat": 1, "nbf": 1, "exp": 4_000_000_000_u64});
        let [header, claims] = [json!({"alg": "RS256"}), claims]
            .map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()));
        answer(
            200,
            &json!({"access_token": format!("{header}.{claims}.c2ln"), "expires_in": 3600})
                .to_string(),
        )
    });
    let injected = |run: Run| {
        run.without(env::AZURE_ACCOUNT_KEY)
            .with("SSL_CERT_FILE", file("ca.crt"))
            .with("AZURE_AUTHORITY_HOST", format!("{authority}/"))
            .with("AZURE_CLIENT_ID", "client")
            .with("AZURE_TENANT_ID", "tenant")
            .with("AZURE_FEDERATED_TOKEN_FILE", file("token"))
    };
    let mut etcd = Etcd::start("3.6").await;
    let snapshot = || injected(store.through(&store.url, Run::snapshot(&etcd.url), ""));
    snapshot()
        .with("AZURE_FEDERATED_TOKEN_FILE", file("other"))
        .gets_refused("gave no credentials (400 AADSTS70021");
    snapshot()
        .without("SSL_CERT_FILE")
        .gets_refused("is not trusted");
    round_trip(&Shelf::Cloud(store), &mut etcd, 0, injected).await;
}

#[tokio::test]
async fn throttling_locks_archives_and_a_server_that_is_no_store() {
    let mut etcd = Etcd::start("3.6").await;
    let cluster = Cluster::of(&mut etcd).await;
    for (cloud, busy, locked) in [
        (
            Cloud::Google,
            (429, "TooManyRequests"),
            (403, "RetentionPolicyNotMet"),
        ),
        (
            Cloud::Azure,
            (503, "ServerBusy"),
            (409, "BlobImmutableDueToPolicy"),
        ),
    ] {
        let store = Emulator::start(cloud).await;
        let backup = |url: &str, name| {
            let run = cluster.backup(
                store.through(url, Run::snapshot(&cluster.url), FOLDER),
                name,
            );
            run.with(env::KEEP_COUNT, "1")
        };
        let count = AtomicUsize::new(0);
        let throttling = gateway::before(&store.url, move |_| {
            let is_refused = count.fetch_add(1, Ordering::Relaxed).is_multiple_of(3);
            is_refused.then(|| s3_error(busy.0, busy.1))
        });
        assert_eq!(
            backup(&throttling, "a").stores().folder.unwrap().trouble,
            None
        );
        backup(&gateway::serve(move |_| s3_error(busy.0, busy.1)), "b").may_be_retried("busy");

        let locking = gateway::before(&store.url, move |request| {
            let deletes = request.is("DELETE", "") || request.is("POST", "comp=batch");
            deletes.then(|| s3_error(locked.0, locked.1))
        });
        let stored = backup(&locking, "b").stores();
        assert!(
            stored
                .folder
                .unwrap()
                .trouble
                .unwrap()
                .contains("the store has locked it")
        );

        let seed = Seed::new("3.6");
        let restore = |url: &str| store.through(url, Run::restore(&seed), FOLDER);
        let web = gateway::serve(|_| answer(200, "<html><Blobs></Blobs></html>"));
        assert_ne!(
            restore(&web)
                .with(env::IF_NO_BACKUP, "StartEmpty")
                .spawn()
                .ends()
                .0,
            Some(0)
        );
        // Google's archive class is read like any other.
        if cloud == Cloud::Azure {
            let archiving = gateway::before(&store.url, |request| {
                request
                    .is("GET", "/b.db")
                    .then(|| s3_error(409, "BlobArchived"))
            });
            restore(&archiving).gets_refused("it is archived");
        }
    }
}
