//! The Argo CD health check, run in Lua 5.1 without the libraries that Argo CD leaves out.

use serde_json::{Value, json};

use crate::{read, run};

fn lua(value: &Value) -> String {
    let table = |fields: Vec<String>| format!("{{{}}}", fields.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(fields) => {
            let field = |(key, it)| format!("[{key:?}]={}", lua(it));
            table(fields.iter().map(field).collect())
        }
        scalar => scalar.to_string(),
    }
}

/// Of an object at generation 2, as "status: message".
fn health(kind: &str, status: Value) -> String {
    let patch: Value = serde_saphyr::from_str(&read("docs/argocd-health.yaml")).unwrap();
    let key = format!("resource.customizations.health.etcd-operator.cozystack.io_{kind}");
    let script = patch["data"][key].as_str().unwrap();
    let object = lua(&json!({"kind": kind, "metadata": {"generation": 2}, "status": status}));
    let program = format!(
        "local check = setfenv(function() {script} end, {{obj = {object}, ipairs = ipairs}})
         local health = check()
         io.write(health.status, ': ', health.message)"
    );
    run("lua5.1", &["-e", &program]).unwrap()
}

fn status(phase: Option<&str>, reason: &str, generation: i64) -> Value {
    let holds = if reason == "Reconciled" {
        "True"
    } else {
        "False"
    };
    let ready = json!({"type": "Ready", "status": holds, "reason": reason, "message": "why", "observedGeneration": generation});
    json!({"phase": phase, "conditions": [ready, {"type": "DiskFast", "status": "False"}]})
}

#[test]
fn each_state_has_its_health() {
    let cluster = |phase, reason, health| ("EtcdCluster", Some(phase), reason, health);
    for (kind, phase, reason, expected) in [
        cluster("Pending", "InitialSnapshot", "Progressing"),
        cluster("Creating", "InitialSnapshot", "Progressing"),
        cluster("Creating", "BootstrapFailed", "Degraded"),
        cluster("Running", "Reconciled", "Healthy"),
        cluster("Updating", "SpecChanged", "Progressing"),
        cluster("Updating", "DeadlineExceeded", "Degraded"),
        cluster("Degraded", "MembersUnhealthy", "Degraded"),
        cluster("QuorumLost", "QuorumLost", "Degraded"),
        cluster("Recovering", "Recovering", "Progressing"),
        cluster("Blocked", "InvalidSpec", "Degraded"),
        cluster("Standby", "Following", "Healthy"),
        cluster("Standby", "NotFollowing", "Progressing"),
        ("EtcdKeyRestore", Some("Failed"), "JobFailed", "Degraded"),
        cluster("Paused", "Paused", "Suspended"),
        cluster("Suspended", "Suspended", "Suspended"),
        ("EtcdSnapshot", Some("Started"), "JobRunning", "Progressing"),
        ("EtcdSnapshot", Some("Failed"), "JobFailed", "Degraded"),
        ("EtcdDefrag", Some("Complete"), "Reconciled", "Healthy"),
        ("EtcdRecovery", Some("Running"), "Restoring", "Progressing"),
        ("EtcdDefragPolicy", None, "Suspended", "Suspended"),
        ("EtcdDefragPolicy", None, "InvalidSchedule", "Degraded"),
        ("EtcdUser", None, "Reconciled", "Healthy"),
        ("EtcdUser", None, "ClusterNotReady", "Progressing"),
        ("EtcdUser", None, "UsernameTaken", "Degraded"),
    ] {
        let found = health(kind, status(phase, reason, 2));
        assert_eq!(found, format!("{expected}: why"), "{kind} {reason}");
    }
}

#[test]
fn a_missing_or_old_status_is_not_believed() {
    let old = status(Some("Running"), "Reconciled", 1);
    for status in [Value::Null, json!({}), old] {
        assert!(health("EtcdCluster", status).starts_with("Progressing"));
    }
    // The operator does not look at a finished snapshot again.
    let finished = status(Some("Complete"), "Reconciled", 1);
    assert_eq!(health("EtcdSnapshot", finished), "Healthy: why");
}
