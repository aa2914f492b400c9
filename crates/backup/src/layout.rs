//! The name under which a snapshot is stored. Users' text is never decoded or escaped here, so
//! what a URI shows can be pasted into a restore source.

/// S3's limit on a key. Paths share it, which also keeps a report within a termination message.
const MAX_PATH_BYTES: usize = 1024;
const MAX_BUCKET_BYTES: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LayoutError {
    #[error("{0:?} is not a bucket name; give the name alone, and put any folder in key")]
    Bucket(String),
    #[error("{0:?} cannot name a snapshot; use a name that is not empty and has no slash")]
    Name(String),
    #[error("subPath {0:?} contains \"..\"; give a path that stays inside the volume")]
    LeavesVolume(String),
    #[error("{field} names no snapshot; set it to the whole path of one, such as daily/first.db")]
    NoFile { field: &'static str },
    #[error("{field} {text:?} contains a line break or another control character; remove it")]
    ControlCharacter { field: &'static str, text: String },
    #[error("{field} makes the snapshot's path longer than {MAX_PATH_BYTES} bytes; shorten it")]
    TooLong { field: &'static str },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct S3Object {
    bucket: String,
    key: String,
}

impl S3Object {
    /// Where the snapshot `name` goes: `[prefix/]name.db`.
    pub fn for_snapshot(bucket: &str, prefix: &str, name: &str) -> Result<Self, LayoutError> {
        let key = format!("{prefix}/{}", file_name(name)?);
        Self::exact(bucket, &without_stray_slashes(&key))
    }

    /// The object that a restore names, byte for byte.
    pub fn exact(bucket: &str, key: &str) -> Result<Self, LayoutError> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
        if bucket.len() > MAX_BUCKET_BYTES
            || !bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !bucket.chars().all(allowed)
        {
            return Err(LayoutError::Bucket(bucket.into()));
        }
        check_path("key", key)?;
        Ok(Self {
            bucket: bucket.into(),
            key: key.into(),
        })
    }

    /// The same object without leading, trailing or doubled slashes, if its key has any.
    pub fn tidied(&self) -> Option<Self> {
        let key = without_stray_slashes(&self.key);
        (key != self.key).then(|| Self {
            bucket: self.bucket.clone(),
            key,
        })
    }

    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn uri(&self) -> String {
        format!("s3://{}/{}", self.bucket, self.key)
    }
}

/// A file below the mount point of a volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeFile {
    path: String,
}

impl VolumeFile {
    /// Where the snapshot `name` goes: `mount/[sub_path/]name.db`.
    pub fn for_snapshot(mount: &str, sub_path: &str, name: &str) -> Result<Self, LayoutError> {
        let file_name = file_name(name)?;
        let mut segments = segments_inside_volume(sub_path)?;
        segments.push(&file_name);
        Self::below(mount, &segments)
    }

    /// The file that a restore names.
    pub fn exact(mount: &str, sub_path: &str) -> Result<Self, LayoutError> {
        Self::below(mount, &segments_inside_volume(sub_path)?)
    }

    fn below(mount: &str, segments: &[&str]) -> Result<Self, LayoutError> {
        let relative = segments.join("/");
        check_path("subPath", &relative)?;
        Ok(Self {
            path: format!("{}/{relative}", mount.trim_end_matches('/')),
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn uri(&self) -> String {
        format!("file://{}", self.path)
    }
}

fn file_name(snapshot: &str) -> Result<String, LayoutError> {
    if snapshot.is_empty() || snapshot.contains('/') {
        return Err(LayoutError::Name(snapshot.into()));
    }
    Ok(format!("{snapshot}.db"))
}

fn without_stray_slashes(key: &str) -> String {
    let segments: Vec<_> = key.split('/').filter(|s| !s.is_empty()).collect();
    segments.join("/")
}

fn segments_inside_volume(sub_path: &str) -> Result<Vec<&str>, LayoutError> {
    let segments = sub_path.split('/').filter(|s| !matches!(*s, "" | "."));
    let segments: Vec<_> = segments.collect();
    if segments.contains(&"..") {
        return Err(LayoutError::LeavesVolume(sub_path.into()));
    }
    Ok(segments)
}

fn check_path(field: &'static str, path: &str) -> Result<(), LayoutError> {
    if path.trim_matches('/').is_empty() {
        Err(LayoutError::NoFile { field })
    } else if path.len() > MAX_PATH_BYTES {
        Err(LayoutError::TooLong { field })
    } else if path.contains(char::is_control) {
        let text = path.into();
        Err(LayoutError::ControlCharacter { field, text })
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_follow_the_api() {
        for (folder, expected) in [
            ("", "s.db"),
            ("/", "s.db"),
            ("a/b", "a/b/s.db"),
            ("//a//b/", "a/b/s.db"),
            ("a b/%2F?x#é/..c", "a b/%2F?x#é/..c/s.db"),
        ] {
            let object = S3Object::for_snapshot("bucket", folder, "s").unwrap();
            assert_eq!(object.uri(), format!("s3://bucket/{expected}"));
            let file = VolumeFile::for_snapshot("/snapshot/data/", folder, "s").unwrap();
            assert_eq!(file.uri(), format!("file:///snapshot/data/{expected}"));
        }
    }

    #[test]
    fn a_restore_keeps_the_exact_key_and_offers_a_tidy_one() {
        let object = S3Object::exact("b", "/a//s.db").unwrap();
        assert_eq!(object.key(), "/a//s.db");
        let tidied = object.tidied().unwrap();
        assert_eq!(tidied.key(), "a/s.db");
        assert_eq!(tidied.tidied(), None);
    }

    #[test]
    fn bad_input_is_refused() {
        use LayoutError::*;
        for bucket in ["", "..", "a/b", "s3://a", "a b", "a?b"] {
            assert_eq!(S3Object::exact(bucket, "k"), Err(Bucket(bucket.into())));
        }
        let object = |key| S3Object::exact("b", key);
        assert!(matches!(object("//"), Err(NoFile { .. })));
        assert!(matches!(object("k\n"), Err(ControlCharacter { .. })));
        let long = "k".repeat(1025);
        assert!(matches!(object(&long), Err(TooLong { .. })));
        assert!(matches!(VolumeFile::exact("/m", "./"), Err(NoFile { .. })));
        let file = |sub_path, name| VolumeFile::for_snapshot("/m", sub_path, name);
        assert_eq!(file("a/../b", "s"), Err(LeavesVolume("a/../b".into())));
        assert_eq!(file("", "../s"), Err(Name("../s".into())));
    }

    #[test]
    fn what_a_snapshot_writes_a_restore_can_name_and_it_stays_inside() {
        let pieces = ["/", "/", ".", "..", "a", " ", "%2e", "é", "\\", "?"];
        for seed in 0..5_000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let folder: String = (0..rng.usize(..8))
                .map(|_| rng.choice(pieces).unwrap())
                .collect();

            let object = S3Object::for_snapshot("b", &folder, "s").unwrap();
            assert!(!object.key().split('/').any(str::is_empty), "{folder:?}");
            let typed = S3Object::exact("b", &format!("{folder}/s.db")).unwrap();
            assert_eq!(typed.tidied().unwrap_or(typed), object);

            let Ok(file) = VolumeFile::for_snapshot("/m", &folder, "s") else {
                assert!(folder.split('/').any(|s| s == ".."), "{folder:?}");
                continue;
            };
            let relative = file.path().strip_prefix("/m/").unwrap();
            assert!(!relative.split('/').any(|s| matches!(s, "" | "." | "..")));
            assert_eq!(VolumeFile::exact("/m", relative).unwrap(), file);
        }
    }
}
