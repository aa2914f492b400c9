//! Scenarios that disturb the operator, the nodes or DNS, and so run one at a time.

mod certificates;
mod chaos;
mod demo;
mod nodes;
mod objects;
mod operator;
mod places;
mod platform;
mod shards;
mod site;
mod span;
mod status;
mod takeover;
mod upgrade;
