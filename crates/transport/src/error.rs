use std::io::{self, ErrorKind};
use std::path::Path;

pub type Result<T> = std::result::Result<T, Error>;

/// A failure in plain words: the object, the cause and the fix. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Someone has to change something first.
    #[error("{0}")]
    Permanent(String),
    #[error("{0}")]
    Retryable(String),
}

impl Error {
    pub fn writing(path: &Path, error: &io::Error) -> Self {
        let fix = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                Some("the volume is full; free some space or use a larger volume")
            }
            ErrorKind::PermissionDenied => Some(
                "the directory is not writable; let this Pod's user or group write to the volume",
            ),
            ErrorKind::ReadOnlyFilesystem => {
                Some("the directory is not writable; use a volume that is not read-only")
            }
            ErrorKind::NotADirectory | ErrorKind::AlreadyExists => {
                Some("a file stands where a directory is needed; choose another path")
            }
            ErrorKind::InvalidFilename => Some("the name is too long for a file; shorten it"),
            _ => None,
        };
        Self::of_file("write", path, error, fix)
    }

    pub fn reading(path: &Path, error: &io::Error) -> Self {
        let fix = match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => Some(
                "there is no such file; set subPath to the snapshot's whole path in the volume",
            ),
            ErrorKind::PermissionDenied => {
                Some("permission denied; let this Pod's user or group read it")
            }
            _ => None,
        };
        Self::of_file("read", path, error, fix)
    }

    fn of_file(verb: &str, path: &Path, error: &io::Error, fix: Option<&str>) -> Self {
        let path = path.display();
        match fix {
            Some(fix) => Self::Permanent(format!("cannot {verb} {path}: {fix}")),
            None => Self::Retryable(format!("cannot {verb} {path}: {error}; check the volume")),
        }
    }
}

/// An error with its causes. Network libraries keep the telling one at the bottom.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<_> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    causes.dedup();
    causes.join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unexplained_file_errors_are_retried() {
        let writing = |kind: ErrorKind| Error::writing(Path::new("/v/s.db"), &kind.into());
        for (kind, words) in [
            (ErrorKind::StorageFull, "/v/s.db: the volume is full"),
            (ErrorKind::PermissionDenied, "not writable"),
            (ErrorKind::ReadOnlyFilesystem, "read-only"),
        ] {
            assert!(matches!(writing(kind), Error::Permanent(m) if m.contains(words)));
        }
        assert!(matches!(writing(ErrorKind::TimedOut), Error::Retryable(_)));
    }
}
