//! The release build for the other architecture, under qemu.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use backup::env;

use crate::etcd::{Etcd, Seed};
use crate::minio::Minio;
use crate::run::Run;
use crate::shelf::{AgeKey, Cluster, FOLDER, Shelf};

#[tokio::test]
#[ignore = "long"]
async fn it_stores_an_encrypted_snapshot_that_both_architectures_restore() {
    let (architecture, machine) = match std::env::consts::ARCH {
        "x86_64" => ("arm64", "aarch64"),
        _ => ("amd64", "x86_64"),
    };
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    for (script, argument) in [("tools", "qemu"), ("build", architecture)] {
        let status = Command::new(format!("{root}/hack/{script}"))
            .arg(argument)
            .status();
        assert!(status.unwrap().success(), "{script}");
    }
    let (folder, cache) = (
        tempfile::tempdir().unwrap(),
        std::env::var("CACHE").unwrap(),
    );
    let manager = folder.path().join("manager");
    let script = format!(
        "#!/bin/sh\nexec '{cache}/tools/bin/qemu-{machine}-static' '{root}/target/dist/{architecture}/manager' \"$@\"\n"
    );
    std::fs::write(&manager, script).unwrap();
    std::fs::set_permissions(&manager, PermissionsExt::from_mode(0o755)).unwrap();

    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    etcd.grow_by_mib(20).await;
    let (shelf, cluster, key) = (
        Shelf::S3(minio),
        Cluster::of(&mut etcd).await,
        AgeKey::new(),
    );
    let snapshot = Run::of(&manager, "snapshot").copying(&cluster.url);
    key.seal(cluster.backup(shelf.at(snapshot, FOLDER), "a"))
        .stores();
    for restorer in [&*manager, crate::run::MANAGER.as_ref()] {
        let seed = Seed::new("3.6");
        let restore = shelf.at(Run::of(restorer, "restore-agent").filling(&seed), FOLDER);
        restore.with(env::IDENTITY, &key.identity).restores();
        assert!(seed.start().await.contents().await == etcd.contents().await);
    }
}
