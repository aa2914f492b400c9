//! hack/release, and a registry on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use serde_json::Value;

use crate::{find, read, run};

#[test]
#[ignore = "long"]
fn the_packages_fit_together() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, version) = (folder.path().to_str().unwrap(), env!("CARGO_PKG_VERSION"));
    let (binary, repository) = (env!("CARGO_BIN_EXE_manager"), "registry.test:5000/a/b");
    let flags = [
        "--binary", binary, "--image", repository, "--output", folder,
    ];
    run("bash", &[&["hack/release"], &flags[..]].concat()).unwrap();
    let shell = |line: &str| run("bash", &["-ec", &format!("cd {folder}; {line}")]).unwrap();
    assert_eq!(shell("sha256sum --check SHA256SUMS").lines().count(), 8);

    let image = format!("{repository}:{version}");
    assert!(shell("tar -xOf *-image-*.tar manifest.json").contains(&image));
    let objects = |yaml: String| serde_saphyr::from_multiple::<Value>(&yaml).unwrap();
    let plain = objects(read(format!("{folder}/install.yaml")));
    assert_eq!(plain[0]["kind"], "Namespace");
    let crds = objects(read(format!("{folder}/crds.yaml")));
    assert_eq!(crds.len(), api::crds().len());
    assert!(crds.iter().all(|it| plain.contains(it)));
    for objects in [plain, objects(shell("helm template *.tgz"))] {
        let pod = &find(&objects, "Deployment")["spec"]["template"]["spec"];
        assert_eq!(pod["containers"][0]["image"], image);
    }
    let answer = shell("tar -xf kubectl-etcd-*.tar.gz; PATH=$PWD:$PATH kubectl etcd --version");
    assert!(answer.contains(version), "{answer}");
    assert!(shell("PATH=$PWD:$PATH kubectl __complete etcd sta").contains("status"));

    let krew = &objects(read(format!("{folder}/krew.yaml")))[0]["spec"]["platforms"][0];
    let archive = krew["uri"]
        .as_str()
        .unwrap()
        .strip_prefix("file://")
        .unwrap();
    assert!(shell(&format!("sha256sum {archive}")).starts_with(krew["sha256"].as_str().unwrap()));
    let crates = shell("jq -r '.components[].name' *.cdx.json");
    let has = |name| crates.lines().any(|it| it == name);
    assert!(has("rustls") && has("kube") && !has("sim"), "{crates}");

    run("bash", &["hack/tools", "olm"]).unwrap();
    let verdict =
        shell("mkdir bundle; tar -xf *-bundle-* -C bundle; operator-verify manifests bundle 2>&1");
    assert!(!verdict.to_lowercase().contains("error"), "{verdict}");
}

struct Registry(Child);

impl Drop for Registry {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "long"]
fn one_image_for_both_architectures_and_the_chart_are_pushed() {
    let refusal = run("bash", &["hack/release", "--image=team/etcd", "--push"]).unwrap_err();
    assert!(refusal.contains("the registry's host"), "{refusal}");

    run("bash", &["hack/tools", "crane"]).unwrap();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let serve = ["registry", "serve", &format!("--address={address}")];
    let mut registry = Registry(Command::new("crane").args(serve).spawn().unwrap());
    while TcpStream::connect(address).is_err() {
        assert_eq!(registry.0.try_wait().unwrap(), None);
    }
    let folder = tempfile::tempdir().unwrap();
    let (folder, version) = (folder.path().to_str().unwrap(), env!("CARGO_PKG_VERSION"));
    let repository = format!("{address}/team/etcd-operator");
    run(
        "bash",
        &[
            "hack/release",
            "--image",
            &repository,
            "--push",
            "--output",
            folder,
        ],
    )
    .unwrap();

    let shell = |line: &str| run("bash", &["-ec", &format!("cd {folder}; {line}")]).unwrap();
    for (architecture, machine) in [("amd64", "X86-64"), ("arm64", "AArch64")] {
        let export = format!(
            "crane export --platform linux/{architecture} {repository}:{version} - | tar -x"
        );
        assert!(shell(&format!("{export}; readelf --file-header manager")).contains(machine));
    }
    let chart = format!("oci://{address}/team/charts/etcd-operator --version {version}");
    let manifests = shell(&format!("helm template --plain-http {chart}"));
    assert!(manifests.contains(&format!("image: \"{repository}:{version}\"")));
}
