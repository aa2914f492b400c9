//! One suite for every kind of store: first its own calls, and then the agents on top of them.

use backup::env;
use futures::{StreamExt, stream};
use transport::blob::{Azure, AzureCredentials, Google};
use transport::{Error, Folder, s3};

use crate::emulator::{ACCOUNT, ACCOUNT_KEY, Cloud, Emulator, google_key};
use crate::etcd::{Etcd, Seed};
use crate::minio::{ACCESS_KEY, BUCKET, Minio, SECRET_KEY};
use crate::shelf::{Cluster, FOLDER, Shelf};
use crate::{log, retention, stores};

fn top(shelf: &Shelf, bucket: &str) -> Folder {
    match shelf {
        Shelf::Volume(volume) => Folder::volume(volume.path()),
        Shelf::S3(minio) => {
            let credentials = s3::Credentials {
                access_key_id: ACCESS_KEY.into(),
                secret_access_key: SECRET_KEY.into(),
                session_token: None,
            };
            let settings = s3::Settings {
                endpoint: Some(minio.url.clone()),
                region: None,
                force_path_style: true,
                credentials: Some(credentials),
                ca: None,
                encryption: None,
            };
            Folder::s3(&s3::Bucket::new(bucket, &settings).unwrap(), "")
        }
        Shelf::Cloud(store) if store.cloud == Cloud::Google => {
            let (endpoint, key) = (Some(&*store.url), Some(&*google_key("backup")));
            Google {
                bucket,
                endpoint,
                key,
            }
            .folder()
            .unwrap()
        }
        Shelf::Cloud(store) => {
            let azure = Azure {
                account: ACCOUNT,
                container: bucket,
                endpoint: Some(&format!("{}/{ACCOUNT}", store.url)),
                credentials: AzureCredentials::Key(ACCOUNT_KEY),
            };
            azure.folder().unwrap()
        }
    }
}

async fn names(folder: &Folder, after: Option<&str>) -> Vec<String> {
    let (mut files, mut names) = (folder.files(after), Vec::new());
    while let Some(file) = files.next().await.unwrap() {
        assert!(file.size == 4 && file.modified.is_some(), "{file:?}");
        names.push(file.name);
    }
    names
}

async fn lists_in_order_across_pages(top: &Folder) {
    let folder = top.child("listed");
    assert!(names(&folder, None).await.is_empty());
    let all = Vec::from_iter((0..1_010).map(|n| format!("{n:04}")));
    let puts = stream::iter(all.iter().rev()).map(|name| folder.put(name, "four".into()));
    assert!(puts.buffered(16).all(async |it| it.is_ok()).await);
    folder.child("0005x").put("f", "".into()).await.unwrap();
    top.child("listed-too").put("f", "".into()).await.unwrap();

    assert_eq!(names(&folder, None).await, all);
    assert_eq!(names(&folder, Some("0003")).await, all[4..]);
    assert_eq!(folder.folders().await.unwrap(), ["0005x"]);
    folder.delete(&all[..1_009]).await.unwrap();
    folder.delete(&all[..1]).await.unwrap();
    assert_eq!(names(&folder, None).await, ["1009"]);
}

async fn reads_what_was_put(top: &Folder) {
    let (folder, name) = (top.child("a b+%2F?#é"), "x=1&y %41.db");
    assert!(folder.is_gone(name).await.unwrap());
    assert_eq!(folder.get_part(name, 0..1).await, Ok(None));
    assert!(matches!(
        folder.download(name).await,
        Err(Error::Permanent(_))
    ));
    for content in ["first", "four"] {
        folder.put(name, content.into()).await.unwrap();
    }
    assert_eq!(folder.get(name, 4).await.unwrap().unwrap(), "four");
    assert!(folder.get(name, 3).await.is_err());
    assert_eq!(folder.get_part(name, 1..3).await.unwrap().unwrap(), "ou");
    assert_eq!(folder.get_part(name, 2..9).await.unwrap().unwrap(), "ur");
    assert_eq!(names(&folder, None).await, [name]);
    assert!(!folder.is_gone(name).await.unwrap());
    assert_eq!(folder.owner(name).await, Ok(None));
    folder.delete(&[name.into()]).await.unwrap();
    assert!(folder.is_gone(name).await.unwrap());
}

async fn never_replaces_another_owners_file(top: &Folder) {
    let folder = top.child("owned");
    for size in [9, 11 << 20] {
        let name = size.to_string();
        let begin = async |owner: &str| {
            let destination = folder.destination(&name, owner).await?;
            let mut upload = destination.begin(size as u64).await?;
            for piece in owner.as_bytes()[..1].repeat(size).chunks(1 << 20) {
                upload.write(piece).await?;
            }
            Ok::<_, Error>(upload)
        };
        begin("aborted").await.unwrap().abort().await;
        let mut slow = begin("slow").await.unwrap();
        assert!(folder.is_gone(&name).await.unwrap());
        for _ in 0..2 {
            begin("fast+1").await.unwrap().finish().await.unwrap();
        }
        assert!(matches!(slow.finish().await, Err(Error::Permanent(_))));
        slow.abort().await;
        assert!(matches!(begin("late").await, Err(Error::Permanent(_))));
        assert_eq!(folder.owner(&name).await.unwrap().unwrap(), "fast+1");
        assert!(folder.get(&name, size).await.unwrap().unwrap() == b"f".repeat(size));
    }
}

async fn conforms(shelf: Shelf) {
    let folder = top(&shelf, BUCKET);
    lists_in_order_across_pages(&folder).await;
    reads_what_was_put(&folder).await;
    never_replaces_another_owners_file(&folder).await;
    if !matches!(shelf, Shelf::Volume(_)) {
        let missing = top(&shelf, "missing");
        assert!(matches!(
            missing.files(None).next().await,
            Err(Error::Permanent(_))
        ));
        assert!(matches!(
            missing.find("file").await,
            Err(Error::Permanent(_))
        ));
        assert_ne!(missing.is_gone("file").await, Ok(true));
    }

    let seed = Seed::new("3.6");
    let first_day = shelf
        .restore(&seed, FOLDER)
        .with(env::IF_NO_BACKUP, "StartEmpty");
    assert_eq!(first_day.restores(), 0);
    let mut etcd = Etcd::start("3.6").await;
    let cluster = Cluster::of(&mut etcd).await;
    let clear = || {
        for file in shelf.files(&cluster.history()) {
            shelf.remove(&cluster.path(&file));
        }
    };
    retention::prunes(&shelf, &mut etcd).await;
    clear();
    stores::round_trip(&shelf, &mut etcd, 6, |run| run).await;
    log::merging::round_trip(&shelf, &mut etcd).await;
}

#[tokio::test]
async fn s3() {
    conforms(Shelf::S3(Minio::start().await)).await;
}

#[tokio::test]
async fn gcs() {
    conforms(Shelf::Cloud(Emulator::start(Cloud::Google).await)).await;
}

#[tokio::test]
async fn azure() {
    conforms(Shelf::Cloud(Emulator::start(Cloud::Azure).await)).await;
}

#[tokio::test]
async fn a_volume() {
    conforms(Shelf::volume()).await;
}
