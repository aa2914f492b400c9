//! What ships beside the binary: the chart, its alerts, the health check and the manual's links.
//! These need hack/tools, and no Kubernetes.
#![cfg(test)]

mod alerts;
mod argo;
mod dockerfile;
mod links;
mod promises;
mod release;
mod values;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: impl AsRef<Path>) -> String {
    let path = root().join(path);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// In the checkout. Returns the output, or on failure all that was printed.
fn run(program: &str, args: &[&str]) -> Result<String, String> {
    let output = Command::new(program)
        .args(args)
        .current_dir(root())
        .output();
    let output = output.unwrap_or_else(|error| panic!("{program}: {error}; run hack/tools"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => Err(text(&output.stdout) + &text(&output.stderr)),
    }
}

/// The chart's objects, without the CRDs.
fn render(flags: &[&str]) -> Result<Vec<Value>, String> {
    let command = [
        "template",
        "test",
        "charts/etcd-operator",
        "--set=crds.install=false",
    ];
    let yaml = run("helm", &[&command, flags].concat())?;
    Ok(serde_saphyr::from_multiple(&yaml).unwrap())
}

fn find<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = objects.iter().find(|it| it["kind"] == kind);
    found.unwrap_or_else(|| panic!("there is no {kind}"))
}
