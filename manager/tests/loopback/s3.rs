use std::io::Write;
use std::process::{Command, Stdio};

use backup::env;

use crate::etcd::{Etcd, Seed};
use crate::minio::{ACCESS_KEY, Minio, SECRET_KEY};
use crate::process::{free_address, names_in};
use crate::run::Run;

fn sha256(data: &[u8]) -> String {
    let mut command = Command::new("sha256sum");
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(data).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()[..64].into()
}

#[tokio::test]
async fn a_multipart_snapshot_comes_back_whole() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    etcd.grow_by_mib(27).await;

    let stored = Run::snapshot(&etcd.url).s3(&minio, "daily").stores();
    assert_eq!(stored.uri, "s3://backups/daily/s.db");
    assert_eq!(stored.revision, etcd.revision().await);
    assert!(stored.etcd_version.starts_with("3.6."));
    let object = minio.get("daily/s.db");
    assert_eq!(stored.size_bytes, object.len() as i64);
    assert_eq!(stored.sha256, sha256(&object));
    let headers = minio.headers("daily/s.db");
    let parts = object.len().div_ceil(5 << 20);
    assert!(headers.contains(&format!("-{parts}\"")), "{headers}");
    assert!(headers.contains("x-amz-meta-etcd-snapshot-uid: uid-1"));

    let seed = Seed::new("3.6");
    let revision = Run::restore(&seed).s3(&minio, "daily/s.db").restores();
    assert_eq!(revision, stored.revision);
    assert_eq!(names_in(&seed.data_dir), ["member", "restored.json"]);
    assert!(seed.start().await.contents().await == etcd.contents().await);
}

#[tokio::test]
async fn untidy_settings_work_and_wrong_ones_are_named() {
    let (minio, etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let untidy = |run: Run| {
        run.with(env::S3_ENDPOINT, format!("{}/", minio.url))
            .with(env::ACCESS_KEY_ID, format!("{ACCESS_KEY}\n"))
            .with(env::SECRET_ACCESS_KEY, format!("{SECRET_KEY}\n"))
            .with(env::S3_FORCE_PATH_STYLE, "")
            .with("ETCD_USERNAME", "")
            .with("SSL_CERT_FILE", "/no/such/file")
    };
    untidy(Run::snapshot(&etcd.url).s3(&minio, "/a b//%2F?é#+/")).stores();
    let keys = ["a b/%2F?é#+/s.db", "a b/%2F?é#+/s.manifest.json"];
    assert_eq!(minio.keys(), keys);
    let seed = Seed::new("3.6");
    untidy(Run::restore(&seed).s3(&minio, "/a b//%2F?é#+/s.db")).restores();

    let seed = Seed::new("3.6");
    let snapshot = || Run::snapshot(&etcd.url).s3(&minio, "");
    let restore = |key| Run::restore(&seed).s3(&minio, key);
    let wrong_secret = format!("{SECRET_KEY}-not");
    for (variable, value, words) in [
        (env::S3_BUCKET, "other", "bucket other does not exist"),
        (env::S3_BUCKET, "a/b", "not a bucket name"),
        (env::S3_BUCKET, "", "S3_BUCKET is empty or unset"),
        (env::ACCESS_KEY_ID, "nobody", "correct AWS_ACCESS_KEY_ID"),
        (env::ACCESS_KEY_ID, "two\nlines", "has a line break"),
        (env::SECRET_ACCESS_KEY, &wrong_secret, "key is wrong"),
        (env::S3_REGION, "eu-west-1", "not in region eu-west-1"),
        (env::S3_ENDPOINT, "ftp://store", "not a plain URL"),
        (env::S3_ENDPOINT, &minio.url[7..], "does not speak TLS"),
        (env::S3_ENDPOINT, &etcd.url, "is its S3 address"),
        (env::S3_FORCE_PATH_STYLE, "maybe", "true or false"),
        (env::KIND, "tape", "s3 or pvc"),
    ] {
        snapshot().with(variable, value).gets_refused(words);
        restore("s.db").with(variable, value).gets_refused(words);
    }
    let nowhere = format!("http://{}", free_address());
    let unreachable = snapshot().with(env::S3_ENDPOINT, &nowhere);
    unreachable.may_be_retried(&format!("{nowhere} is unreachable"));

    restore("typo.db").gets_refused("s3://backups/typo.db: there is no such object");
    restore("").gets_refused("key names no snapshot");
    minio.put("notes.txt", "long enough to be taken for a database");
    restore("notes.txt").gets_refused("not an uncompressed etcd snapshot");
    assert!(names_in(&seed.data_dir).is_empty());
}

#[tokio::test]
async fn only_its_owner_overwrites_an_object_even_with_narrow_credentials() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let put_only = minio.allowed_only("s3:PutObject");
    let get_only = minio.allowed_only("s3:GetObject");

    for (folder, mib) in [("small", 0), ("multipart", 6)] {
        etcd.grow_by_mib(mib).await;
        let url = etcd.url.clone();
        let snapshot = || Run::snapshot(&url).s3(&minio, folder);
        snapshot().signed_by(&get_only).gets_refused("s3:PutObject");
        let first = snapshot().signed_by(&put_only).stores();

        etcd.client.put("later", "write", None).await.unwrap();
        let stranger = || snapshot().with(env::SNAPSHOT_UID, "uid-2");
        stranger().gets_refused("not written by this snapshot");
        stranger()
            .signed_by(&put_only)
            .gets_refused("already exists");
        let key = format!("{folder}/s.db");
        assert_eq!(sha256(&minio.get(&key)), first.sha256);

        assert_eq!(snapshot().stores(), first, "what it has finished stands");
        minio.delete(&format!("{folder}/s.manifest.json"));
        let second = snapshot().stores();
        assert!(second.revision > first.revision);
        assert_eq!(sha256(&minio.get(&key)), second.sha256);
    }

    for content in ["", "precious"] {
        minio.put("s.db", content);
        let snapshot = Run::snapshot(&etcd.url).s3(&minio, "");
        snapshot.gets_refused("not written by this snapshot");
        assert_eq!(minio.get("s.db"), content.as_bytes());
    }

    let seed = Seed::new("3.6");
    let restore = || Run::restore(&seed).s3(&minio, "small/s.db");
    restore().signed_by(&put_only).gets_refused("access denied");
    restore().signed_by(&get_only).restores();
}
