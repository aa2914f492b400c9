//! Holds each crate to the crates that it may use.

use std::process::Command;

use serde_json::Value;

const MAY_USE: &[(&str, &str)] = &[
    ("manager", "agent operator plugin"),
    (
        "plugin",
        "api backup forecast membership observe plan pod tls",
    ),
    ("operator", "api membership observe plan tls"),
    ("observe", "api membership plan tls"),
    ("forecast", "api plan tls"),
    ("plan", "api backup pod tls"),
    ("pod", "api backup"),
    ("agent", "backup formats membership tls transport"),
    ("formats", "backup transport"),
    ("api", "version"),
    ("backup", "version"),
    ("membership", "keyhash tls"),
    ("keyhash", ""),
    ("tls", ""),
    ("transport", ""),
    ("version", ""),
    ("sim", "api backup forecast plan tls"),
    ("e2e", "api"),
];

/// These decide or build, and do no I/O.
const PURE: &[&str] = &[
    "api", "backup", "forecast", "keyhash", "plan", "pod", "sim", "tls", "version",
];
const IO: &[&str] = &["aws-sdk-s3", "etcd-client", "tokio"];

#[test]
fn each_crate_uses_only_what_it_may() {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).output();
    let metadata: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    assert_eq!(packages.len(), MAY_USE.len());
    for package in packages {
        let name = package["name"].as_str().unwrap();
        let (_, allowed) = MAY_USE.iter().find(|(row, _)| *row == name).unwrap();
        let all = package["dependencies"].as_array().unwrap().iter();
        for dependency in all.filter(|dependency| dependency["kind"].is_null()) {
            let used = dependency["name"].as_str().unwrap();
            let is_allowed = match used {
                _ if dependency["path"].is_string() => allowed.split(' ').any(|it| it == used),
                "kube" if PURE.contains(&name) => {
                    !dependency["features"].to_string().contains("client")
                }
                "kube" => name != "agent",
                _ => !(PURE.contains(&name) && IO.contains(&used)),
            };
            assert!(is_allowed, "{name} may not use {used}");
        }
    }
}
