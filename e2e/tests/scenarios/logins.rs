//! Clients that log in with a password, and stay connected.

use api::EtcdUser;
use e2e::judge::{Judge, PREFIX};
use e2e::{API_VERSION, Access, Cluster, Ledger, Namespace, lab, until};
use serde_json::{Value, json};

fn with_password_only(minor: &str) -> Value {
    json!({"version": lab::version(minor), "auth": {"enabled": true, "allowPlaintext": true}})
}

fn user(name: &str, mut spec: Value) -> Value {
    spec["clusterRef"] = json!({"name": "etcd"});
    spec["permissions"] = json!([{"prefix": PREFIX, "access": "ReadWrite"}]);
    json!({"apiVersion": API_VERSION, "kind": "EtcdUser", "metadata": {"name": name}, "spec": spec})
}

async fn ready_users(namespace: &Namespace) -> usize {
    let users = namespace.list::<EtcdUser>("").await.into_iter();
    let conditions = users.filter_map(|it| it.status?.conditions.pop());
    conditions.filter(|it| it.status == "True").count()
}

async fn log_in(cluster: &Cluster<'_>) -> Judge {
    let namespace = cluster.namespace;
    namespace.apply(&user("app", json!({}))).await;
    until("the user", async || ready_users(namespace).await == 1).await;
    Judge::start(cluster, "app-credentials").await
}

/// By what etcd itself gives out.
async fn signing_members(cluster: &Cluster<'_>) -> usize {
    let (user, password) = cluster.access().await.login.unwrap();
    let mut count = 0;
    for member in cluster.member_names().await {
        let client = e2e::etcd(&cluster.address(&member).await).await;
        let mut auth = client.auth_client();
        let reply = auth.authenticate(user.clone(), password.clone()).await;
        count += usize::from(reply.unwrap().token().split('.').count() == 3);
    }
    count
}

/// A simple token names a place in the log. This puts it far past where a recovered log gets to.
async fn lengthen_log(cluster: &Cluster<'_>) {
    let client = cluster.dial(&cluster.status().await.leader).await;
    let write = async |_| {
        for _ in 0..200 {
            client.clone().put("filler", "", None).await.unwrap();
        }
    };
    futures::future::join_all((0..25).map(write)).await;
}

async fn recover(cluster: &Cluster<'_>) {
    let status = cluster.recover("back", json!({"fromSurvivor": {}})).await;
    assert_eq!(status.phase, "Complete", "{status:?}");
    cluster.ready().await;
}

async fn lose_quorum(cluster: &Cluster<'_>) {
    let followers = cluster.followers().await;
    tokio::join!(cluster.wipe(&followers[0]), cluster.wipe(&followers[1]));
    cluster.phase("QuorumLost").await;
}

async fn clients_carry_on(minor: &str) {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(with_password_only(minor)).await;
    let password = namespace.secret("etcd-root").await["password"].clone();
    assert_eq!(signing_members(&cluster).await, 3);
    let judge = log_in(&cluster).await;
    assert_eq!(namespace.notes("ClusterUnreachable").await, [""; 0]);

    let pods = cluster.pod_uids().await;
    let lose = ["delete", "secret", "etcd-token-key", "etcd-root"];
    namespace.kubectl(&lose).await;
    until("a roll to the new key", async || {
        let now = cluster.pod_uids().await;
        now.len() == 3 && now.iter().all(|it| !pods.contains(it))
    })
    .await;
    cluster.ready().await;
    assert_eq!(namespace.secret("etcd-root").await["password"], password);
    cluster.replace(&cluster.status().await.leader).await;
    judge.until_all_write().await;
    assert_eq!(judge.verdict().await.problems, [""; 0]);
    cluster.audit(&ledger).await;

    let before = ledger.so_far();
    lengthen_log(&cluster).await;
    let judge = Judge::start(&cluster, "app-credentials").await;
    lose_quorum(&cluster).await;
    recover(&cluster).await;
    judge.until_all_write().await;
    drop(judge);
    cluster.audit(&before).await;
}

#[tokio::test]
async fn clients_carry_on_through_a_new_key_a_replacement_and_a_recovery() {
    clients_carry_on("3.6").await;
}

#[tokio::test]
#[ignore = "long"]
async fn clients_carry_on_with_the_other_minors() {
    tokio::join!(clients_carry_on("3.5"), clients_carry_on("3.7"));
}

#[tokio::test]
#[ignore = "long"]
async fn simple_tokens_stay_until_a_recovery_and_their_clients_carry_on() {
    let namespace = Namespace::create().await;
    let (cluster, ledger) = namespace.running(json!({"auth": {"enabled": false}})).await;
    let pods = cluster.pod_uids().await;
    cluster.edit(with_password_only("3.6")).await;
    cluster.audit(&ledger).await;
    assert_eq!(cluster.pod_uids().await, pods);
    cluster.replace(&cluster.followers().await[0]).await;
    assert_eq!(signing_members(&cluster).await, 0);

    let before = ledger.so_far();
    lengthen_log(&cluster).await;
    let judge = log_in(&cluster).await;
    lose_quorum(&cluster).await;
    recover(&cluster).await;
    judge.until_all_write().await;
    drop(judge);
    assert_eq!(signing_members(&cluster).await, 3);
    cluster.audit(&before).await;
}

/// The first successor has the new key while every member that can log someone in has the old one.
#[tokio::test]
#[ignore = "long"]
async fn a_memory_cluster_gets_a_new_key_by_replacement() {
    let namespace = Namespace::create().await;
    let mut spec = with_password_only("3.6");
    (spec["replicas"], spec["storage"]) = (json!(1), json!({"medium": "Memory"}));
    let (cluster, ledger) = namespace.running(spec).await;
    let old = cluster.member_names().await.remove(0);
    namespace
        .kubectl(&["delete", "secret", "etcd-token-key"])
        .await;
    cluster.replaced(&old).await;
    cluster.audit(&ledger).await;
}

#[tokio::test]
#[ignore = "long"]
async fn the_work_for_each_user_does_not_grow_with_their_number() {
    const USERS: usize = 500;
    let namespace = Namespace::create().await;
    let mut spec = with_password_only("3.6");
    spec["replicas"] = json!(1);
    spec["options"] = json!({"extraFlags": {"bcrypt-cost": 4}});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.ready().await;
    let objects = (0..USERS).flat_map(|number| {
        let secret = format!("password-{number}");
        [
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret}, "stringData": {"password": secret}}),
            user(&format!("u{number}"), json!({"passwordSecretRef": {"name": secret}})),
        ]
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)});
    namespace.apply(&list).await;
    for goal in (50..=USERS).step_by(50) {
        until("more users", async || ready_users(&namespace).await >= goal).await;
    }
    // Each of those changes has ended the operator's own token too.
    assert_eq!(namespace.notes("ClusterUnreachable").await, [""; 0]);
    let mut client = cluster.dial(&cluster.status().await.leader).await;
    let entries = client.status().await.unwrap().raft_index();
    println!("{USERS} users took {entries} entries of the log");
    // Reading every user after each batch of changes would take over 150 entries for each.
    assert!(entries < 80 * USERS as u64, "{entries}");

    namespace
        .put_secret("password-7", &[("password", "new")])
        .await;
    let access = Access {
        login: Some(("u7".into(), "new".into())),
        ..cluster.access().await
    };
    until("the new password", async || {
        access.put(PREFIX).await.is_ok()
    })
    .await;
    cluster.audit(&Ledger::start(&cluster).await).await;
}
