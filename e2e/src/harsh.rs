//! The rules that a platform puts on a namespace.

use k8s_openapi::api::core::v1::ResourceQuota;
use serde_json::{Value, json};

use crate::{Namespace, lab, until};

impl Namespace {
    pub async fn set_quota(&self, hard: Value) {
        self.apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}})).await;
        until("the quota to be in force", async || {
            let quota = self.get::<ResourceQuota>("quota").await.unwrap();
            quota.status.and_then(|it| it.hard) == quota.spec.unwrap().hard
        })
        .await;
    }

    /// With a quota that demands limits, a LimitRange, and a policy that demands the label `team`.
    /// Returns a spec that keeps to them, on volumes of a real size.
    pub async fn make_harsh(&self) -> Value {
        self.set_quota(json!({"limits.cpu": "20", "limits.memory": "6Gi", "requests.storage": "30Gi", "pods": "12"})).await;
        let range =
            json!({"type": "Container", "min": {"memory": "32Mi"}, "max": {"memory": "2Gi"}});
        self.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "range"}, "spec": {"limits": [range]}})).await;

        let (group, name) = ("admissionregistration.k8s.io/v1", &self.name);
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
        let here = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        let check = json!({"expression": "has(object.metadata.labels) && 'team' in object.metadata.labels", "message": "name a team"});
        let policy = json!({"matchConstraints": {"resourceRules": [rule], "namespaceSelector": here}, "validations": [check]});
        self.apply(&json!({"apiVersion": group, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": policy})).await;
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        self.apply(&json!({"apiVersion": group, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": binding})).await;
        let context = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
        let trial = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"},
            "spec": {"securityContext": context, "containers": [lab::sleeper("a", "0")]}});
        until("the policy to be in force", async || {
            let answer = self
                .try_kubectl(
                    &["create", "--dry-run=server", "--filename=-"],
                    &trial.to_string(),
                )
                .await;
            answer.is_err_and(|it| it.contains("name a team"))
        })
        .await;
        json!({
            "storage": {"storageClassName": "disk", "size": "1Gi"},
            "resources": {"requests": {"cpu": "20m", "memory": "128Mi"}, "limits": {"cpu": "2", "memory": "512Mi"}},
            "podTemplate": {"metadata": {"labels": {"team": "a"}}},
        })
    }
}
