//! Tables of what the planner makes of one observation, and the rules that its source keeps to.

// Helpers are test code too.
#![allow(clippy::unwrap_used)]

mod consent;
mod diagnosis;
mod gate;
mod layers;
mod pod_status;
mod scene;
mod spec;
