use std::fs::{self, File};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use backup::{ClusterId, env};

use crate::etcd::Etcd;
use crate::gateway::{self, s3_error};
use crate::minio::Minio;
use crate::process::names_in;
use crate::shelf::{Cluster, FOLDER, Shelf};

const HOUR: Duration = Duration::from_secs(3600);

pub fn segment(first: i64, last: i64) -> String {
    format!("{first:020}-{last:020}-{:013}.seg", 1)
}

pub fn snapshots(shelf: &Shelf, cluster: &Cluster) -> String {
    let files = shelf.files(&cluster.history());
    let names = |of: fn(&str) -> Option<&str>| -> Vec<_> {
        files.iter().filter_map(|file| of(file)).collect()
    };
    let names = [backup::snapshot_of_file, backup::snapshot_of_manifest].map(names);
    assert_eq!(names[0], names[1]);
    names[0].join(" ")
}

fn make_older(shelf: &Shelf, cluster: &Cluster, name: &str, hours: u32) -> String {
    let mut manifest = shelf.manifest(cluster, name);
    manifest.began -= HOUR * hours;
    manifest.ended -= HOUR * hours;
    let path = cluster.path(&backup::manifest_file(name));
    shelf.write(&path, &manifest.to_json());
    format!("{:.0}", manifest.began)
}

/// By count, by age, and with a change log.
pub async fn prunes(shelf: &Shelf, etcd: &mut Etcd) {
    let cluster = Cluster::of(etcd).await;
    let mut take = async |name: &str, limits: &[(&str, &str)]| {
        etcd.put("latest", name).await;
        let mut run = shelf.backup(&cluster, name);
        for (variable, value) in limits {
            run = run.with(variable, value);
        }
        let stored = run.stores();
        let folder = stored.folder.unwrap();
        assert_eq!(folder.trouble, None);
        (stored.revision, folder)
    };
    let (two, an_hour) = ((env::KEEP_COUNT, "2"), (env::KEEP_SECONDS, "3600"));
    let manual = (env::SCHEDULED, "false");

    take("a", &[two]).await;
    let other = format!("{FOLDER}/{}", ClusterId(7));
    shelf.write(&format!("{other}/a.db"), b"another cluster's");
    take("b", &[two, (env::COMPRESSION, "zstd")]).await;
    take("byhand", &[manual, (env::KEEP_COUNT, "1")]).await;
    let oldest = make_older(shelf, &cluster, "byhand", 99);
    assert_eq!(snapshots(shelf, &cluster), "a b byhand");
    let (c, _) = take("c", &[two]).await;
    assert_eq!(snapshots(shelf, &cluster), "b byhand c");

    make_older(shelf, &cluster, "b", 3);
    let base = make_older(shelf, &cluster, "c", 2);
    let log = [(2, c - 1), (c, c - 1), (c, c), (c + 1, c + 1)].map(|(a, b)| segment(a, b));
    for file in log.iter().map(String::as_str).chain(["0-notes"]) {
        shelf.write(&cluster.path(&format!("log/{file}")), b"segment");
    }
    let segments = || shelf.files(&cluster.path("log"));
    let (_, folder) = take("d", &[an_hour]).await;
    assert_eq!(snapshots(shelf, &cluster), "byhand c d");
    assert_eq!(segments(), ["0-notes", &log[3]]);
    assert_eq!(folder.oldest, Some(oldest));
    assert_eq!(folder.oldest_scheduled, Some(base));
    assert_eq!(folder.unrelated, ["0000000000000007"]);

    take("e", &[two, an_hour]).await;
    assert_eq!(snapshots(shelf, &cluster), "byhand d e");
    assert_eq!(segments(), ["0-notes", &log[3]]);

    for file in segments() {
        shelf.remove(&cluster.path(&format!("log/{file}")));
    }
    make_older(shelf, &cluster, "d", 3);
    make_older(shelf, &cluster, "e", 2);
    // However old they get, a run that fails takes none away.
    let failing = shelf.backup(&cluster, "f").with(an_hour.0, an_hour.1);
    let failing = failing.with(env::ENDPOINTS, crate::process::free_address().to_string());
    failing.may_be_retried("no member can give");
    assert_eq!(snapshots(shelf, &cluster), "byhand d e");
    take("f", &[an_hour]).await;
    assert_eq!(snapshots(shelf, &cluster), "byhand f");
    assert_eq!(shelf.files(&other), ["a.db"]);
    shelf.remove(&format!("{other}/a.db"));
}

#[tokio::test]
async fn trouble_with_pruning_is_reported_and_fails_nothing() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let refusing = |target: &'static str| {
        gateway::before(&minio.url, move |request| {
            let is_refused = request.is("DELETE", target);
            is_refused.then(|| s3_error(403, "AccessDenied"))
        })
    };
    let (no_deletes, only_manifests) = (refusing("/"), refusing(".db"));
    let (shelf, cluster) = (Shelf::S3(minio), Cluster::of(&mut etcd).await);
    let backup = |name| shelf.backup(&cluster, name).with(env::KEEP_COUNT, "1");
    let trouble = |run: crate::run::Run| run.stores().folder.unwrap().trouble.unwrap();

    backup("a").stores();
    let message = trouble(backup("b").with(env::S3_ENDPOINT, no_deletes));
    assert!(message.contains("a.manifest.json") && message.contains("s3:DeleteObject"));
    assert_eq!(snapshots(&shelf, &cluster), "a b");
    let message = trouble(backup("c").with(env::S3_ENDPOINT, only_manifests));
    assert!(message.contains("a.db"), "{message}");

    shelf.write(&cluster.path("b.manifest.json"), b"{");
    assert!(trouble(backup("d")).contains("b.manifest.json: it is damaged"));
    let files = shelf.files(&cluster.history()).join(" ");
    assert_eq!(files, "a.db b.db b.manifest.json d.db d.manifest.json");
}

#[tokio::test]
async fn only_old_leftovers_of_ours_are_removed() {
    let (mut etcd, shelf) = (Etcd::start("3.6").await, Shelf::volume());
    let cluster = Cluster::of(&mut etcd).await;
    let Shelf::Volume(volume) = &shelf else {
        unreachable!()
    };
    let history = volume.path().join(cluster.history());
    for (name, scheduled) in [("a", "1"), ("byhand", "0"), ("new", "1"), ("old", "1")] {
        let backup = shelf.backup(&cluster, name);
        backup.with(env::SCHEDULED, scheduled).stores();
    }
    for name in ["byhand", "new", "old"] {
        shelf.remove(&cluster.path(&backup::manifest_file(name)));
    }
    for (from, to) in [("a.db", "copy.db"), ("a.db.uid", "copy.db.uid")] {
        fs::copy(history.join(from), history.join(to)).unwrap();
    }
    for file in [".partial-new~1", ".partial-old~1", "users.db"] {
        shelf.write(&cluster.path(file), b"left over");
    }
    for file in names_in(&history).iter().filter(|it| !it.contains("new")) {
        let file = File::open(history.join(file)).unwrap();
        file.set_modified(SystemTime::now() - HOUR * 3).unwrap();
    }
    shelf.backup(&cluster, "b").stores();
    assert_eq!(
        shelf.files(&cluster.history()).join(" "),
        ".partial-new~1 a.db a.manifest.json b.db b.manifest.json byhand.db copy.db new.db users.db"
    );
    assert!(!history.join("old.db.uid").exists());
}

#[tokio::test]
async fn old_leftovers_go_from_s3_too() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let cluster = Cluster::of(&mut etcd).await;
    let upload = |file: &str, year: u32| {
        let (key, began) = (cluster.path(file), format!("{year}-01-01T00:00:00Z"));
        format!(
            "<Upload><Key>{key}</Key><UploadId>1</UploadId><Initiated>{began}</Initiated></Upload>"
        )
    };
    let uploads = [
        ("x.db", 2001),
        ("y.db", 2999),
        ("x.tar", 2001),
        ("z/x.db", 2001),
    ];
    let uploads = uploads.map(|(file, year)| upload(file, year)).concat();
    let (url, (aborted, aborts)) = (minio.url.clone(), mpsc::channel());
    // MinIO lists uploads by their whole key only, and nothing in it can be made older.
    let aged = gateway::serve(move |request| {
        if request.is("GET", "?uploads") {
            let root = "ListMultipartUploadsResult";
            return gateway::answer(200, &format!("<{root}>{uploads}</{root}>"));
        } else if request.is("DELETE", "uploadId") {
            aborted.send(request.head.clone()).unwrap();
        }
        let answer = request.pass_to(&url);
        if !request.is("GET", "list-type") {
            return answer;
        }
        let listing = String::from_utf8(answer).unwrap();
        listing
            .replace("<LastModified>20", "<LastModified>19")
            .into()
    });
    let shelf = Shelf::S3(minio);
    shelf.backup(&cluster, "a").stores();
    shelf.remove(&cluster.path("a.manifest.json"));
    shelf.write(&cluster.path("users.db"), b"someone else's");

    let backup = shelf.backup(&cluster, "b");
    backup.with(env::S3_ENDPOINT, aged).stores();
    let files = shelf.files(&cluster.history());
    assert_eq!(files, ["b.db", "b.manifest.json", "users.db"]);
    let aborts: Vec<_> = aborts.try_iter().collect();
    assert!(
        matches!(&aborts[..], [one] if one.contains(&cluster.path("x.db?"))),
        "{aborts:?}"
    );
}

/// More segments than S3 lists at once.
pub async fn prunes_a_long_log(shelf: &Shelf, etcd: &mut Etcd) {
    let (Shelf::S3(store), cluster) = (shelf, Cluster::of(etcd).await) else {
        unreachable!()
    };
    let heartbeats = format!("log/{:020}-{:020}-000000000[1000-2199].seg", 2, 1);
    // curl expands the range.
    store.put(&cluster.path(&heartbeats), "heartbeat");
    assert!(shelf.files(&cluster.path("log")).len() > 900);
    let backup = shelf.backup(&cluster, "long").with(env::KEEP_COUNT, "1");
    assert_eq!(backup.stores().folder.unwrap().trouble, None);
    let last = heartbeats[4..].replace("[1000-2199]", "2199");
    assert_eq!(shelf.files(&cluster.path("log")), [last]);
}

#[tokio::test]
#[ignore = "long"]
async fn a_log_of_several_pages_is_pruned() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    prunes_a_long_log(&Shelf::S3(minio), &mut etcd).await;
}
