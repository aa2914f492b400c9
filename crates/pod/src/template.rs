//! Merges a user's templates over the operator's Pods and claims, and says what is wrong with them.

use api::{MemberSettings, Template};
use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaimSpec, PodSpec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{AGENT_CONTAINER, DATA_DIR, ETCD_CONTAINER, flags, placement};

/// All of these go into each EtcdMember and into the cluster's status.
const MAX_BYTES: usize = 64 * 1024;

/// A template that has not passed its check changes nothing.
pub(crate) fn apply<T: Serialize + DeserializeOwned>(ours: T, theirs: &Map<String, Value>) -> T {
    if theirs.is_empty() {
        return ours;
    }
    let mut merged = json!(ours);
    merge(&mut merged, &theirs.clone().into());
    serde_json::from_value(merged).unwrap_or(ours)
}

/// The same, with the settings that some fields need beside them.
pub(crate) fn apply_to_pod(ours: PodSpec, theirs: &Map<String, Value>) -> PodSpec {
    let mut spec = apply(ours, theirs);
    // Otherwise the Pod would ask the node's DNS, which does not know the members' names.
    if spec.host_network == Some(true)
        && spec
            .dns_policy
            .as_deref()
            .is_none_or(|it| it == "ClusterFirst")
    {
        spec.dns_policy = Some("ClusterFirstWithHostNet".into());
    }
    // A Pod that names its node is never scheduled, and most volumes are made only then.
    if let Some(node) = spec.node_name.take().filter(|it| !it.is_empty()) {
        placement::require_node(&mut spec, node);
    }
    // The API server prefers the newer field, which may hold the operator's default.
    if spec.service_account.is_some() && !theirs.contains_key("serviceAccountName") {
        spec.service_account_name = spec.service_account.take();
    }
    spec
}

fn merge(ours: &mut Value, theirs: &Value) {
    // One volume may be mounted twice.
    let key = |item: &Value| {
        ["mountPath", "name", "conditionType"]
            .iter()
            .find_map(|it| item.get(it))
            .cloned()
    };
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            for (name, value) in theirs {
                merge(ours.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.iter().all(|it| key(it).is_some()) => {
            for item in theirs {
                match ours
                    .iter_mut()
                    .find(|own| key(own).is_some() && key(own) == key(item))
                {
                    // A variable cannot have both a value and a source.
                    Some(own) if item.get("value").or(item.get("valueFrom")).is_some() => {
                        *own = item.clone();
                    }
                    Some(own) => merge(own, item),
                    None => ours.push(item.clone()),
                }
            }
        }
        (ours, theirs) => *ours = theirs.clone(),
    }
}

pub(crate) fn etcd_container(template: &Template) -> Option<&Value> {
    let mut containers = template.spec.get("containers")?.as_array()?.iter();
    containers.find(|it| it["name"] == ETCD_CONTAINER)
}

/// The etcd container's image, if the template sets it.
pub fn image(template: &Template) -> Option<&str> {
    etcd_container(template)?["image"].as_str()
}

pub(crate) fn sets_resources(template: &Template, container: &str) -> bool {
    let containers = template.spec.get("containers").and_then(Value::as_array);
    containers.is_some_and(|all| {
        all.iter()
            .any(|it| it["name"] == container && !it["resources"].is_null())
    })
}

pub(crate) fn has_volume(template: &Template, name: &str) -> bool {
    let volumes = template.spec.get("volumes").and_then(Value::as_array);
    volumes.is_some_and(|all| all.iter().any(|it| it["name"] == name))
}

/// For the Pods that back up. `field` is the template's path in its object.
pub fn check_agent(template: &Template, field: &str) -> Result<(), String> {
    let check = || {
        let spec: PodSpec = decode(template)?;
        let ours = ["restartPolicy", "ephemeralContainers", "enableServiceLinks"];
        refuse_any(
            template,
            &ours,
            "the agent depends on the operator's value, so remove it",
        )?;
        spec.containers.iter().enumerate().try_for_each(|(index, it)| {
            let is_ours = it.name == AGENT_CONTAINER;
            if is_ours && (it.image.is_some() || it.command.is_some() || it.args.is_some()) {
                Err(format!(".containers[{index}] sets image, command or args, which are the operator's; remove them"))
            } else if !is_ours && it.image.is_none() {
                Err(format!(".containers[{index}] has no image; give a sidecar one, or name it {AGENT_CONTAINER} to change the operator's container"))
            } else {
                Ok(())
            }
        })
    };
    check().map_err(|why| format!("{field}.spec{why}"))
}

pub fn check(settings: &MemberSettings) -> Result<(), String> {
    flags::check(&settings.options)?;
    check_pod(settings).map_err(|why| format!("spec.podTemplate.spec{why}"))?;
    check_claim(&settings.storage.volume_claim_template)
        .map_err(|why| format!("spec.storage.volumeClaimTemplate.spec{why}"))
}

/// Decoding drops what it does not know, so a field that does not come back was misspelt.
fn decode<T: Serialize + DeserializeOwned + Default>(template: &Template) -> Result<T, String> {
    if template.spec.is_empty() {
        return Ok(T::default());
    }
    let typed = Value::from(template.spec.clone());
    if typed.to_string().len() > MAX_BYTES {
        return Err(" is over 64 KiB; move the bulk into a ConfigMap".into());
    }
    let decoded: T = serde_path_to_error::deserialize(&typed)
        .map_err(|error| format!(".{}: {}; correct it", error.path(), error.inner()))?;
    match lost_field(&typed, &json!(decoded)) {
        Some(path) => Err(format!(
            "{path} is not a field that this operator knows; check its spelling and its indentation"
        )),
        None => Ok(decoded),
    }
}

fn lost_field(typed: &Value, decoded: &Value) -> Option<String> {
    match typed {
        Value::Object(fields) => fields.iter().find_map(|(name, value)| {
            let rest = decoded
                .get(name)
                .map_or(Some(String::new()), |kept| lost_field(value, kept));
            Some(format!(".{name}{}", rest?))
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            Some(format!("[{index}]{}", lost_field(item, &decoded[index])?))
        }),
        _ => None,
    }
}

fn refuse_any(template: &Template, fields: &[&str], advice: &str) -> Result<(), String> {
    match fields.iter().find(|it| template.spec.contains_key(**it)) {
        Some(field) => Err(format!(".{field} cannot be set; {advice}")),
        None => Ok(()),
    }
}

fn check_pod(settings: &MemberSettings) -> Result<(), String> {
    let template = &settings.pod_template;
    let spec: PodSpec = decode(template)?;
    let ours = [
        "hostname",
        "subdomain",
        "restartPolicy",
        "activeDeadlineSeconds",
        "ephemeralContainers",
        "enableServiceLinks",
    ];
    refuse_any(
        template,
        &ours,
        "a member depends on the operator's value, so remove it",
    )?;
    if spec.os.as_ref().is_some_and(|it| it.name != "linux") {
        return Err(".os must be linux, as etcd's image is; remove it".into());
    }
    let volumes = spec
        .volumes
        .iter()
        .flatten()
        .map(|it| ("volumes", &*it.name));
    let init = spec
        .init_containers
        .iter()
        .flatten()
        .map(|it| ("initContainers", &*it.name));
    let is_taken = |named: &(&str, &str)| {
        matches!(
            named,
            (
                "volumes",
                "data"
                    | "operator-token-key"
                    | "tls-client"
                    | "tls-peer"
                    | "tools"
                    | "restore-source"
            ) | ("initContainers", "install-tools" | "restore")
        )
    };
    if let Some((list, name)) = volumes.chain(init).find(is_taken) {
        return Err(format!(
            ".{list} has the name {name}, which is the operator's; choose another"
        ));
    }
    for (index, container) in spec.containers.iter().enumerate() {
        let checked = match (&*container.name, &container.image) {
            (ETCD_CONTAINER, _) => check_etcd(container, settings),
            (_, None) => Err(" has no image; give a sidecar one, or name it etcd to change the operator's container".into()),
            _ => Ok(()),
        };
        checked.map_err(|why| format!(".containers[{index}]{why}"))?;
    }
    Ok(())
}

fn check_etcd(etcd: &Container, settings: &MemberSettings) -> Result<(), String> {
    if etcd.command.is_some() || etcd.args.is_some() {
        return Err(" sets command or args; put flags in spec.options.extraFlags".into());
    }
    if etcd.env_from.is_some() {
        return Err(".envFrom cannot be checked for what would break a member; list the variables under env".into());
    }
    let is_ours = |path: &str| {
        [DATA_DIR, "/etc/etcd/tls", crate::etcd::NAMESPACED_DIR]
            .iter()
            .any(|ours| std::path::Path::new(path).starts_with(ours))
    };
    if let Some(mount) = etcd
        .volume_mounts
        .iter()
        .flatten()
        .find(|it| is_ours(&it.mount_path))
    {
        return Err(format!(
            " mounts over {}, which is the operator's; choose another path",
            mount.mount_path
        ));
    }
    let mut names = etcd.env.iter().flatten().map(|it| &it.name);
    names.try_for_each(|name| {
        flags::check_variable(name, &settings.options).map_err(|why| format!(".env: {name} {why}"))
    })
}

fn check_claim(template: &Template) -> Result<(), String> {
    let spec: PersistentVolumeClaimSpec = decode(template)?;
    refuse_any(
        template,
        &["dataSource", "dataSourceRef", "volumeName"],
        "each member needs an empty volume of its own",
    )?;
    refuse_any(
        template,
        &["resources", "storageClassName"],
        "use spec.storage.size and spec.storage.storageClassName",
    )?;
    match spec.volume_mode.as_deref() {
        None | Some("Filesystem") => Ok(()),
        Some(_) => Err(".volumeMode must be Filesystem; remove it".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_merge_by_name_and_others_are_replaced() {
        let mut pod = json!({"containers": [{"name": "etcd", "image": "a", "env": [{"name": "A"}]}], "accessModes": ["x"], "gates": [{"conditionType": "ours"}]});
        merge(
            &mut pod,
            &json!({"containers": [{"name": "side"}, {"name": "etcd", "env": [{"name": "B"}]}], "accessModes": ["y"], "gates": []}),
        );
        let containers = json!([{"name": "etcd", "image": "a", "env": [{"name": "A"}, {"name": "B"}]}, {"name": "side"}]);
        assert_eq!(
            pod,
            json!({"containers": containers, "accessModes": ["y"], "gates": [{"conditionType": "ours"}]})
        );
    }

    #[test]
    fn a_mistake_is_named_by_its_path() {
        let check = |spec: Value| {
            check(
                &serde_json::from_value(
                    json!({"version": "3.6.18", "podTemplate": {"spec": spec}}),
                )
                .unwrap(),
            )
        };
        let etcd =
            |field: &str, value: Value| json!({"containers": [{"name": "etcd", field: value}]});
        assert_eq!(
            check(json!({"tolerations": null, "nodeSelector": {"a": "b"}})),
            Ok(())
        );
        assert_eq!(
            check(etcd("resources", json!({"limits": {"cpu": 1}}))),
            Ok(())
        );
        for (spec, words) in [
            (
                json!({"nodeSelecter": {}}),
                "spec.podTemplate.spec.nodeSelecter is not a field",
            ),
            (
                etcd("securityContext", json!({"runAsUsr": 1})),
                ".containers[0].securityContext.runAsUsr is not",
            ),
            (
                etcd("env", json!([{"name": "A", "value": 1}])),
                "containers[0].env[0]",
            ),
            (etcd("args", json!(["--x"])), "extraFlags"),
            (
                etcd(
                    "volumeMounts",
                    json!([{"name": "a", "mountPath": "/var/lib/etcd/"}]),
                ),
                "mounts over",
            ),
            (json!({"containers": [{"name": "etdc"}]}), "name it etcd"),
            (
                json!({"volumes": [{"name": "data", "emptyDir": {}}]}),
                "choose another",
            ),
            (json!({"restartPolicy": "Never"}), "cannot be set"),
        ] {
            let message = check(spec).unwrap_err();
            assert!(message.contains(words), "{message}");
        }
    }
}
