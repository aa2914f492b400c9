use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use backup::env;
use tempfile::TempDir;

use crate::etcd::Etcd;
use crate::process::names_in;
use crate::run::{MANAGER, Run};

#[tokio::test]
async fn only_its_owner_overwrites_a_file() {
    let (mut etcd, volume) = (Etcd::start("3.6").await, TempDir::new().unwrap());
    let url = etcd.url.clone();
    let snapshot = || Run::snapshot(&url).volume(&volume, "/a//b c/");
    let folder = volume.path().join("a/b c");
    let file = folder.join("s.db");

    let first = snapshot().stores();
    assert_eq!(first.uri, format!("file://{}", file.display()));
    assert_eq!(names_in(&folder), ["s.db", "s.db.uid", "s.manifest.json"]);
    etcd.client.put("later", "write", None).await.unwrap();
    assert_eq!(snapshot().stores(), first, "what it has finished stands");
    fs::remove_file(folder.join("s.manifest.json")).unwrap();
    assert!(snapshot().stores().revision > first.revision);

    let content = fs::read(&file).unwrap();
    let stranger = snapshot().with(env::SNAPSHOT_UID, "uid-2");
    stranger.gets_refused("not written by this snapshot");
    fs::remove_file(folder.join("s.db.uid")).unwrap();
    snapshot().gets_refused("not written by this snapshot");
    assert!(fs::read(&file).unwrap() == content);
}

#[tokio::test]
async fn wrong_settings_are_named() {
    let (etcd, volume) = (Etcd::start("3.6").await, TempDir::new().unwrap());
    let (absent, tls) = (volume.path().join("absent"), etcd.url.replace("p:", "ps:"));
    for (variable, value, words) in [
        (env::PVC_SUBPATH, "a/../../b", "stays inside the volume"),
        (env::PVC_MOUNT_PATH, absent.to_str().unwrap(), "mount the"),
        (env::SNAPSHOT_NAME, "../s", "cannot name a snapshot"),
        (env::SNAPSHOT_NAME, &"n".repeat(253), "too long"),
        (env::SNAPSHOT_NAME, &"n".repeat(250), "too long"),
        (env::SNAPSHOT_UID, "", "SNAPSHOT_UID is empty or unset"),
        (env::ENDPOINTS, ",", "names no member"),
        (env::ENDPOINTS, &tls, "ETCD_TLS_CA_PATH is empty or unset"),
        ("ETCD_TLS_CA_PATH", "/ca.crt", "starts with https://"),
        (
            "ETCD_PASSWORD",
            "password",
            "ETCD_USERNAME is empty or unset",
        ),
    ] {
        let snapshot = Run::snapshot(&etcd.url).volume(&volume, "");
        snapshot.with(variable, value).gets_refused(words);
    }
    assert!(names_in(&volume).is_empty());
}

#[tokio::test]
async fn the_installed_copy_runs_as_another_user_who_may_not_write() {
    let (etcd, root) = (Etcd::start("3.6").await, TempDir::new().unwrap());
    fs::set_permissions(&root, Permissions::from_mode(0o755)).unwrap();
    let (tools, volume) = (root.path().join("tools"), root.path().join("volume"));
    for _restart in 0..2 {
        let mut install = Command::new(MANAGER);
        let install = install
            .arg("install-tools")
            .env(env::TOOLS_DEST_DIR, &tools);
        assert!(install.output().unwrap().status.success());
    }
    assert_eq!(names_in(&tools), ["manager"]);

    fs::create_dir(&volume).unwrap();
    fs::set_permissions(&volume, Permissions::from_mode(0o555)).unwrap();
    let mut run = Run::of(tools.join("manager"), "snapshot-agent");
    if fs::metadata(&volume).unwrap().uid() == 0 {
        run.command.uid(65532).gid(65532);
    }
    let run = run.copying(&etcd.url).volume(&volume, "");
    run.gets_refused("the directory is not writable");
}
