//! Which etcd can restore which snapshot.

use std::fmt;

/// The first release whose etcdutl has `--bump-revision` and `--mark-compacted`.
const FIRST_WITH_BUMP: Version = Version {
    minor: Minor(3, 5),
    patch: 10,
};

/// The newest etcd that the operator is tested with, and whose private formats the agents know.
pub const NEWEST_TESTED: Minor = Minor(3, 7);

/// A release line such as 3.6. The storage format changes only between these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minor(pub u16, pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub minor: Minor,
    pub patch: u16,
}

impl Version {
    /// Reads `3.6.4`, also with a leading `v` or a suffix such as `-rc.1`.
    pub fn parse(text: &str) -> Option<Self> {
        let release = text.trim().trim_start_matches('v');
        let mut numbers = release.split(['-', '+']).next()?.splitn(3, '.');
        let mut next = || numbers.next()?.parse().ok();
        Some(Self {
            minor: Minor(next()?, next()?),
            patch: next()?,
        })
    }
}

impl Minor {
    fn next(self) -> Self {
        Self(self.0, self.1.saturating_add(1))
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.minor, self.patch)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unrestorable {
    #[error(
        "it was taken from etcd {snapshot}, which the older etcd {etcd} cannot read; \
         create the cluster with a spec.version of {snapshot}.x"
    )]
    SnapshotNewer { snapshot: Minor, etcd: Version },
    #[error(
        "it was taken from etcd {snapshot}, and etcd {etcd} takes only snapshots of its own or \
         the previous minor version; create the cluster with a spec.version of {}.x, then upgrade",
        snapshot.next()
    )]
    SnapshotTooOld { snapshot: Minor, etcd: Version },
    #[error(
        "etcd {etcd} cannot raise the revision in a restore, so clients could keep stale data; \
         create the cluster with a spec.version of {FIRST_WITH_BUMP} or later"
    )]
    CannotBump { etcd: Version },
}

/// A snapshot goes to the same minor version or the next, as an upgrade would.
pub fn check_restorable(snapshot: Minor, etcd: Version) -> Result<(), Unrestorable> {
    if etcd.minor < snapshot {
        Err(Unrestorable::SnapshotNewer { snapshot, etcd })
    } else if etcd.minor > snapshot.next() {
        Err(Unrestorable::SnapshotTooOld { snapshot, etcd })
    } else {
        Ok(())
    }
}

/// Whether this etcd's etcdutl can raise the revision, as every restore must.
pub fn check_can_bump(etcd: Version) -> Result<(), Unrestorable> {
    if etcd < FIRST_WITH_BUMP {
        return Err(Unrestorable::CannotBump { etcd });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        Version::parse(text).unwrap()
    }

    #[test]
    fn parses_releases_and_nothing_else() {
        assert_eq!(version(" v3.7.0-rc.1\n").to_string(), "3.7.0");
        for text in ["", "3", "3.6", "3.6.x", "3.6.1.2", "3.99999.0", "-3.6.1"] {
            assert_eq!(Version::parse(text), None, "{text:?}");
        }
    }

    #[test]
    fn the_same_or_the_next_minor_restores() {
        for from in 3..9 {
            for to in 3..9 {
                let verdict = check_restorable(Minor(3, from), version(&format!("3.{to}.1")));
                assert_eq!(verdict.is_ok(), to == from || to == from + 1);
            }
        }
        assert!(check_restorable(Minor(3, 7), version("4.0.0")).is_err());
    }

    #[test]
    fn bumping_starts_with_3_5_10() {
        assert!(check_can_bump(version("3.4.37")).is_err());
        assert!(check_can_bump(version("3.5.9")).is_err());
        assert!(check_can_bump(version("3.5.10")).is_ok());
        assert!(check_can_bump(version("3.6.0")).is_ok());
    }
}
