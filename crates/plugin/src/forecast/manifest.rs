//! Reads a manifest, and has the API server say what applying it would store.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use api::EtcdCluster;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube::core::DeserializeGuard;
use plan::{Observed, SecretView};
use serde::Serialize;
use serde_json::{Value, json};

use crate::args::{self, Plan};
use crate::kubernetes::{Kubernetes, first_line, words};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct Manifest {
    pub clusters: Vec<Value>,
    secrets: Vec<Secret>,
}

impl Manifest {
    pub async fn read(path: &Path) -> Result<Self> {
        let text = match path == Path::new("-") {
            true => crate::terminal::read(|| std::io::read_to_string(std::io::stdin())).await,
            false => std::fs::read_to_string(path),
        };
        let manifest = text.map_err(Into::into).and_then(|text| Self::parse(&text));
        manifest.with_context(|| format!("cannot use {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(text)
            .map_err(|error| anyhow!("it is not YAML ({})", first_line(error)))?;
        let documents = documents
            .into_iter()
            .flat_map(|it| match it["items"].as_array() {
                Some(items) => items.clone(),
                None => vec![it],
            });
        let (mut clusters, mut secrets) = (Vec::new(), Vec::new());
        for document in documents {
            match document["kind"].as_str() {
                Some("EtcdCluster") => clusters.push(document),
                Some("Secret") => {
                    let name = document["metadata"]["name"].to_string();
                    let secret = serde_json::from_value(document);
                    secrets.push(secret.map_err(|_| anyhow!("Secret {name} is malformed; its data must be base64, and its stringData text"))?);
                }
                _ => {}
            }
        }
        ensure!(!clusters.is_empty(), "it holds no EtcdCluster");
        Ok(Self { clusters, secrets })
    }

    /// A new cluster often comes with its password or its certificates.
    pub fn add_secrets(&self, seen: &mut Observed) {
        let is_here = |it: &&Secret| it.namespace().is_none_or(|it| it == seen.namespace);
        for mut secret in self.secrets.iter().filter(is_here).cloned() {
            let typed = secret.string_data.take().into_iter().flatten();
            let typed = typed.map(|(key, text)| (key, ByteString(text.into())));
            secret.data.get_or_insert_default().extend(typed);
            let mut view = SecretView::from(&secret);
            let all = &mut seen.objects.secrets;
            if let Some(index) = all.iter().position(|it| it.meta.name == view.meta.name) {
                let stored = Arc::unwrap_or_clone(all.remove(index));
                view.entries = stored.entries.into_iter().chain(view.entries).collect();
                view.meta = stored.meta;
            }
            all.push(view.into());
        }
    }
}

/// The namespace and the name that a document is for.
pub fn place(kube: &Kubernetes, document: &Value) -> Result<(Kubernetes, String)> {
    let metadata = &document["metadata"];
    let name = metadata["name"]
        .as_str()
        .context("an EtcdCluster has no metadata.name; give it one")?;
    let name = args::name(name).map_err(|why| anyhow!("EtcdCluster {name:?}: {why}"))?;
    let namespace = metadata["namespace"].as_str().filter(|it| !it.is_empty());
    match (namespace, &kube.global.namespace) {
        (Some(own), Some(asked)) if own != asked => {
            bail!("EtcdCluster {name} is for the namespace {own}, not {asked}; leave -n out")
        }
        (own, _) => Ok((kube.within(own.unwrap_or(&kube.namespace))?, name)),
    }
}

/// The object as it would be stored, or admission's refusal.
pub async fn admit(
    kube: &Kubernetes,
    args: &Plan,
    name: &str,
    document: &Value,
    live: Option<&EtcdCluster>,
) -> Result<Result<EtcdCluster, String>> {
    let mut params = PatchParams::apply(&args.field_manager)
        .dry_run()
        .validation_strict();
    let patch = match live.filter(|_| !args.server_side) {
        Some(live) => {
            let last = live.annotations().get(LAST_APPLIED);
            let last = last
                .and_then(|it| serde_json::from_str(it).ok())
                .unwrap_or_default();
            Patch::Merge(client_side_patch(&last, document))
        }
        None => {
            params.force = args.force_conflicts;
            Patch::Apply(document.clone())
        }
    };
    let api = kube.api::<DeserializeGuard<EtcdCluster>>();
    let described = kube.describe::<EtcdCluster>(name);
    match observe::bounded(api.patch(name, &params, &patch)).await {
        Ok(stored) => Ok(stored
            .0
            .map_err(|it| format!("the operator cannot read this value: {}", it.error))),
        Err(observe::Error::Api(kube::Error::Api(status)))
            if is_verdict(status.code, &status.message) =>
        {
            Ok(Err(without_quotation(&status.message)))
        }
        Err(error) => bail!("cannot try {described} as a dry run: {}", words(&error)),
    }
}

/// As opposed to a lack of rights, or a failure of the server's.
pub fn is_verdict(code: u16, message: &str) -> bool {
    match code {
        400 | 409 | 413 | 422 => true,
        403 => !message.contains(" in API group "),
        // An apply with an unknown field or a wrong type.
        500 => message.contains("typed patch object"),
        _ => false,
    }
}

/// The server quotes the whole patched object before it names an unknown field.
fn without_quotation(message: &str) -> String {
    let cause = message.rsplit_once("strict decoding error: ");
    cause.map_or(message, |(_, cause)| cause).into()
}

/// As `kubectl apply` has it: the manifest, and a null for each field that only the last one had.
fn client_side_patch(last: &Value, new: &Value) -> Value {
    let (Some(last), Some(new)) = (last.as_object(), new.as_object()) else {
        return new.clone();
    };
    let gone = last.iter().filter(|(key, _)| !new.contains_key(*key));
    // kubectl records these two even where the manifest had neither.
    let gone = gone
        .filter(|(key, it)| *key != "namespace" && !(*key == "annotations" && **it == json!({})));
    let kept = new.iter().map(|(key, value)| {
        (
            key.clone(),
            client_side_patch(last.get(key).unwrap_or(&Value::Null), value),
        )
    });
    Value::Object(
        gone.map(|(key, _)| (key.clone(), Value::Null))
            .chain(kept)
            .collect(),
    )
}

#[derive(Serialize)]
pub struct Change {
    pub field: String,
    from: Value,
    to: Value,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value: &Value| match value {
            Value::Null => "(unset)".into(),
            Value::String(text) => text.clone(),
            value => value.to_string(),
        };
        write!(f, "{} -> {}", show(&self.from), show(&self.to))
    }
}

pub fn changes(old: &EtcdCluster, new: &EtcdCluster) -> Vec<Change> {
    differences("spec".into(), &json!(old.spec), &json!(new.spec))
}

fn differences(field: String, from: &Value, to: &Value) -> Vec<Change> {
    let all = [from, to]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|it| it.keys());
    let keys = BTreeSet::from_iter(all);
    if from == to {
        Vec::new()
    } else if keys.is_empty() {
        let (from, to) = (from.clone(), to.clone());
        vec![Change { field, from, to }]
    } else {
        let each = keys
            .into_iter()
            .map(|key| differences(format!("{field}.{key}"), &from[key], &to[key]));
        each.flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_last_apply_set_is_taken_away() {
        let last = json!({"metadata": {"name": "a", "namespace": "n", "annotations": {}}, "spec": {"a": 1, "b": {"c": 1, "d": 1}}});
        let new = json!({"metadata": {"name": "a"}, "spec": {"b": {"c": 2}}});
        let patch =
            json!({"metadata": {"name": "a"}, "spec": {"a": null, "b": {"c": 2, "d": null}}});
        assert_eq!(client_side_patch(&last, &new), patch);
        assert_eq!(client_side_patch(&Value::Null, &new), new);
        let changes = differences("spec".into(), &last["spec"], &new["spec"]);
        let changes = Vec::from_iter(changes.iter().map(|it| format!("{} {it}", it.field)));
        assert_eq!(
            changes,
            [
                "spec.a 1 -> (unset)",
                "spec.b.c 1 -> 2",
                "spec.b.d 1 -> (unset)"
            ]
        );
    }

    #[test]
    fn clusters_are_found_among_other_documents() {
        let text = "---\n# none\n---\nkind: Service\n---\nkind: EtcdCluster\n---\n{kind: List, items: [{kind: EtcdCluster}]}\n";
        assert_eq!(Manifest::parse(text).unwrap().clusters.len(), 2);
        for text in [
            "",
            "7",
            "[1]",
            "kind: Secret\nstringData: {password: hunter2\n",
        ] {
            let error = Manifest::parse(text).err().unwrap();
            assert!(!format!("{error:#}").contains("hunter2"));
        }
    }
}
