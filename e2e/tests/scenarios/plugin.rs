//! `kubectl etcd`, run through kubectl as a user would.

use std::path::PathBuf;

use e2e::pki::{self, Authority};
use e2e::{Bucket, Cluster, Namespace, lab, until};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

/// A folder with the plugin in it, which is also where it writes.
pub struct Plugin<'a> {
    namespace: &'a Namespace,
    folder: PathBuf,
}

impl<'a> Plugin<'a> {
    pub fn install(namespace: &'a Namespace) -> Self {
        let folder = lab::folder().join("plugin").join(&namespace.name);
        std::fs::create_dir_all(&folder).unwrap();
        for name in ["kubectl-etcd", "kubectl_complete-etcd"] {
            std::os::unix::fs::symlink(lab::variable("MANAGER_BINARY"), folder.join(name)).unwrap();
        }
        Self { namespace, folder }
    }

    async fn shell(&self, script: &str, input: &str) -> Result<String, String> {
        let (folder, etcd) = (self.folder.display(), lab::variable("ETCD_BINARIES"));
        let script = format!("cd '{folder}'; PATH=$PWD:'{etcd}/3.6':$PATH; {script}");
        lab::try_run("bash", &["-euo", "pipefail", "-c", &script], input).await
    }

    async fn try_run(&self, line: &str) -> Result<String, String> {
        self.shell(
            &format!("kubectl etcd -n {} {line}", self.namespace.name),
            "",
        )
        .await
    }

    pub async fn run(&self, line: &str) -> String {
        self.try_run(line)
            .await
            .unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    pub async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("-o json {line}")).await).unwrap()
    }

    pub async fn refuses(&self, line: &str, words: &str) {
        let error = self.try_run(line).await.unwrap_err();
        assert!(error.contains(words), "{line}: {error}");
    }

    /// The forecast for the cluster's manifest with one field set, and the exit code.
    pub async fn plan(&self, cluster: &Cluster<'_>, field: &str, value: Value) -> (Value, String) {
        let mut manifest = cluster.manifest.clone();
        manifest["spec"][field] = value;
        let script = format!(
            "kubectl etcd plan -n {} -f - -o json >plan.json && echo 0 || echo $?",
            self.namespace.name
        );
        let code = self.shell(&script, &manifest.to_string()).await.unwrap();
        let all: Value =
            serde_json::from_slice(&std::fs::read(self.folder.join("plan.json")).unwrap()).unwrap();
        (all[0].clone(), code.trim().into())
    }

    async fn value(&self, cluster: &str, key: &str) -> String {
        self.run(&format!("ctl {cluster} -- get --print-value-only {key}"))
            .await
            .trim()
            .into()
    }
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|it| it[field].as_str().unwrap_or_default())
        .collect()
}

#[tokio::test]
async fn the_plugin_finds_its_way_in_foresees_an_edit_and_reports_no_secret() {
    let namespace = Namespace::create().await;
    let plugin = Plugin::install(&namespace);
    let auth = namespace.auth("the-root-password").await;
    // etcd logs each variable with its prefix.
    let env = json!([{"name": "ETCD_VENDOR_PASSWORD", "value": "planted-1"}, {"name": "LICENCE", "value": "planted-2"}]);
    let template = json!({"spec": {"containers": [{"name": "etcd", "env": env}]}});
    let spec = json!({"tls": pki::managed(), "auth": auth, "podTemplate": template});
    let cluster = namespace.apply_cluster("etcd", spec).await;
    let (leader, pods) = (cluster.ready().await.leader, cluster.pod_uids().await);

    let status = plugin.json("status").await;
    assert_eq!(status["quorum"], true);
    assert_eq!(column(&status["members"], "state"), ["Ready"; 3]);
    assert_eq!(column(&status["members"], "id"), cluster.member_ids().await);
    plugin.run("ctl etcd -- put greeting hello").await;
    assert_eq!(plugin.value("etcd", "greeting").await, "hello");
    plugin
        .run(&format!(
            "snapshot -p {leader} saved.db && etcdutl snapshot status saved.db"
        ))
        .await;

    let generation = cluster.status().await.observed_generation;
    let (roll, code) = plugin
        .plan(&cluster, "options", json!({"snapshotCount": 5000}))
        .await;
    assert_eq!(
        column(&roll["steps"], "action"),
        ["Restart", "Restart", "MoveLeader", "Restart"]
    );
    assert_eq!(
        (column(&roll["steps"], "member")[3], code.as_str()),
        (leader.as_str(), "0")
    );
    let (to_memory, code) = plugin
        .plan(&cluster, "storage", json!({"medium": "Memory"}))
        .await;
    assert_eq!(
        (&to_memory["outcome"], code.as_str()),
        (&json!("Refused"), "1")
    );
    plugin
        .refuses(&format!("replace {leader}"), "add --yes")
        .await;
    plugin
        .refuses("add-member http://elsewhere:2380", "--replicas=4")
        .await;
    assert_eq!(cluster.ready().await.observed_generation, generation);
    assert_eq!(cluster.pod_uids().await, pods);

    let heir = cluster.followers().await.remove(0);
    plugin.run(&format!("move-leader --to {heir}")).await;
    assert_eq!(cluster.status().await.leader, heir);

    let report = plugin
        .run("report -f report.tgz >/dev/null && tar xzOf report.tgz")
        .await;
    for part in [
        "ETCD_VENDOR_PASSWORD",
        "ready to serve client requests",
        "etcd_server_has_leader 1",
        "--leader-elect",
    ] {
        assert!(report.contains(part), "{part}");
    }
    let mut secrets = Vec::from(["planted-", "last-applied-configuration"].map(String::from));
    let entries = namespace
        .list::<Secret>("")
        .await
        .into_iter()
        .flat_map(|it| it.data.unwrap());
    for (_, bytes) in entries
        .filter(|(key, _)| key.ends_with(".key") || key.ends_with(".crt") || key == "password")
    {
        let lines = str::from_utf8(&bytes.0).unwrap().lines();
        secrets.extend(lines.filter(|it| it.len() > 12).map(String::from));
        secrets.push(json!(ByteString(bytes.0)).as_str().unwrap().into());
    }
    assert!(secrets.contains(&"the-root-password".into()));
    assert_eq!(secrets.iter().find(|it| report.contains(*it)), None);

    let line = format!("kubectl __complete etcd status -n {} ''", namespace.name);
    assert_eq!(plugin.shell(&line, "").await.unwrap(), "etcd\n:4\n");
}

#[tokio::test]
#[ignore = "long"]
async fn the_plugins_forecast_comes_true_and_its_requests_pass_the_gate() {
    let namespace = Namespace::create().await;
    let plugin = Plugin::install(&namespace);
    let (cluster, ledger) = namespace
        .running(json!({"tls": {"peer": {"managed": {}}}}))
        .await;

    let options = json!({"snapshotCount": 5000});
    let (forecast, _) = plugin.plan(&cluster, "options", options.clone()).await;
    let mut foreseen = column(&forecast["steps"], "member");
    foreseen.remove(2);
    cluster.edit(json!({"options": options})).await;
    cluster.ready().await;
    let notes = namespace.notes("MemberRestarted").await;
    assert_eq!(
        Vec::from_iter(notes.iter().map(|it| it.split(' ').nth(1).unwrap())),
        foreseen
    );

    let pods = cluster.pod_uids().await;
    plugin.run("restart").await;
    assert!(cluster.pod_uids().await.iter().all(|it| !pods.contains(it)));
    assert_eq!(plugin.json("defrag").await["status"]["defragmented"], 3);

    let (leader, follower) = (
        cluster.status().await.leader,
        cluster.followers().await.remove(0),
    );
    assert!(
        plugin
            .run(&format!("forfeit-leadership -p {follower}"))
            .await
            .contains("not the leader")
    );
    plugin.run(&format!("forfeit-leadership -p {leader}")).await;
    assert_ne!(cluster.status().await.leader, leader);

    let id = cluster.member_ids().await.remove(0);
    plugin.run(&format!("remove-member {id} --yes")).await;
    assert!(!column(&plugin.json("members").await, "id").contains(&id.as_str()));

    let authorities = async || {
        cluster
            .status()
            .await
            .tls
            .unwrap()
            .peer
            .unwrap()
            .authorities
    };
    let old = authorities().await;
    plugin
        .refuses("rotate-ca --client --yes", "has no TLS")
        .await;
    plugin.run("rotate-ca --yes").await;
    assert!(!authorities().await.contains(&old[0]));

    cluster.edit(json!({"suspend": true})).await;
    plugin.refuses("restart", "spec.suspend").await;
    cluster.edit(json!({"suspend": false})).await;
    cluster.audit(&ledger).await;
}

/// The user's certificates have no name for a tunnel, and give no rights.
#[tokio::test]
#[ignore = "long"]
async fn the_plugin_backs_up_and_restores_with_the_users_certificates_and_a_password() {
    let namespace = Namespace::create().await;
    let (plugin, bucket) = (
        Plugin::install(&namespace),
        Bucket::create(&namespace).await,
    );
    Authority::create("own").await.supply(&namespace).await;
    let spec = json!({
        "replicas": 1, "version": lab::version("3.5"), "tls": pki::supplied(), "auth": namespace.auth("the-password").await,
        "backup": {"destination": bucket.at(""), "encryption": namespace.encryption().await},
    });
    let cluster = namespace.apply_cluster("etcd", spec).await;
    cluster.ready().await;
    plugin.run("ctl -- put key first").await;
    plugin.run("backup --name first").await;
    assert!(plugin.run("backups").await.contains("first.db.age"));
    plugin.run("ctl -- put key second").await;

    plugin.run("restore --snapshot first --into copy").await;
    assert_eq!(plugin.value("copy", "key").await, "first");
    plugin
        .refuses("restore etcd --into copy", "has volumes")
        .await;
    plugin.refuses("status", "copy, etcd").await;
    plugin
        .refuses("restore etcd --snapshot first", "add --yes")
        .await;
    assert_eq!(plugin.value("etcd", "key").await, "second");
    plugin.run("restore etcd --snapshot first --yes").await;
    assert_eq!(plugin.value("etcd", "key").await, "first");

    plugin.run("ctl etcd -- put key third").await;
    plugin.run("compact etcd --yes").await;
    plugin
        .refuses("ctl etcd -- get key --rev 2", "compacted")
        .await;
    assert_eq!(plugin.json("alarm list etcd").await, json!([]));
    namespace
        .put_secret("wrong", &[("password", "wrong")])
        .await;
    plugin
        .refuses("members etcd -s wrong", "refuses the password of root")
        .await;
}

#[tokio::test]
#[ignore = "long"]
async fn the_plugin_shows_a_lost_quorum_and_recovers_from_it() {
    let namespace = Namespace::create().await;
    let plugin = Plugin::install(&namespace);
    let (cluster, ledger) = namespace.running(json!({})).await;
    plugin.refuses("recover --yes", "has quorum").await;
    let followers = cluster.followers().await;
    tokio::join!(cluster.wipe(&followers[0]), cluster.wipe(&followers[1]));
    cluster.phase("QuorumLost").await;
    until("one member to be left", async || {
        let status = plugin.json("status").await;
        let mut states = column(&status["members"], "state");
        states.sort();
        status["quorum"] == false && states == ["Down", "Down", "NoQuorum"]
    })
    .await;
    plugin
        .run("snapshot last.db && etcdutl snapshot status last.db")
        .await;
    plugin.refuses("restart", "kubectl etcd recover").await;
    plugin.run("recover --yes").await;
    ledger.advance().await;
    cluster.audit(&ledger).await;
}
