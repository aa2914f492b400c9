//! Turns the Rust types into CustomResourceDefinitions.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::admission::{self, Schema};
use crate::{
    EtcdCluster, EtcdDefrag, EtcdDefragPolicy, EtcdKeyRestore, EtcdMember, EtcdRecovery,
    EtcdSnapshot, EtcdUser,
};

/// Every CustomResourceDefinition, with its admission rules.
pub fn crds() -> Vec<Value> {
    vec![
        crd::<EtcdCluster>(admission::cluster),
        crd::<EtcdDefrag>(admission::defrag),
        crd::<EtcdDefragPolicy>(admission::defrag_policy),
        crd::<EtcdKeyRestore>(admission::key_restore),
        crd::<EtcdMember>(admission::member),
        crd::<EtcdRecovery>(admission::recovery),
        crd::<EtcdSnapshot>(admission::snapshot),
        crd::<EtcdUser>(admission::user),
    ]
}

fn crd<K: CustomResourceExt>(add_rules: fn(&mut Schema)) -> Value {
    let mut crd = json!(K::crd());
    let root = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    tidy(root);
    let conditions = &mut root["properties"]["status"]["properties"]["conditions"];
    conditions["x-kubernetes-list-type"] = json!("map");
    conditions["x-kubernetes-list-map-keys"] = json!(["type"]);
    add_rules(&mut Schema(root));
    crd
}

fn tidy(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else {
        return;
    };
    // Without `nullable`, the API server drops an empty `tls:` line instead of storing a null.
    fields.remove("nullable");
    if let Some(Value::Array(choices)) = fields.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(text)) = fields.get_mut("description") {
        *text = first_paragraph(text);
    }
    for child in ["items", "additionalProperties"] {
        fields.get_mut(child).into_iter().for_each(tidy);
    }
    if let Some(Value::Object(properties)) = fields.get_mut("properties") {
        properties.values_mut().for_each(tidy);
    }
}

/// Kubernetes' own types carry pages of text, which would outgrow what `kubectl apply` can store.
fn first_paragraph(text: &str) -> String {
    let paragraph = text.split("\n\n").next().unwrap_or_default();
    paragraph.replace('\n', " ")
}
