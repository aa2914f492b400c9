//! Backups without keys: a stand-in for STS gives them out for a real ServiceAccount token.

use e2e::{Bucket, Namespace, lab};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const KEYS: &str = "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
    <AccessKeyId>lab-access</AccessKeyId><SecretAccessKey>lab-secret</SecretAccessKey><SessionToken></SessionToken>\
    <Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>";

async fn form(stream: &mut TcpStream) -> Option<String> {
    let mut request = Vec::new();
    while stream.read_buf(&mut request).await.ok()? > 0 {
        if let Some((head, body)) = String::from_utf8_lossy(&request).split_once("\r\n\r\n")
            && head.contains(&format!("content-length: {}\r", body.len()))
        {
            return Some(body.into());
        }
    }
    None
}

/// Answers only tokens that the API server says are of `account`.
async fn serve(listener: TcpListener, account: String) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let request = form(&mut stream).await.unwrap_or_default();
        let token = request
            .split('&')
            .find_map(|it| it.strip_prefix("WebIdentityToken="));
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token, "audiences": ["sts"]}});
        let args = [
            "create",
            "--filename=-",
            "--output=jsonpath={.status.user.username}",
        ];
        let (code, body) = match lab::try_run("kubectl", &args, &review.to_string()).await {
            Ok(user) if user == account => (200, KEYS),
            _ => (403, ""),
        };
        let reply = format!(
            "HTTP/1.1 {code} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        _ = stream.write_all(reply.as_bytes()).await;
    }
}

#[tokio::test]
#[ignore = "long"]
async fn snapshots_drills_and_the_change_log_use_a_service_account() {
    let namespace = Namespace::create().await;
    let mut destination = Bucket::create(&namespace).await.at("");
    destination["s3"]["credentialsSecretRef"] = json!(null);
    destination["s3"]["serviceAccountName"] = json!("backup");
    namespace
        .kubectl(&["create", "serviceaccount", "backup"])
        .await;
    let listener = TcpListener::bind("10.77.0.1:0").await.unwrap();
    let sts = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(serve(
        listener,
        format!("system:serviceaccount:{}:backup", namespace.name),
    ));

    let backup = json!({"destination": destination, "verify": {}, "continuous": {}});
    let (cluster, _ledger) = namespace
        .running(json!({"replicas": 1, "backup": backup}))
        .await;
    cluster.says("BackupHealthy", "credentialsSecretRef").await;
    // What a platform's webhook would add.
    let injected = json!({
        "volumes": [{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"audience": "sts", "path": "token"}}]}}],
        "containers": [{"name": "snapshot-agent", "volumeMounts": [{"name": "token", "mountPath": "/identity"}], "env": [
            {"name": "AWS_WEB_IDENTITY_TOKEN_FILE", "value": "/identity/token"},
            {"name": "AWS_ROLE_ARN", "value": "arn:aws:iam::123456789012:role/backup"},
            {"name": "AWS_ENDPOINT_URL_STS", "value": sts},
        ]}],
    });
    cluster
        .edit(json!({"backup": {"podTemplate": {"spec": injected}}}))
        .await;
    cluster.reason("BackupHealthy", "Verified").await;
}
