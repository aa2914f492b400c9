//! How long a restore takes to find its point in a simulated history, of a day and of a year.
//! The store is a stand-in that makes each file when it is asked for.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Unbounded};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use backup::{Bundle, ChangeWriter, ClusterId, Event, INDEX_FILE, Manifest, SegmentWriter, env};
use e2e::lab;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::Notify;

use crate::figures::record;
use crate::process::Process;

const ROUNDS: usize = 5;
/// Of each request, as to a bucket in the same region.
const LATENCY: Duration = Duration::from_millis(20);
const ID: ClusterId = ClusterId(1);
/// From then on there is a revision and a segment each second, and a snapshot each hour.
const START: i64 = 1_700_000_000;
const BUNDLE_SECONDS: i64 = 600;

enum File {
    Text(Vec<u8>),
    Snapshot,
    /// By its first second.
    Bundle(i64),
}

struct Store {
    files: BTreeMap<String, File>,
    snapshot_wanted: Notify,
}

fn segment(second: i64) -> (backup::SegmentName, Vec<u8>) {
    let (mut segment, mut change) = (SegmentWriter::after(second), ChangeWriter::default());
    change.push(Event::Delete { key: b"key" }).unwrap();
    let time = (START + second) as u64 * 1_000;
    segment.push(change, time, time + 100);
    segment.finish(ID.0, time + 900, time + 999)
}

fn bundle(first: i64) -> (Bundle, Vec<u8>) {
    let segments = Vec::from_iter((first..first + BUNDLE_SECONDS).map(segment));
    let size = segments[0].1.len() as u64;
    let mut bundle = Bundle::starting_with(segments[0].0, size);
    assert!(
        segments[1..]
            .iter()
            .all(|it| bundle.take(it.0, size, u64::MAX))
    );
    let content = bundle
        .head()
        .into_iter()
        .chain(segments.into_iter().flat_map(|it| it.1));
    (bundle, content.collect())
}

fn manifest(second: i64) -> Manifest {
    let time = Timestamp::from_second(START + second).unwrap();
    Manifest {
        cluster_id: ID,
        ancestors: Vec::new(),
        min_revision: second,
        max_revision: second,
        began: time,
        ended: time,
        etcd_version: lab::version("3.6"),
        file: format!("etcd-{}.db", time.strftime("%Y%m%d-%H%M%S")),
        compression: Default::default(),
        encryption: Default::default(),
        size_bytes: 1,
        sha256: "0".repeat(64),
        database_bytes: 1,
        scheduled: true,
        bridge: false,
        extra: false,
        uid: "uid".into(),
    }
}

fn history(days: i64) -> BTreeMap<String, File> {
    let (end, mut files) = (days * 86_400, Vec::new());
    let manifests = Vec::from_iter((1..end).step_by(3_600).map(manifest));
    for it in &manifests {
        files.push((backup::manifest_file(it.name()), File::Text(it.to_json())));
        files.push((it.file.clone(), File::Snapshot));
    }
    // A short history has none.
    files.extend((days > 1).then(|| {
        (
            INDEX_FILE.into(),
            File::Text(backup::write_index(&manifests).into()),
        )
    }));
    for first in (1..end).step_by(BUNDLE_SECONDS as usize) {
        let name = |second: i64| backup::SegmentName {
            first: second + 1,
            last: second + 1,
            time: (START + second) as u64 * 1_000 + 999,
        };
        let size = segment(first).1.len() as u64;
        let mut bundle = Bundle::starting_with(name(first), size);
        assert!((first + 1..first + BUNDLE_SECONDS).all(|it| bundle.take(
            name(it),
            size,
            u64::MAX
        )));
        files.push((format!("log/merged/{}", bundle.name()), File::Bundle(first)));
    }
    let loose = (end + 1..end + 300).map(segment);
    files.extend(loose.map(|(name, content)| (format!("log/{name}"), File::Text(content))));
    files
        .into_iter()
        .map(|(name, file)| (format!("folder/{ID}/{name}"), file))
        .collect()
}

impl Store {
    fn list(&self, query: &HashMap<String, String>) -> String {
        let prefix = &query["prefix"];
        let start = query.get("continuation-token").or(query.get("start-after"));
        let (mut after, mut entries) = (start.unwrap_or(prefix).clone(), Vec::new());
        while entries.len() < 1_000
            && let Some((key, _)) = self
                .files
                .range::<String, _>((Excluded(&after), Unbounded))
                .next()
            && let Some(name) = key.strip_prefix(prefix)
        {
            let entry;
            (entry, after) = match name.split_once('/') {
                Some((folder, _)) => (
                    format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"),
                    format!("{prefix}{folder}/~"),
                ),
                None => (
                    format!(
                        "<Contents><Key>{key}</Key><Size>99</Size><LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
                    ),
                    key.clone(),
                ),
            };
            entries.push(entry);
        }
        let end = format!(
            "<IsTruncated>{}</IsTruncated><NextContinuationToken>{after}</NextContinuationToken>",
            entries.len() == 1_000
        );
        format!(
            "<ListBucketResult>{}{end}</ListBucketResult>",
            entries.concat()
        )
    }
}

async fn answer(
    State(store): State<Arc<Store>>,
    Query(query): Query<HashMap<String, String>>,
    uri: Uri,
    headers: HeaderMap,
) -> (StatusCode, [(&'static str, &'static str); 1], Vec<u8>) {
    let due = tokio::time::sleep(LATENCY);
    let (status, mut content) = match store.files.get(uri.path().trim_start_matches("/bucket/")) {
        _ if query.contains_key("list-type") => (StatusCode::OK, store.list(&query).into()),
        None => (
            StatusCode::NOT_FOUND,
            "<Error><Code>NoSuchKey</Code></Error>".into(),
        ),
        Some(File::Text(content)) => (StatusCode::OK, content.clone()),
        Some(File::Bundle(first)) => (StatusCode::OK, bundle(*first).1),
        Some(File::Snapshot) => {
            store.snapshot_wanted.notify_one();
            std::future::pending().await
        }
    };
    if let Some(range) = headers.get("range") {
        let (first, last) = range.to_str().unwrap()["bytes=".len()..]
            .split_once('-')
            .unwrap();
        content = content[first.parse::<usize>().unwrap()..=last.parse().unwrap()].to_vec();
    }
    due.await;
    (
        status,
        [("last-modified", "Fri, 01 Jan 2021 00:00:00 GMT")],
        content,
    )
}

/// From the agent's start until it asks for a snapshot's file.
#[tokio::test(flavor = "multi_thread")]
async fn find_a_point_in_a_day_and_in_a_year() {
    for days in [1, 365] {
        let store = Arc::new(Store {
            files: history(days),
            snapshot_wanted: Notify::new(),
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new()
            .fallback(answer)
            .with_state(store.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        let second = days * 43_200 + 2_000;
        let time = Timestamp::from_second(START + second).unwrap().to_string();
        for (what, variable, value) in [
            ("a time", env::TARGET_TIME, time),
            ("a revision", env::TARGET_REVISION, second.to_string()),
            ("the latest state", env::TARGET_TIME, String::new()),
        ] {
            for _ in 0..ROUNDS {
                let (milliseconds, mebibytes) = find(&store, &url, (variable, &value)).await;
                record(
                    &format!("simulated {days} days: find {what}, ms"),
                    milliseconds,
                );
                record(
                    &format!("simulated {days} days: find {what}, MiB"),
                    mebibytes,
                );
            }
        }
    }
}

async fn find(store: &Store, url: &str, target: (&str, &str)) -> (f64, f64) {
    let data = lab::folder().join("history");
    std::fs::create_dir_all(&data).unwrap();
    let etcdutl = format!("{}/3.6/etcdutl", lab::variable("ETCD_BINARIES"));
    let mut command = tokio::process::Command::new(lab::variable("MANAGER_BINARY"));
    command
        .arg("restore-agent")
        .env_clear()
        .env(env::DATA_DIR, &data)
        .stderr(Stdio::null())
        .kill_on_drop(true);
    command.envs([
        target,
        ("ETCDUTL_PATH", &etcdutl),
        (env::KIND, "s3"),
        (env::S3_ENDPOINT, url),
        (env::S3_BUCKET, "bucket"),
        (env::S3_KEY, "folder/"),
        (env::ACCESS_KEY_ID, "any"),
        (env::SECRET_ACCESS_KEY, "any"),
        (env::MEMBER_NAME, "a"),
        (env::PEER_URLS, "http://127.0.0.1:2380"),
        (env::INITIAL_CLUSTER, "a=http://127.0.0.1:2380"),
        (env::INITIAL_CLUSTER_TOKEN, "token"),
    ]);
    command
        .arg("--termination-log")
        .arg(data.with_extension("json"));
    let (began, mut agent) = (Instant::now(), command.spawn().unwrap());
    let process = Process(agent.id().unwrap().to_string());
    tokio::select! {
        () = store.snapshot_wanted.notified() => {}
        _ = agent.wait() => panic!("{:?}", std::fs::read_to_string(data.with_extension("json"))),
    }
    (
        began.elapsed().as_secs_f64() * 1e3,
        process.mebibytes("VmHWM").unwrap(),
    )
}
