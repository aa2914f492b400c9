//! Writes edits as JSON merge patches (RFC 7386).

use std::collections::BTreeMap;

use api::names;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use pod::Boot;
use pod::metadata::set_extra;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::input::Kind;
use crate::output::{Edit, Target};

/// The patch for an edit, with the target's UID and resource version as preconditions.
pub fn merge_patch(target: &Target, edits: &[Edit]) -> Value {
    let mut patch = json!({"metadata": {"uid": target.uid, "resourceVersion": target.version}});
    for edit in edits {
        combine(&mut patch, render(target, edit));
    }
    patch
}

fn render(target: &Target, edit: &Edit) -> Value {
    let labels = |labels: Value| json!({"metadata": {"labels": labels}});
    let annotations = |annotations: Value| json!({"metadata": {"annotations": annotations}});
    let told = |boot: &Boot| json!({names::PEERS_ANNOTATION: boot.peers, names::STATE_ANNOTATION: boot.state});
    match edit {
        Edit::Identity(identity) if target.kind == Kind::Pod => {
            let mut patch = told(&Boot::of(&target.name, identity));
            patch[names::IDENTITY_ANNOTATION] = identity.annotation().into();
            annotations(patch)
        }
        Edit::Identity(identity) => {
            annotations(json!({names::IDENTITY_ANNOTATION: identity.annotation()}))
        }
        Edit::Labels(map) => labels(json!(map)),
        Edit::Annotations(pairs) => annotations(json!(BTreeMap::from_iter(pairs.clone()))),
        Edit::Trust(tls) => annotations(json!({
            names::CLIENT_CA_ANNOTATION: tls.client_authorities, names::PEER_CA_ANNOTATION: tls.peer_authorities,
        })),
        Edit::Extra(old, new) => {
            let mut before = ObjectMeta::default();
            set_extra(&mut before, old);
            let mut after = before.clone();
            set_extra(&mut after, new);
            json!({"metadata": diff(&before, &after)})
        }
        Edit::Owners(owners) => json!({"metadata": {"ownerReferences": owners}}),
        Edit::Finalizers(finalizers) => json!({"metadata": {"finalizers": finalizers}}),
        Edit::Seal(boot, at) => {
            let gate = json!({"type": names::SEALED_CONDITION, "status": "True", "lastTransitionTime": Time(*at)});
            json!({"metadata": {"annotations": told(boot)}, "status": {"conditions": [gate]}})
        }
        Edit::StartTasks(tasks) => annotations(json!(BTreeMap::from(tasks.annotations()))),
        Edit::Evictable(on) => {
            annotations(json!({names::EVICTABLE_ANNOTATION: on.then_some("true")}))
        }
        Edit::Voter(on) => labels(json!({names::ROLE_LABEL: on.then_some(names::VOTER)})),
        Edit::Serving(on) => labels(json!({names::SERVING_LABEL: on.then_some("true")})),
        Edit::Size(size) => json!({"spec": {"resources": {"requests": {"storage": size}}}}),
        Edit::Claim(claim) => {
            let text = claim.as_ref().map(api::Claim::annotation);
            annotations(json!({names::CLAIM_ANNOTATION: text}))
        }
        Edit::MemberSpec(pair) => json!({"spec": diff(&pair[0], &pair[1])}),
        Edit::MemberStatus(pair) => json!({"status": diff(&pair[0], &pair[1])}),
        Edit::ClusterStatus(pair) => json!({"status": diff(&pair[0], &pair[1])}),
        Edit::RecoveryStatus(pair) => json!({"status": diff(&pair[0], &pair[1])}),
        Edit::RecoveryEnd(end) => {
            annotations(json!({names::END_ANNOTATION: json!({&target.name: end}).to_string()}))
        }
        Edit::DefragStatus(pair) => json!({"status": diff(&pair[0], &pair[1])}),
        Edit::DefragPolicyStatus(pair) => json!({"status": diff(&pair[0], &pair[1])}),
        Edit::UserStatus(pair) => json!({"status": diff(&pair[0], &pair[1])}),
        Edit::CertificateSpec(spec) => json!({"spec": spec}),
        Edit::Renewed(mark) => annotations(json!({names::RENEWED_ANNOTATION: mark})),
        Edit::Service(old, new) => diff(&**old, new),
        Edit::NetworkPolicy(old, new) => diff(&**old, new),
        Edit::Budget(old, new) => diff(&**old, new),
    }
}

/// The merge patch from `old` to `new`. Fields that we do not know of are in neither, and stay.
pub fn diff<T: Serialize>(old: &T, new: &T) -> Value {
    diff_values(&json!(old), json!(new))
}

fn diff_values(old: &Value, new: Value) -> Value {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let dropped = old.keys().filter(|key| !new.contains_key(*key));
            let mut patch: Map<_, _> = dropped.map(|key| (key.clone(), Value::Null)).collect();
            for (key, value) in new {
                let before = old.get(&key).unwrap_or(&Value::Null);
                if *before != value {
                    patch.insert(key, diff_values(before, value));
                }
            }
            Value::Object(patch)
        }
        (_, new) => new,
    }
}

/// Unlike applying a patch, this keeps the nulls.
fn combine(patch: &mut Value, more: Value) {
    match (patch, more) {
        (Value::Object(patch), Value::Object(more)) => {
            for (key, value) in more {
                combine(patch.entry(key).or_insert(Value::Null), value);
            }
        }
        (patch, more) => *patch = more,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_names_only_what_changed_and_nulls_what_went() {
        let old = json!({"same": 1, "gone": 2, "deep": {"a": 1, "b": [1]}});
        let new = json!({"same": 1, "deep": {"a": 1, "b": [1, 2]}, "new": {"x": 1}});
        assert_eq!(
            diff(&old, &new),
            json!({"gone": null, "deep": {"b": [1, 2]}, "new": {"x": 1}})
        );
    }

    #[test]
    fn every_patch_carries_both_preconditions() {
        let target = Target {
            kind: Kind::Pod,
            name: "a-x".into(),
            uid: "u".into(),
            version: "7".into(),
        };
        let labels = json!({names::ROLE_LABEL: "voter", names::SERVING_LABEL: null});
        assert_eq!(
            merge_patch(&target, &[Edit::Voter(true), Edit::Serving(false)]),
            json!({"metadata": {"uid": "u", "resourceVersion": "7", "labels": labels}})
        );
    }
}
