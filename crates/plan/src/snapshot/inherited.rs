//! A Job that the Go operator started. Its agent reports only in its log.

use api::EtcdSnapshot;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;

pub fn is_inherited(job: &Job, snapshot: &EtcdSnapshot) -> bool {
    !job.labels().contains_key(api::names::SNAPSHOT_LABEL)
        && job
            .owner_references()
            .iter()
            .any(|it| Some(&it.uid) == snapshot.metadata.uid.as_ref())
}

/// From the line `snapshot uploaded: uri="<uri>" size=<n> sha256=<hex>`.
pub fn artifact(log: &str) -> Option<backup::Artifact> {
    let line = log
        .lines()
        .rev()
        .find_map(|line| Some(line.split_once("snapshot uploaded: uri=")?.1))?;
    let (rest, sha256) = line.trim_end().rsplit_once(" sha256=")?;
    let (quoted, size) = rest.rsplit_once(" size=")?;
    Some(backup::Artifact {
        uri: serde_json::from_str(quoted).ok()?,
        size_bytes: size.parse().ok()?,
        sha256: sha256.into(),
        revision: 0,
        etcd_version: String::new(),
        time: None,
        folder: None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_uri_may_hold_the_words_that_follow_it() {
        let log = "dialling\nsnapshot uploaded: uri=\"s3://b/a size=1/s.db\" size=42 sha256=ab\n";
        let found = super::artifact(log).unwrap();
        assert_eq!(
            (&*found.uri, found.size_bytes, &*found.sha256),
            ("s3://b/a size=1/s.db", 42, "ab")
        );
        assert!(super::artifact("snapshot uploaded: uri=x").is_none());
    }
}
