//! Snapshots in a backup folder, and how a restore finds and checks them.

use std::fs;

use backup::{Compression, Encryption, Report, env};
use tempfile::TempDir;

use crate::cluster;
use crate::etcd::{Etcd, Seed, program};
use crate::minio::Minio;
use crate::process::names_in;
use crate::run::Run;
use crate::shelf::{AgeKey, Cluster, FOLDER, Shelf, shell};

#[tokio::test]
async fn stock_tools_get_the_data_back() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let (shelf, cluster) = (Shelf::S3(minio), Cluster::of(&mut etcd).await);
    let (key, other) = (AgeKey::new(), AgeKey::new());
    let stored = key
        .seal(shelf.backup(&cluster, "s"))
        .with(
            env::RECIPIENTS,
            [&*other.recipient, &key.recipient].join(","),
        )
        .with(env::S3_KEY, "/team//etcd/")
        .with(env::ANCESTOR_IDS, "ab")
        .stores();
    let path = cluster.path("s.db.zst.age");
    assert_eq!(stored.uri, format!("s3://backups/{path}"));
    let files = shelf.files(&cluster.history());
    assert_eq!(files, ["s.db.zst.age", "s.manifest.json"]);

    let (work, seed) = (TempDir::new().unwrap(), Seed::new("3.6"));
    fs::write(work.path().join("key.txt"), &key.identity).unwrap();
    for file in files {
        fs::write(work.path().join(&file), shelf.read(&cluster.path(&file))).unwrap();
    }
    let script = format!(
        r#"jq -r '.sha256 + "  " + .file' s.manifest.json | sha256sum --check
        age -d -i key.txt s.db.zst.age | zstd -d > s.db
        {} snapshot restore s.db --data-dir {} --name {} --initial-cluster {} \
            --initial-advertise-peer-urls {}"#,
        program("3.6", "etcdutl").display(),
        seed.data_dir.path().display(),
        seed.name,
        seed.as_peer(),
        seed.peer_url
    );
    shell(work.path(), &script);
    assert_eq!(seed.start().await.contents().await, etcd.contents().await);

    let manifest = shelf.manifest(&cluster, "s");
    let size = |file| fs::metadata(work.path().join(file)).unwrap().len();
    assert_eq!(manifest.database_bytes, size("s.db"));
    assert_eq!(manifest.size_bytes, size("s.db.zst.age"));
    assert!(manifest.size_bytes < manifest.database_bytes / 4);
    assert_eq!(manifest.sha256, stored.sha256);
    assert_eq!(manifest.cluster_id, cluster.id);
    assert_eq!(manifest.ancestors[0].0, 0xab);
    assert_eq!((manifest.min_revision, manifest.max_revision), (4, 4));
    assert_eq!(manifest.compression, Compression::Zstd);
    assert_eq!(manifest.encryption, Encryption::Age);
    assert_eq!(stored.time, Some(format!("{:.0}", manifest.began)));
    let folder = stored.folder.unwrap();
    assert_eq!((folder.oldest, folder.trouble), (stored.time, None));
}

#[tokio::test]
async fn a_flipped_byte_in_any_kind_of_file_is_refused() {
    let (mut etcd, shelf, key) = (Etcd::start("3.6").await, Shelf::volume(), AgeKey::new());
    let (cluster, seed) = (Cluster::of(&mut etcd).await, Seed::new("3.6"));
    let restore = |path: &str| {
        let run = shelf.restore(&seed, path);
        run.with(env::IDENTITY, key.identity.replace('\n', "\r\n"))
    };
    let flipped = |path: &str, check: &dyn Fn()| {
        let intact = shelf.read(path);
        let mut content = intact.clone();
        content[intact.len() / 2] ^= 1;
        shelf.write(path, &content);
        check();
        shelf.write(path, &intact);
    };
    for (file, compression, recipients) in [
        ("a.db", "none", ""),
        ("b.db.zst", "zstd", ""),
        ("c.db.age", "", &*key.recipient),
        ("d.db.zst.age", "zstd", &*key.recipient),
    ] {
        let snapshot = shelf.backup(&cluster, &file[..1]);
        let snapshot = snapshot.with(env::COMPRESSION, compression);
        snapshot.with(env::RECIPIENTS, recipients).stores();
        let path = cluster.path(file);
        flipped(&path, &|| {
            restore(FOLDER).gets_refused(&format!("{file}: it is damaged"));
            restore(&path).gets_refused("the checksum in its manifest");
        });
        // Without a manifest, and under a name that says nothing.
        shelf.write("bare", &shelf.read(&path));
        flipped("bare", &|| restore("bare").gets_refused("it is damaged"));
    }
    flipped(&cluster.path("d.manifest.json"), &|| {
        restore(FOLDER).gets_refused("d.manifest.json: it is damaged");
        restore(&cluster.path("d.db.zst.age")).gets_refused("d.manifest.json: it is damaged");
    });
    let with_identity = |identity: &str| restore(FOLDER).with(env::IDENTITY, identity);
    with_identity("").gets_refused("no identity was given");
    with_identity(&AgeKey::new().identity).gets_refused("none of the given identities");
    assert!(names_in(&seed.data_dir).is_empty());

    assert_eq!(restore("bare").restores(), 4);
    assert_eq!(seed.start().await.contents().await, etcd.contents().await);
}

#[tokio::test]
async fn a_folder_is_empty_only_if_the_store_proves_it() {
    let (minio, mut etcd) = tokio::join!(Minio::start(), Etcd::start("3.6"));
    let (cluster, seed) = (Cluster::of(&mut etcd).await, Seed::new("3.6"));
    let start_empty = |run: Run| run.with(env::IF_NO_BACKUP, "StartEmpty");
    let get_only = minio.allowed_only("s3:GetObject");
    let restore = || start_empty(Run::restore(&seed).s3(&minio, FOLDER));
    restore().signed_by(&get_only).gets_refused("s3:ListBucket");
    let no_bucket = restore().with(env::S3_BUCKET, "other");
    no_bucket.gets_refused("bucket other does not exist");
    let website = crate::gateway::serve(|_| crate::gateway::answer(200, ""));
    let (code, _) = restore().with(env::S3_ENDPOINT, website).spawn().ends();
    assert_ne!(code, Some(0));

    for shelf in [Shelf::S3(minio), Shelf::volume()] {
        let restore = |path: &str| start_empty(shelf.restore(&seed, path));
        shelf.write("team/etcd-2/notes", b"a neighbour");
        for path in [FOLDER, "/team//etcd/"] {
            shelf.restore(&seed, path).gets_refused("StartEmpty");
            assert_eq!(restore(path).restores(), 0);
        }
        shelf.write("blank", b"");
        restore("blank").gets_refused("not an uncompressed etcd snapshot");
        restore("team").gets_refused("no snapshot with a manifest");
        for typo in ["typo.db", "typo.db.zst/", "typo.age"] {
            restore(typo).gets_refused("there is no such");
        }
        for (file, content, words) in [
            ("s.db", "plain", "no snapshot with a manifest"),
            ("log/1.seg", "segment", "no snapshot with a manifest"),
            ("s.manifest.json", "{", "it is damaged"),
            ("s.manifest.json", r#"{"formatVersion":2}"#, "version 2"),
            ("s.manifest.json", &" ".repeat(20_000), "is larger than"),
        ] {
            shelf.write(&cluster.path(file), content.as_bytes());
            restore(FOLDER).gets_refused(words);
            restore(&cluster.history()).gets_refused(words);
            shelf.remove(&cluster.path(file));
        }
        assert_eq!(restore(FOLDER).restores(), 0);
    }
    assert!(!seed.data_dir.path().join("member").exists());
}

#[tokio::test]
async fn the_newest_history_is_taken_only_if_it_descends_from_the_others() {
    let start = || Etcd::start("3.6");
    let (mut old, mut new) = tokio::join!(start(), start());
    let (first, second) = (Cluster::of(&mut old).await, Cluster::of(&mut new).await);
    let shelf = Shelf::volume();
    let restored = |path: &str, cluster: &str| {
        let seed = Seed::new("3.6");
        let run = shelf.restore(&seed, path);
        run.with(env::TARGET_CLUSTER_ID, cluster).restores()
    };
    let unrelated = |run: Run| run.stores().folder.unwrap().unrelated;

    let stray = shelf.backup(&first, "s").with(env::ENDPOINTS, &second.url);
    stray.gets_refused(&format!("belongs to another cluster, {}", second.id));
    let both = format!("{},{}", second.url, first.url);
    assert!(unrelated(shelf.backup(&first, "s").with(env::ENDPOINTS, both)).is_empty());

    new.put("only", "in the new one").await;
    let first_id = first.id.to_string();
    assert_eq!(unrelated(shelf.backup(&second, "z")), [&*first_id]);
    let seed = Seed::new("3.6");
    let restore = || shelf.restore(&seed, FOLDER);
    restore().gets_refused(&format!("{first_id} (last snapshot 2"));
    let absent = restore().with(env::TARGET_CLUSTER_ID, "1");
    absent.gets_refused("no backup of cluster 0000000000000001");
    assert_eq!(restored(FOLDER, &first_id), 4);
    assert_eq!(restored(&second.history(), ""), 5);

    new.put("and", "another").await;
    let heir = shelf
        .backup(&second, "a")
        .with(env::ANCESTOR_IDS, &first_id);
    assert!(unrelated(heir).is_empty());
    let report = Report::Restored {
        revision: 6,
        time: Some(format!("{:.0}", shelf.manifest(&second, "a").began)),
        cluster_id: Some(second.id.to_string()),
        passed_over: None,
    };
    assert_eq!(shelf.restore(&Seed::new("3.6"), FOLDER).succeeds(), report);

    shelf.remove(&second.path("a.db"));
    restore().gets_refused("a.db is missing");
}

#[tokio::test]
async fn a_follower_is_the_source_wherever_the_leader_is_listed() {
    let mut members = cluster::start("3.6", 2).await;
    cluster::lead(&mut members, 0).await;
    let volume = TempDir::new().unwrap();
    let both = format!("{},{}", members[0].url, members[1].url);
    let (code, output) = Run::snapshot(&both).volume(&volume, "").spawn().ends();
    assert_eq!(code, Some(0), "{output}");
    let line = output.lines().find(|line| line.contains("copying"));
    assert!(line.unwrap().contains(&members[1].url), "{output}");
}

#[tokio::test]
async fn wrong_options_are_named_and_no_key_is_repeated() {
    let (shelf, key) = (Shelf::volume(), AgeKey::new());
    let cluster = Cluster {
        id: backup::ClusterId(1),
        url: format!("http://{}", crate::process::free_address()),
    };
    for (variable, value, words) in [
        (env::CLUSTER_ID, "", "BACKUP_CLUSTER_ID is empty or unset"),
        (env::ANCESTOR_IDS, "old", "16 hex digits"),
        (env::COMPRESSION, "gzip", "none or zstd"),
        (env::RECIPIENTS, "ssh-ed25519 AAAA", "not an X25519"),
        (env::KEEP_COUNT, "0", "a whole number above 0"),
        (env::KEEP_SECONDS, "30d", "a whole number above 0"),
        (env::SCHEDULED, "yes", "true or false"),
    ] {
        let snapshot = shelf.backup(&cluster, "s");
        snapshot.with(variable, value).gets_refused(words);
    }
    let pasted = shelf.backup(&cluster, "s");
    let (code, output) = pasted.with(env::RECIPIENTS, &key.identity).spawn().ends();
    assert_eq!(code, Some(3));
    assert!(output.contains("holds a secret key") && !output.contains("AGE-SECRET"));
}
