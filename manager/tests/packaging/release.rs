//! hack/release, with the binary of this build.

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
    assert_eq!(shell("sha256sum --check SHA256SUMS").lines().count(), 5);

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
}
