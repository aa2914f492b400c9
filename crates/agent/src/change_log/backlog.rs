//! Whether the log may catch up by watching. For every 1,000 revisions that etcd sends to a watcher
//! that is behind, it decodes all that the watcher lacks, and serves no write meanwhile.

use backup::SMALL_DATABASE_BYTES;

const MAX_REVISIONS: i64 = 20_000;
/// Too few to be large, by etcd's default limit on a request.
const FEW_REVISIONS: i64 = SMALL_DATABASE_BYTES / (1536 << 10);

/// A cluster at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    pub revision: i64,
    pub bytes_in_use: i64,
}

/// Says why not, if clients would notice. etcd does not tell the size of a backlog, so the growth
/// of the database stands for it.
pub fn check(logged: Mark, current: Mark) -> Result<(), String> {
    let revisions = current.revision - logged.revision;
    let growth = current.bytes_in_use - logged.bytes_in_use;
    let is_large = current.bytes_in_use > SMALL_DATABASE_BYTES
        && revisions > FEW_REVISIONS
        && (revisions > MAX_REVISIONS || growth > SMALL_DATABASE_BYTES);
    match is_large {
        true => Err(format!(
            "clients would wait while etcd sends the {revisions} revisions since, in which the database grew by {} MiB",
            growth.max(0) >> 20
        )),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_backlog_that_clients_would_notice_is_refused() {
        for (revisions, from_mib, to_mib, is_allowed) in [
            (600, 1, 601, false),
            (30_000, 2000, 2000, false),
            (5_000, 2000, 2010, true),
            (5_000, 2000, 1000, true),
            (200_000, 1, 30, true),
            (3, 1, 601, true),
        ] {
            let mark = |revision, mib: i64| Mark {
                revision,
                bytes_in_use: mib << 20,
            };
            let checked = check(mark(7, from_mib), mark(7 + revisions, to_mib));
            assert_eq!(checked.is_ok(), is_allowed, "{revisions} {to_mib}");
        }
    }
}
