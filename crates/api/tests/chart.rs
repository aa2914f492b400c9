//! The chart's CRDs and the API reference are generated.
//! `UPDATE_CRDS=1 cargo test --workspace --test chart` rewrites them.

mod reference;

use std::{env, fs, path::Path};

use serde_json::Value;

#[test]
fn the_chart_holds_the_current_crds() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../charts/etcd-operator/files");
    for crd in api::crds() {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap();
        let file = folder.join(format!("{plural}.yaml"));
        let yaml = serde_saphyr::to_string(&crd).unwrap();
        let text = format!("# Generated from crates/api. Do not edit.\n{yaml}");
        if env::var_os("UPDATE_CRDS").is_some() {
            fs::write(&file, &text).unwrap();
        }
        let current = fs::read_to_string(&file).unwrap() == text;
        assert!(
            current,
            "{plural} is out of date; run this test with UPDATE_CRDS=1"
        );
    }
}

#[test]
fn the_manual_holds_the_current_reference() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/api.md");
    let page = reference::page();
    if env::var_os("UPDATE_CRDS").is_some() {
        fs::write(&file, &page).unwrap();
    }
    assert!(
        fs::read_to_string(&file).unwrap() == page,
        "docs/api.md is out of date; run this test with UPDATE_CRDS=1"
    );
}

#[test]
fn every_field_has_a_description() {
    fn check(path: &str, schema: &Value) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            assert!(field["description"].is_string(), "{path}");
            check(&path, field);
        }
    }
    for crd in api::crds() {
        check("", &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    }
}
