//! Writes docs/api.md. The CRDs give the fields and their limits; the types' own schemas give the
//! names, which the CRDs have lost.

use std::collections::BTreeSet;

use api::{
    EtcdCluster, EtcdDefrag, EtcdDefragPolicy, EtcdKeyRestore, EtcdMember, EtcdRecovery,
    EtcdSnapshot, EtcdUser,
};
use schemars::{JsonSchema, schema_for};
use serde_json::{Value, json};

const HEAD: &str = "# API reference

<!-- Generated from crates/api. Do not edit. -->

Every kind is namespaced, in `etcd-operator.cozystack.io/v1alpha2`. Fields in **bold** are required. Types in *italics* are
Kubernetes' own, which `kubectl explain` describes. Rules that span fields are checked when you apply, and a refusal names the fix.
";

pub fn page() -> String {
    let mut page = Page::default();
    page.kind::<EtcdCluster>();
    page.kind::<EtcdUser>();
    page.kind::<EtcdSnapshot>();
    page.kind::<EtcdRecovery>();
    page.kind::<EtcdKeyRestore>();
    page.kind::<EtcdDefrag>();
    page.kind::<EtcdDefragPolicy>();
    page.kind::<EtcdMember>();
    assert_eq!(page.kinds.len(), api::crds().len(), "a kind is missing");
    format!("{HEAD}\n{}\n{}", page.kinds.join(", "), page.text)
}

#[derive(Default)]
struct Page {
    text: String,
    kinds: Vec<String>,
    /// A type that several fields share is described once.
    described: BTreeSet<String>,
    /// The types of the current kind, by name.
    definitions: Value,
    /// New types that the current table links to, with their part of the CRD.
    waiting: Vec<(String, Value)>,
}

impl Page {
    fn kind<K: JsonSchema>(&mut self) {
        let (name, types) = (K::schema_name(), json!(schema_for!(K)));
        let mut crds = api::crds().into_iter();
        let crd = crds.find(|it| it["spec"]["names"]["kind"] == *name);
        let crd = crd.expect("every kind has a CRD");
        let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        self.kinds.push(link(&name));
        self.text += &format!("\n## {name}\n\n{}\n", prose(&root["description"]));
        self.definitions = types["$defs"].clone();
        self.table(root, &types);
    }

    /// And after it, those of its new types.
    fn table(&mut self, schema: &Value, types: &Value) {
        self.text += "\n| Field | Type | Meaning |\n|---|---|---|\n";
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let required = schema["required"].as_array();
            let mark = match required.is_some_and(|it| it.contains(&json!(name))) {
                true => "**",
                false => "",
            };
            let kind = self.type_of(field, &types["properties"][name]);
            let meaning = prose(&field["description"]) + &limits(field);
            self.text += &format!("| {mark}`{name}`{mark} | {kind} | {meaning} |\n");
        }
        for (name, schema) in std::mem::take(&mut self.waiting) {
            self.text += &format!("\n### {name}\n");
            self.table(&schema, &self.definitions[&name].clone());
        }
    }

    fn type_of(&mut self, schema: &Value, types: &Value) -> String {
        // An optional field is any of its type and null.
        let types = types["anyOf"].get(0).unwrap_or(types);
        let name = types["$ref"].as_str().and_then(|it| it.rsplit('/').next());
        if let Some(choices) = schema["enum"].as_array() {
            return Vec::from_iter(choices.iter().map(code)).join(", ");
        }
        match (name, schema["type"].as_str().unwrap_or("number or string")) {
            (Some(name), _) if name.starts_with("io.k8s.") => {
                format!("*{}*", name.rsplit('.').next().unwrap_or(name))
            }
            (Some(name), "object") if schema["properties"].is_object() => {
                if self.described.insert(name.into()) {
                    self.waiting.push((name.into(), schema.clone()));
                }
                link(name)
            }
            (_, "array") => format!(
                "list of {}",
                self.type_of(&schema["items"], &types["items"])
            ),
            (_, "object") if schema["additionalProperties"].is_object() => {
                let key = "additionalProperties";
                format!("map of {}", self.type_of(&schema[key], &types[key]))
            }
            (_, plain) => plain.into(),
        }
    }
}

fn link(name: &str) -> String {
    format!("[{name}](#{})", name.to_lowercase())
}

fn code(value: &Value) -> String {
    match value.as_str() {
        Some(text) if !text.is_empty() => format!("`{text}`"),
        _ => format!("`{value}`"),
    }
}

/// Markdown would take `<name>` for a tag, and `|` for the end of a cell.
fn prose(text: &Value) -> String {
    let parts = text.as_str().unwrap_or_default().split('`').enumerate();
    let escaped = parts.map(|(index, part)| match index % 2 {
        0 => part.replace('<', "\\<").replace('*', "\\*"),
        _ => part.into(),
    });
    Vec::from_iter(escaped).join("`").replace('|', "\\|")
}

fn limits(field: &Value) -> String {
    let words = [
        ("default", "Default"),
        ("minimum", "At least"),
        ("maximum", "At most"),
    ];
    let told = words.into_iter().filter_map(|(key, words)| {
        let value = field.get(key).filter(|it| !it.is_object())?;
        let value = value.as_f64().map_or(code(value), |it| format!("`{it}`"));
        Some(format!(" {words} {value}."))
    });
    told.collect()
}
