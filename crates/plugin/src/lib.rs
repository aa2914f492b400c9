//! `kubectl etcd`.
