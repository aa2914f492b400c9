//! A model of Kubernetes and etcd that drives the real planner through faults.
//!
//! One seed fixes a whole run. The invariants speak only of the model's own truth, never of what
//! the planner believes, and are checked after every event.

mod accounts;
mod api_server;
mod backups;
mod events;
mod inheritance;
mod invariants;
mod kubelet;
mod maintenance;
mod operator;
mod outsiders;
mod pki;
mod places;
mod probes;
pub mod raft;
mod record;
pub mod replay;
mod requests;
mod run;
mod security;
mod voters;
mod world;

pub use backups::Backups;
pub use events::Event;
pub use invariants::Violation;
pub use maintenance::Maintenance;
pub use operator::Mishap;
pub use outsiders::Others;
pub use places::Places;
pub use run::Sim;
pub use run::script::{Move, harsh_script, random_script};
pub use security::{Security, Source};
pub use world::Sabotage;
