//! When planned work may begin.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MaintenanceWindow {
    /// When it opens. Five cron fields or a name such as @daily: in UTC, or after
    /// CRON_TZ=Europe/Berlin.
    #[schemars(length(min = 1, max = 128))]
    pub schedule: String,
    /// How long it stays open, such as 3h. At least 1m.
    #[schemars(length(max = 32))]
    pub duration: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MaintenanceStatus {
    /// The work that waits for a window.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<String>,
    /// When the next window opens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_window: Option<Time>,
}
