use std::process::Stdio;

use api::EtcdUser;
use e2e::{API_VERSION, Access, Namespace, eventually, lab, pki, until};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::{Value, json};

pub fn manifest(name: &str, mut spec: Value) -> Value {
    spec["clusterRef"] = json!({"name": "etcd"});
    json!({"apiVersion": API_VERSION, "kind": "EtcdUser", "metadata": {"name": name}, "spec": spec})
}

/// Applies the user, waits for its Ready condition to have this reason, and returns the message.
pub async fn apply(namespace: &Namespace, name: &str, spec: Value, reason: &str) -> String {
    namespace.apply(&manifest(name, spec)).await;
    eventually(&format!("{name} to say {reason}"), async || {
        let user = namespace.get::<EtcdUser>(name).await?;
        let ready = user.status?.conditions.pop()?;
        (ready.reason == reason && ready.observed_generation == user.metadata.generation)
            .then_some(ready.message)
    })
    .await
}

pub fn writing(prefix: &str) -> Value {
    json!([{"prefix": prefix, "access": "ReadWrite"}])
}

async fn is_denied(access: &Access, key: &str) -> bool {
    access
        .put(key)
        .await
        .is_err_and(|it| it.contains("permission denied") || it.contains("authentication failed"))
}

#[tokio::test]
async fn users_get_their_own_keys_and_no_more() {
    let namespace = Namespace::create().await;
    let app = json!({"permissions": writing("/app/"), "secretTemplate": {"labels": {"team": "a"}}});
    apply(&namespace, "app", app.clone(), "ClusterNotFound").await;
    let (cluster, ledger) = namespace
        .running(json!({"replicas": 1, "tls": pki::managed()}))
        .await;
    assert!(
        apply(&namespace, "app", app.clone(), "AuthNotEnabled")
            .await
            .contains("spec.auth")
    );
    let former = cluster.access().await;
    cluster
        .edit(json!({"auth": namespace.auth("first").await}))
        .await;
    apply(&namespace, "app", app, "Reconciled").await;
    let access = Access::of(&namespace.secret("app-credentials").await);
    access.put("/app/a").await.unwrap();
    assert!(
        is_denied(&access, "/other/a").await
            && is_denied(&access, "/app").await
            && is_denied(&former, "/app/a").await
    );
    assert_eq!(
        namespace
            .get::<Secret>("app-credentials")
            .await
            .unwrap()
            .labels()["team"],
        "a"
    );

    namespace
        .put_secret("mine", &[("password", "chosen\n")])
        .await;
    let permissions = json!([{"key": "/one", "access": "Write"}, {"key": "/app/", "access": "Write"}, {"prefix": "/app/", "access": "Read"}, {"prefix": "", "access": "Read"}]);
    let edited = json!({"permissions": permissions, "passwordSecretRef": {"name": "mine"}, "secretTemplate": {"name": "moved"}});
    apply(&namespace, "app", edited, "Reconciled").await;
    let moved = Access::of(&namespace.secret("moved").await);
    assert_eq!(moved.login, Some(("app".into(), "chosen".into())));
    moved.put("/one").await.unwrap();
    moved
        .connect(&moved.host)
        .await
        .unwrap()
        .get("/app/a", None)
        .await
        .unwrap();
    assert!(is_denied(&moved, "/app/a").await && is_denied(&access, "/one").await);
    assert!(namespace.get::<Secret>("app-credentials").await.is_none());

    let mut root = cluster.dial(&cluster.status().await.leader).await;
    root.user_add("legacy", "kept", None).await.unwrap();
    for (name, spec, reason) in [
        (
            "legacy",
            json!({"credential": "Certificate"}),
            "UsernameTaken",
        ),
        ("twin", json!({"username": "app"}), "UsernameTaken"),
        (
            "thief",
            json!({"passwordSecretRef": {"name": "root"}}),
            "PasswordTaken",
        ),
        (
            "copycat",
            json!({"passwordSecretRef": {"name": "moved"}}),
            "PasswordTaken",
        ),
        (
            "squatter",
            json!({"secretTemplate": {"name": "mine"}}),
            "SecretTaken",
        ),
        (
            "waiter",
            json!({"passwordSecretRef": {"name": "No Such/Name"}}),
            "SecretNotFound",
        ),
    ] {
        apply(&namespace, name, spec, reason).await;
        assert!(
            namespace
                .get::<Secret>(&format!("{name}-credentials"))
                .await
                .is_none()
        );
    }
    for (name, spec, advice) in [
        ("root", json!({}), "set another spec.username"),
        ("a", json!({"username": "a:b"}), "at most 64 letters"),
        (
            "a",
            json!({"permissions": [{"access": "Read"}]}),
            "exactly one of prefix and key",
        ),
    ] {
        let refusal = namespace
            .try_kubectl(
                &["apply", "--filename=-"],
                &manifest(name, spec).to_string(),
            )
            .await;
        assert!(refusal.unwrap_err().contains(advice));
    }
    cluster.audit(&ledger).await;

    namespace.kubectl(&["delete", "etcduser", "--all"]).await;
    until("the users to go", async || {
        root.role_list().await.unwrap().roles() == ["root"]
    })
    .await;
    assert!(is_denied(&moved, "/one").await);
    assert_eq!(root.user_list().await.unwrap().users(), ["legacy", "root"]);
    root.auth_client()
        .authenticate("legacy".into(), "kept".into())
        .await
        .unwrap();
    until("its Secret to go", async || {
        namespace.get::<Secret>("moved").await.is_none()
    })
    .await;
}

#[tokio::test]
#[ignore = "long"]
async fn a_kube_apiserver_keeps_serving_through_a_renewal_and_a_replacement() {
    let namespace = Namespace::create().await;
    let managed = json!({"managed": {"duration": "2m"}});
    let spec =
        json!({"tls": {"client": managed, "peer": managed}, "auth": namespace.auth("first").await});
    let (cluster, ledger) = namespace.running(spec).await;
    apply(
        &namespace,
        "apiserver",
        json!({"credential": "Certificate", "permissions": writing("/registry/")}),
        "Reconciled",
    )
    .await;

    let folder = lab::folder().join(&namespace.name);
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("tokens"), "admin,admin,admin,system:masters").unwrap();
    // As a kubelet keeps a mounted Secret current.
    let mount = async || {
        let entries = namespace.secret("apiserver-credentials").await;
        std::fs::write(
            folder.join("next"),
            format!("{}{}", entries["tls.crt"], entries["tls.key"]),
        )
        .unwrap();
        std::fs::rename(folder.join("next"), folder.join("client.pem")).unwrap();
        std::fs::write(folder.join("ca.crt"), &entries["ca.crt"]).unwrap();
        entries
    };
    let first = mount().await;
    let key = lab::folder().join("control/api.key");
    let _server = tokio::process::Command::new("kube-apiserver")
        .args([
            "--etcd-servers",
            &first["endpoints"],
            "--etcd-cafile=ca.crt",
            "--etcd-certfile=client.pem",
            "--etcd-keyfile=client.pem",
        ])
        .args([
            "--etcd-compaction-interval=0",
            "--cert-dir=.",
            "--token-auth-file=tokens",
            "--service-account-issuer=https://test",
        ])
        .args([
            "--bind-address=127.0.0.1",
            "--secure-port=16443",
            "--advertise-address=10.77.0.1",
            "--service-cluster-ip-range=10.80.0.0/24",
        ])
        .args([
            "--service-account-key-file",
            key.to_str().unwrap(),
            "--service-account-signing-key-file",
            key.to_str().unwrap(),
        ])
        .current_dir(&folder)
        .stdout(Stdio::null())
        .stderr(std::fs::File::create(folder.join("log")).unwrap())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let kubectl = async |args: &[&str]| {
        let server = [
            "--kubeconfig=/dev/null",
            "--server=https://127.0.0.1:16443",
            "--token=admin",
            "--insecure-skip-tls-verify",
        ];
        lab::try_run("kubectl", &[&server, args].concat(), "").await
    };
    until("the API server", async || {
        kubectl(&["get", "--raw=/readyz"]).await.is_ok()
            && kubectl(&["create", "namespace", "test"]).await.is_ok()
    })
    .await;

    let events = async {
        let expiry = cluster
            .status()
            .await
            .tls
            .unwrap()
            .client
            .unwrap()
            .not_after
            .unwrap()
            .0;
        until("the first certificates to expire", async || {
            k8s_openapi::jiff::Timestamp::now() > expiry
        })
        .await;
        assert_ne!(mount().await["tls.crt"], first["tls.crt"]);
        // Whichever member it is connected to goes, so it must connect anew.
        for member in cluster.member_names().await {
            cluster.replace(&member).await;
        }
    };
    let (mut written, mut failed) = (0, Vec::new());
    let load = async {
        loop {
            mount().await;
            match kubectl(&[
                "create",
                "configmap",
                "-n",
                "test",
                &format!("c{}", written + failed.len()),
            ])
            .await
            {
                Ok(_) => written += 1,
                Err(error) => failed.push(error),
            }
            e2e::pause(1).await;
        }
    };
    tokio::select! { () = events => {}, () = load => {} }
    // Only a call that is in flight when its member stops can fail.
    assert!(
        written > 20 && failed.len() <= 3,
        "{written} written; {failed:?}"
    );
    kubectl(&["create", "configmap", "-n", "test", "last"])
        .await
        .unwrap();
    assert!(
        kubectl(&["get", "configmaps", "-n", "test", "--output=name"])
            .await
            .unwrap()
            .lines()
            .count()
            > written
    );
    println!("{written} written, {} failed", failed.len());
    assert!(is_denied(&Access::of(&mount().await), "/elsewhere").await);
    cluster.audit(&ledger).await;
}
