//! The flags and variables that users add to etcd's.

use std::collections::BTreeMap;

use api::Options;

/// By the start of a flag's name, with why it is refused.
const REFUSED: &[(&[&str], &str)] = &[
    (
        &[
            "data-dir",
            "wal-dir",
            "config-file",
            "listen-",
            "advertise-",
            "initial-advertise-",
            "initial-cluster",
            "discovery",
            "proxy",
        ],
        "the operator sets a member's identity and URLs",
    ),
    (
        &["force-new-cluster", "unsafe-", "strict-reconfig-check"],
        "it can lose acknowledged writes",
    ),
    (
        &[
            "cert-file",
            "key-file",
            "trusted-ca-file",
            "client-cert-",
            "client-key-file",
            "auto-tls",
            "peer-cert-",
            "peer-key-file",
            "peer-trusted-ca-file",
            "peer-client-",
            "peer-auto-tls",
        ],
        "certificates come from spec.tls",
    ),
    (
        &["log-outputs", "log-format", "logger"],
        "the operator reads etcd's termination message to tell a bad disk from a bad flag",
    ),
    (
        &["quota-backend-bytes", "snapshot-count", "auto-compaction-"],
        "it has a field of its own in spec.options",
    ),
];
const REFUSED_WHOLE: &[&str] = &["name", "version", "help", "h"];

pub(crate) fn canonical(typed: &str) -> String {
    typed
        .trim()
        .trim_start_matches('-')
        .replace('_', "-")
        .to_ascii_lowercase()
}

/// By their names without dashes.
pub fn extra(options: &Options) -> BTreeMap<String, String> {
    let flags = options.extra_flags.iter();
    flags
        .map(|(name, value)| (canonical(name), value.clone()))
        .collect()
}

fn refusal(flag: &str) -> Option<&'static str> {
    let by_start = REFUSED
        .iter()
        .find(|(starts, _)| starts.iter().any(|start| flag.starts_with(start)));
    by_start.map(|(_, why)| *why).or(REFUSED_WHOLE
        .contains(&flag)
        .then_some("it is the operator's to set"))
}

pub fn check(options: &Options) -> Result<(), String> {
    for typed in options.extra_flags.keys() {
        let flag = canonical(typed);
        let is_name = !flag.is_empty()
            && flag
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '-');
        let fault = match refusal(&flag) {
            _ if !is_name => "is no flag's name; write each flag as name: value".into(),
            Some(why) => format!("is refused, since {why}; remove it"),
            None if options
                .extra_flags
                .keys()
                .any(|other| other != typed && canonical(other) == flag) =>
            {
                "is given twice; keep one".into()
            }
            None => continue,
        };
        return Err(format!("spec.options.extraFlags: {typed:?} {fault}"));
    }
    Ok(())
}

/// Why a variable may not be set. etcd reads `ETCD_X_Y` as `--x-y`, and exits if it gets both.
pub(crate) fn check_variable(name: &str, options: &Options) -> Result<(), String> {
    if ["PEERS", "STATE", crate::etcd::NAMESPACE_VARIABLE].contains(&name)
        || crate::start::VARIABLES.contains(&name)
    {
        return Err("is the operator's own; remove it".into());
    }
    let Some(flag) = name.strip_prefix("ETCD_").map(canonical) else {
        return Ok(());
    };
    let is_ours = ["feature-gates", "experimental-initial-corrupt-check"].contains(&&*flag);
    match refusal(&flag) {
        Some(why) => Err(format!("is refused, since {why}; remove it")),
        None if extra(options).contains_key(&flag) => Err(format!(
            "is also in spec.options.extraFlags as {flag}; keep one"
        )),
        None if is_ours => Err(format!(
            "would clash with the operator's own flag; put {flag} in spec.options.extraFlags"
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(flags: serde_json::Value) -> Options {
        serde_json::from_value(serde_json::json!({"extraFlags": flags})).unwrap()
    }

    #[test]
    fn flags_are_taken_as_people_type_them() {
        let typed = options(
            serde_json::json!({"--max-txn-ops": 256, " Enable_Pprof": true, "-cipher-suites": ["a", "b"], "cors": null}),
        );
        let clean = options(
            serde_json::json!({"max-txn-ops": "256", "enable-pprof": "true", "cipher-suites": "a,b"}),
        );
        assert_eq!((check(&typed), extra(&typed)), (Ok(()), clean.extra_flags));
    }

    #[test]
    fn what_would_break_a_member_is_refused_as_flag_and_as_variable() {
        for (flags, words) in [
            (
                serde_json::json!({"--force-new-cluster": true}),
                "acknowledged writes",
            ),
            (serde_json::json!({"Name": "x"}), "operator's to set"),
            (serde_json::json!({"max-txn-ops=5": ""}), "name: value"),
            (serde_json::json!({"--cors": "a", "cors": "b"}), "twice"),
            (
                serde_json::json!({"quota-backend-bytes": 1}),
                "spec.options",
            ),
        ] {
            assert!(
                check(&options(flags)).unwrap_err().contains(words),
                "{words}"
            );
        }
        let flags = options(serde_json::json!({"--log-level": "warn"}));
        assert!(
            check_variable("ETCD_LOG_LEVEL", &flags)
                .unwrap_err()
                .contains("keep one")
        );
        assert!(
            check_variable("ETCD_DATA_DIR", &flags)
                .unwrap_err()
                .contains("identity")
        );
        assert_eq!(check_variable("ETCD_MAX_TXN_OPS", &flags), Ok(()));
    }
}
