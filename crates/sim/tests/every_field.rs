//! Sets each field of the EtcdCluster's schema to a plausible, an extreme and an impossible value,
//! and takes it back. No admission rule shields the planner here, but those against a change.

#![expect(clippy::unwrap_used, reason = "helpers fail by panicking too")]

use api::{EtcdCluster, EtcdClusterSpec};
use kube::CustomResourceExt;
use serde_json::{Value, json};
use sim::Sim;

/// The API server refuses to change these, or to take them back.
const FROZEN: &[&str] = &["storage.medium", "tls", "auth"];

/// `(path, value)`, where the value stands at the top of the path, for each field below `schema`.
fn edits(path: &str, schema: &Value) -> Vec<(String, Value)> {
    if FROZEN.contains(&path) {
        return Vec::new();
    }
    let wrap = |below: Vec<(String, Value)>, wrap: &dyn Fn(Value) -> Value| {
        Vec::from_iter(below.into_iter().map(|(path, value)| (path, wrap(value))))
    };
    if let Some(fields) = schema["properties"].as_object() {
        let each = fields.iter().flat_map(|(name, field)| {
            let below = edits(format!("{path}.{name}").trim_start_matches('.'), field);
            wrap(below, &|value| {
                let mut object = least(schema);
                object[name] = value;
                object
            })
        });
        return each.collect();
    }
    if schema["items"].is_object() {
        return wrap(edits(path, &schema["items"]), &|it| json!([it]));
    }
    if schema["additionalProperties"].is_object() {
        let key = if path.starts_with("resources") {
            "memory"
        } else {
            "pool"
        };
        return wrap(
            edits(path, &schema["additionalProperties"]),
            &|it| json!({key: it}),
        );
    }
    Vec::from_iter(values(path, schema).into_iter().map(|it| (path.into(), it)))
}

/// With only the fields that are required.
fn least(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten();
    match schema["type"].as_str() {
        Some("object") => Value::from_iter(required.map(|it| {
            let name = it.as_str().unwrap();
            (name, least(&schema["properties"][name]))
        })),
        Some("array") => json!([least(&schema["items"])]),
        _ => values("", schema).remove(0),
    }
}

fn values(path: &str, schema: &Value) -> Vec<Value> {
    let text =
        |plausible: &str, extreme: &str| json!([plausible, extreme, "$(no) such/../thing é"]);
    let all = match (path.rsplit('.').next().unwrap(), schema["type"].as_str()) {
        _ if schema["enum"].is_array() => schema["enum"].clone(),
        ("replicas", _) => json!([5, 15, 1]),
        ("version", _) => json!(["3.7.5", "3.5.37", "3.99.0"]),
        ("schedule", _) => text("@daily", "* * * * *"),
        ("unreachableAfter" | "maxAge" | "flushInterval", _) => text("5m", "999999d"),
        _ if schema["x-kubernetes-int-or-string"] == true => json!(["2Gi", "8Ei", "1m"]),
        (_, Some("object")) => {
            json!([{"nodeSelector": {"pool": "1"}}, {"nodeSelector": {"pool": "none"}}, {"no": "field"}])
        }
        (_, Some("integer")) => json!([3, i32::MAX, 0]),
        (_, Some("boolean")) => json!([true, false]),
        _ => text("pool", &"x".repeat(63)),
    };
    all.as_array().unwrap().clone()
}

#[test]
fn the_cluster_keeps_serving_and_ends_ready() {
    let crd = json!(EtcdCluster::crd());
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let start = Sim::new(1, 3).settle().recording();
    let original = start.spec().unwrap().clone();
    let (mut tried, mut failures) = (std::collections::BTreeSet::new(), Vec::new());
    for (path, edit) in edits("", schema) {
        let top = path.split('.').next().unwrap();
        let mut spec = json!(original);
        spec[top] = edit[top].clone();
        let Ok(spec) = serde_json::from_value::<EtcdClusterSpec>(spec) else {
            continue;
        };
        tried.insert(path.clone());
        let (mut sim, mut was_down) = (start.clone(), false);
        for spec in [spec, original.clone()] {
            sim = sim.edited(spec);
            for _ in 0..90 {
                sim = sim.run_for(1);
                was_down |= !sim.is_available();
            }
        }
        let end = sim.try_settle();
        if was_down || end.violation().is_some() || !end.has_converged() {
            failures.push(format!(
                "{path}: {} (down: {was_down}, {:?}, {:?})",
                edit[top],
                end.violation(),
                end.status().conditions[0].message
            ));
        }
    }
    let all = std::collections::BTreeSet::from_iter(edits("", schema).into_iter().map(|it| it.0));
    assert_eq!(
        tried, all,
        "some field was never given a value that decodes"
    );
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
