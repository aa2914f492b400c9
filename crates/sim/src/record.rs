//! Writes down what the operator does: in short for a reader, and in full for a digest.

use plan::{Action, Disruptive, Edit, Object, Plan, Request};
use serde_json::{Value, json};

pub fn describe(request: &Request) -> String {
    let Request::Harmless(Action::Edit(_, edits)) = request else {
        return request.to_string();
    };
    let detail = |edit: &Edit| match edit {
        Edit::Identity(identity) => format!(
            "{:?}{}{}",
            identity.state,
            if identity.replace { ", to replace" } else { "" },
            if identity.miscounts {
                ", miscounts"
            } else {
                ""
            }
        ),
        Edit::ClusterStatus(pair) => {
            format!("{}: {}", pair[1].phase, pair[1].conditions[0].message)
        }
        Edit::RecoveryStatus(pair) => {
            format!("{}: {}", pair[1].phase, pair[1].conditions[0].message)
        }
        Edit::RecoveryEnd(end) => format!("{}: {}", end.phase, end.conditions[0].message),
        Edit::DefragStatus(pair) => format!("{}: {}", pair[1].phase, pair[1].conditions[0].message),
        Edit::MemberSpec(_) => "spec".into(),
        Edit::Claim(_)
        | Edit::Voter(_)
        | Edit::Serving(_)
        | Edit::Evictable(_)
        | Edit::StartTasks(_)
        | Edit::Finalizers(_) => {
            format!("{edit:?}")
        }
        _ => "..".into(),
    };
    format!(
        "{request} ({})",
        Vec::from_iter(edits.iter().map(detail)).join(", ")
    )
}

/// All that a plan holds. The order of its chains means nothing, and is left out.
pub fn in_full(plan: &Plan) -> String {
    let chain = |chain: &Vec<Request>| Vec::from_iter(chain.iter().map(with_body)).join(" then ");
    let mut lines = Vec::from_iter(plan.requests().iter().map(chain));
    lines.sort();
    let handshakes = plan.handshakes.iter();
    let handshakes =
        handshakes.map(|it| format!("{} {} {}", it.member, it.port, it.identities.len()));
    let background = json!({
        "hashes": plan.compare.as_ref().map(|it| (it.revision, it.by_snapshot, Vec::from_iter(it.members.iter().map(ToString::to_string)))),
        "handshakes": Vec::from_iter(handshakes),
        "voters": Vec::from_iter(plan.read_voters.iter().map(|it| (&it.member, &it.listed, it.is_awaited))),
        "flush": plan.flush.as_ref().map(|it| (it.via.to_string(), it.entries, it.is_awaited)),
        "no-op": plan.no_op.as_ref().map(ToString::to_string),
    });
    lines.push(format!(
        "{background} {} {:?}",
        plan.wants_disruption_slot, plan.next
    ));
    lines.join("\n")
}

fn with_body(request: &Request) -> String {
    let body = match request {
        Request::Harmless(action) => body(action),
        Request::Disruptive(Disruptive::Evict(pod) | Disruptive::DeletePod(pod)) => {
            json!([pod.uid, pod.version])
        }
        Request::Disruptive(Disruptive::Remove { via, .. }) => json!(via.to_string()),
        Request::Disruptive(Disruptive::Defragment { since, .. }) => json!(since),
    };
    format!("{request} {body}")
}

fn body(action: &Action) -> Value {
    match action {
        Action::Create(object) => match object {
            Object::Member(it) => json!(it),
            Object::Volume(it) => json!(it),
            Object::Pod(it) => json!(it),
            Object::Service(it) => json!(it),
            Object::Budget(it) => json!(it),
            Object::NetworkPolicy(it) => json!(it),
            Object::Defrag(it) => json!(it),
            Object::Snapshot(it) => json!(it),
            Object::Recovery(it) => json!(it),
            Object::Certificate(it) => json!(it),
        },
        Action::CheckPod(pod) => json!(pod),
        Action::Edit(target, edits) => plan::patch::merge_patch(target, edits),
        Action::Delete(target) | Action::DiscardPod(target, _) => {
            json!([target.uid, target.version])
        }
        Action::ForceDelete(target) => json!([target.uid, target.version, "at once"]),
        Action::Etcd { via, .. } | Action::Account { via, .. } => json!(via.to_string()),
        Action::WriteSecret(_, draft) => {
            let keys = Vec::from_iter(draft.entries.keys());
            json!([draft.metadata, keys, draft.fresh.len(), draft.dropped])
        }
        Action::Announce(event) => json!(event.warning),
    }
}
