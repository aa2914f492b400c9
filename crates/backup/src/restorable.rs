//! Which etcd can restore which snapshot.

use version::{Minor, Version};

/// The first release whose etcdutl has `--bump-revision` and `--mark-compacted`.
const FIRST_WITH_BUMP: Version = Version(3, 5, 10);

/// The newest etcd that the operator is tested with, and whose private formats the agents know.
pub const NEWEST_TESTED: Minor = Minor(3, 7);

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
    if etcd.minor() < snapshot {
        Err(Unrestorable::SnapshotNewer { snapshot, etcd })
    } else if etcd.minor() > snapshot.next() {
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
