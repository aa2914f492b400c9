//! The parts of a spec that users write freely: templates and extra flags.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::{AdditionalMetadata, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Template {
    /// Labels and annotations, which change in place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: AdditionalMetadata,
    /// Merged over the operator's own. Lists are merged by name, and those without names are
    /// replaced. A field that is unknown blocks the change.
    #[serde(
        default,
        skip_serializing_if = "Map::is_empty",
        deserialize_with = "without_nulls"
    )]
    #[schemars(schema_with = "any_object")]
    pub spec: Map<String, Value>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// A YAML key with nothing after it means the same as no key.
fn without_nulls<'de, D: Deserializer<'de>>(from: D) -> Result<Map<String, Value>, D::Error> {
    fn strip(fields: &mut Map<String, Value>) {
        fields.retain(|_, value| !value.is_null());
        for value in fields.values_mut() {
            match value {
                Value::Object(fields) => strip(fields),
                Value::Array(items) => items
                    .iter_mut()
                    .filter_map(Value::as_object_mut)
                    .for_each(strip),
                _ => {}
            }
        }
    }
    let mut fields = Map::deserialize(from)?;
    strip(&mut fields);
    Ok(fields)
}

pub(crate) fn flags_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "maxProperties": 64, "additionalProperties": {"x-kubernetes-preserve-unknown-fields": true}})
}

/// Takes numbers and booleans without quotes, and a list as its items with commas between them.
pub(crate) fn flags_as_text<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    fn text(value: Value) -> String {
        match value {
            Value::String(text) => text,
            Value::Array(items) => Vec::from_iter(items.into_iter().map(text)).join(","),
            other => other.to_string(),
        }
    }
    let flags = without_nulls(from)?;
    Ok(flags
        .into_iter()
        .map(|(name, value)| (name, text(value)))
        .collect())
}
