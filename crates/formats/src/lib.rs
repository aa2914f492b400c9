//! Reads and writes etcd's private files: its bbolt database, its log and its raft snapshots.
//! etcd promises nothing about these formats. They are known up to [`backup::NEWEST_TESTED`].

pub mod bbolt;
pub mod buckets;
mod contents;
pub mod keys;
pub mod raft_snapshot;
pub mod wal;

pub use contents::Contents;
