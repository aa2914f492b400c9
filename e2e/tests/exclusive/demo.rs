//! A new user's first minutes, with the lab as the cluster that they already have.

use e2e::{Namespace, lab};

async fn cluster_wide_objects() -> String {
    let kinds = "crds,clusterroles,clusterrolebindings";
    lab::run("kubectl", &["get", kinds, "--output=name"]).await
}

async fn run_demo(image: &str) -> Result<String, String> {
    let before = cluster_wide_objects().await;
    let script = format!("{}/hack/demo", lab::variable("ROOT"));
    let outcome = lab::try_run(&script, &["--context=lab", "--image", image], "").await;
    assert_eq!(cluster_wide_objects().await, before);
    assert!(
        !lab::run("kubectl", &["get", "namespaces"])
            .await
            .contains("etcd-demo")
    );
    outcome
}

#[tokio::test]
#[ignore = "long"]
async fn the_demo_leaves_nothing_behind_with_an_operator_and_without() {
    lab::reset().await;
    let image = ["OPERATOR_IMAGE_REPOSITORY", "OPERATOR_IMAGE_TAG"]
        .map(lab::variable)
        .join(":");
    let said = run_demo(&image).await.unwrap();
    assert!(
        said.contains("the operator that is there") && said.contains("They match"),
        "{said}"
    );

    let crds = format!("{}/charts/etcd-operator/files", lab::variable("ROOT"));
    lab::run(
        "kubectl",
        &[
            "delete",
            "etcdclusters",
            "--all",
            "-A",
            "--cascade=foreground",
        ],
    )
    .await;
    lab::run(
        "helm",
        &["uninstall", "etcd-operator", "-n", "etcd-system", "--wait"],
    )
    .await;
    lab::run("kubectl", &["delete", "--filename", &crds]).await;
    let outcome = run_demo(&image).await;
    lab::reset().await;
    assert!(outcome.unwrap().contains("They match"));
}

#[tokio::test]
#[ignore = "long"]
async fn the_charts_notes_lead_to_a_first_key() {
    lab::reset().await;
    let namespace = Namespace::create().await;
    let notes = lab::run(
        "helm",
        &["get", "notes", "etcd-operator", "-n", "etcd-system"],
    )
    .await;
    let commands = notes
        .split("\n\n")
        .find(|it| it.starts_with("kubectl"))
        .unwrap();
    let commands = commands.replace("kubectl", &format!("kubectl -n {}", namespace.name));
    assert!(
        lab::run("bash", &["-ec", &commands])
            .await
            .trim()
            .ends_with("OK")
    );
}
