//! What etcd does at a start, before it serves. Its flags take both answers from annotations, which
//! the kubelet reads at each start of the container. So they can change without a restart.

use api::{MemberSettings, Version, names};
use k8s_openapi::api::core::v1::EnvVar;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::hardening::from_annotation;
use crate::metadata::{annotate, annotation};
use crate::{flags, template};

pub(crate) const VARIABLES: [&str; 2] = ["OPERATOR_START_CHECK", "OPERATOR_START_DEFRAG"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StartTasks {
    /// It compares its data with its peers', each of which stops to read its whole database.
    pub check: bool,
    pub defragment: bool,
}

impl Default for StartTasks {
    fn default() -> Self {
        Self {
            check: true,
            defragment: false,
        }
    }
}

impl StartTasks {
    /// None for a Pod whose flags are fixed, as an earlier release or another operator made it.
    pub fn of(pod: &ObjectMeta) -> Option<Self> {
        Some(Self {
            check: annotation(pod, names::START_CHECK_ANNOTATION)? == "true",
            defragment: annotation(pod, names::START_DEFRAG_ANNOTATION)? != "0",
        })
    }

    /// The second is the least that a defragmentation must give back, in MB. 0 turns it off.
    pub fn annotations(self) -> [(&'static str, String); 2] {
        [
            (names::START_CHECK_ANNOTATION, self.check.to_string()),
            (
                names::START_DEFRAG_ANNOTATION,
                u8::from(self.defragment).to_string(),
            ),
        ]
    }

    pub fn write_to(self, pod: &mut ObjectMeta) {
        for (key, value) in self.annotations() {
            annotate(pod, key, value);
        }
    }
}

/// False if the user sets etcd's flag for that, or may do so through `envFrom`: etcd exits if it
/// gets the setting twice.
pub fn can_defragment_at_start(settings: &MemberSettings) -> bool {
    let is_that_flag = |name: &str| name.contains("bootstrap-defrag-threshold");
    let etcd = template::etcd_container(&settings.pod_template);
    let variables = etcd
        .and_then(|it| it["env"].as_array())
        .into_iter()
        .flatten();
    let mut variables = variables.filter_map(|it| it["name"].as_str());
    !flags::extra(&settings.options)
        .keys()
        .any(|it| is_that_flag(it))
        && !variables.any(|it| is_that_flag(&flags::canonical(it)))
        && etcd.is_none_or(|it| it["envFrom"].is_null())
}

pub(crate) fn variables() -> [EnvVar; 2] {
    [
        from_annotation(VARIABLES[0], names::START_CHECK_ANNOTATION),
        from_annotation(VARIABLES[1], names::START_DEFRAG_ANNOTATION),
    ]
}

/// etcd's `CompactHashCheck` stays off. A member forgets its hashes when it restarts, and the leader
/// would then have it read its whole database every minute, until the next compaction.
pub(crate) fn flags(settings: &MemberSettings) -> Vec<String> {
    let [check, defrag] = VARIABLES;
    let version = Version::parse(&settings.version).unwrap_or(Version(3, 6, 0));
    let (check_flag, prefix) = match version < Version(3, 6, 0) {
        true => ("experimental-initial-corrupt-check", "experimental-"),
        false => ("feature-gates=InitialCorruptCheck", ""),
    };
    let mut flags = vec![format!("--{check_flag}=$({check})")];
    if can_defragment_at_start(settings) {
        flags.push(format!(
            "--{prefix}bootstrap-defrag-threshold-megabytes=$({defrag})"
        ));
    }
    flags
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_users_own_setting_is_never_given_twice() {
        let in_etcd = |mut container: serde_json::Value| {
            container["name"] = "etcd".into();
            json!({"podTemplate": {"spec": {"containers": [container]}}})
        };
        for (mut settings, has_ours) in [
            (in_etcd(json!({"env": [{"name": "GOGC"}]})), true),
            (
                in_etcd(json!({"env": [{"name": "ETCD_BOOTSTRAP_DEFRAG_THRESHOLD_MEGABYTES"}]})),
                false,
            ),
            (
                in_etcd(json!({"envFrom": [{"configMapRef": {"name": "a"}}]})),
                false,
            ),
            (
                json!({"options": {"extraFlags": {"--experimental-bootstrap-defrag-threshold-megabytes": 9}}}),
                false,
            ),
        ] {
            settings["version"] = "3.6.18".into();
            let flags = flags(&serde_json::from_value(settings).unwrap()).concat();
            assert_eq!(flags.contains("bootstrap-defrag"), has_ours, "{flags}");
        }
    }
}
