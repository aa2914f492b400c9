//! Every manifest in the manual is one that the API server takes.

use std::fs;
use std::path::{Path, PathBuf};

use e2e::{API_VERSION, Namespace, lab};
use serde_json::{Value, json};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(Path::new(&lab::variable("ROOT")).join(folder)).unwrap();
    let mut paths = Vec::from_iter(all.map(|it| it.unwrap().path()));
    paths.retain(|it| it.extension().is_some_and(|it| it == extension));
    assert!(!paths.is_empty(), "{folder}");
    paths
}

fn yaml_blocks(page: &str) -> impl Iterator<Item = &str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(|it| it.strip_prefix("yaml\n").or(it.strip_prefix("yml\n")))
}

/// A fragment that has no kind is part of an EtcdCluster.
fn complete(mut object: Value) -> Value {
    if object["kind"].is_null() {
        object["apiVersion"] = API_VERSION.into();
        object["kind"] = "EtcdCluster".into();
        object["metadata"]["name"] = "fragment".into();
        let spec = &mut object["spec"];
        if spec["version"].is_null() {
            spec["version"] = lab::version("3.6").into();
        }
        if spec["tls"].is_null() && !spec["auth"].is_null() {
            spec["tls"] = e2e::pki::managed();
        }
    }
    object["metadata"]["namespace"].take();
    object
}

async fn dry_run(namespace: &Namespace, manifest: &str) -> Result<String, String> {
    let args = [
        "apply",
        "--dry-run=server",
        "--validate=strict",
        "--warnings-as-errors",
        "--filename=-",
    ];
    namespace.try_kubectl(&args, manifest).await
}

async fn check(namespace: &Namespace, block: &str) -> Result<String, String> {
    if block.trim_start().starts_with("# values.yaml") {
        let chart = format!("{}/charts/etcd-operator", lab::variable("ROOT"));
        return lab::try_run("helm", &["template", &chart, "--values=-"], block).await;
    }
    let objects = serde_saphyr::from_multiple::<Value>(block).map_err(|it| it.to_string())?;
    let items = Vec::from_iter(objects.into_iter().map(complete));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    dry_run(namespace, &list.to_string()).await
}

#[tokio::test]
async fn every_manifest_in_the_manual_is_admitted() {
    let namespace = Namespace::create().await;
    // The check itself must catch a misspelt field and a broken rule.
    for wrong in ["spec: {replica: 3}", "spec: {version: '3.6'}"] {
        assert!(check(&namespace, wrong).await.is_err(), "{wrong}");
    }
    let mut results = Vec::new();
    for example in files("docs/examples", "yaml") {
        let result = dry_run(&namespace, &fs::read_to_string(&example).unwrap()).await;
        results.push((example, result));
    }
    for page in [files(".", "md"), files("docs", "md")].concat() {
        for block in yaml_blocks(&fs::read_to_string(&page).unwrap()) {
            results.push((page.clone(), check(&namespace, block).await));
        }
    }
    println!("{} manifests", results.len());
    results.retain(|(_, result)| result.is_err());
    assert!(results.is_empty(), "{results:#?}");
}
