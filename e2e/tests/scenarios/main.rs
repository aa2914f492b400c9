//! Scenarios that keep to a namespace of their own, and so run side by side.

mod admission;
mod auth;
mod backups;
mod children;
mod create;
mod deletions;
mod disks;
mod edits;
mod examples;
mod later_releases;
mod maintenance;
mod manual;
mod membership;
mod migration;
mod monitoring;
mod plugin;
mod point_in_time;
mod recovery;
mod scale;
mod snapshots;
mod templates;
mod tls;
mod users;
mod versions;
mod voters;
mod workload_identity;
