//! Runs the built binary, and the simulator's model, against real etcd and stores on loopback.
//!
//! Needs `curl`, and the `ETCD_BINARIES` and `minio` that `hack/env.sh` points to.

#![expect(clippy::unwrap_used, reason = "fixtures fail by panicking too")]

mod cluster;
mod emulator;
mod etcd;
mod gateway;
mod minio;
mod process;
mod relay;
mod run;
mod shelf;

mod attempts;
mod awkward;
mod clouds;
mod conformance;
mod contract;
mod damage;
mod divergence;
mod downgrade;
mod faults;
mod folders;
mod foreign;
mod identity;
mod log;
mod peers;
mod probes;
mod restore;
mod retention;
mod s3;
mod stores;
mod survivor;
mod volume;
mod voters;
mod watch;
mod years;
