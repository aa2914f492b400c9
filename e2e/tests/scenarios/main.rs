//! Scenarios that keep to a namespace of their own, and so run side by side.

mod admission;
mod children;
mod create;
mod edits;
mod scale;
mod snapshots;
