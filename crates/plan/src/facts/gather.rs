//! Joins the volumes, EtcdMembers and Pods into members.

use std::collections::BTreeMap;

use api::{Identity, names};
use pod::Parent;

use crate::facts::ownership::ownership;
use crate::facts::{Member, Ownership, adoption};
use crate::input::{Kind, MemberView, Meta, Observed};
use crate::output::Problem;

/// The members, and the objects that are in their way. Volumes come first, since their copy is
/// written first.
pub fn members<'a>(seen: &'a Observed, parent: Parent) -> (Vec<Member<'a>>, Vec<Problem>) {
    let objects = &seen.objects;
    let volumes = objects
        .volumes
        .iter()
        .map(|volume| (Kind::PersistentVolumeClaim, &volume.meta));
    let members = objects
        .members
        .iter()
        .map(|member| (Kind::EtcdMember, &member.meta));
    let pods = objects
        .pods
        .iter()
        .filter(|pod| pod.task.is_none())
        .map(|pod| (Kind::Pod, &pod.meta));

    let inherited = adoption::candidates(seen, parent);
    let mut all: BTreeMap<&str, Member> = BTreeMap::new();
    let (mut obstructed, mut problems) = (Vec::new(), Vec::new());
    for (kind, meta) in volumes.chain(members).chain(pods) {
        let name = match kind {
            Kind::PersistentVolumeClaim => {
                names::member_of_volume(&meta.name).unwrap_or(&meta.name)
            }
            _ => &meta.name,
        };
        let is_its = |(object, _): &&(&MemberView, _)| {
            object.meta.name == name
                && meta.identity.is_none()
                && (kind == Kind::EtcdMember || adoption::belongs_to(meta, object))
        };
        let identity = match inherited.iter().find(is_its) {
            Some((_, identity)) => Ok(Some(identity)),
            None => identity_of(parent, kind, name, meta),
        };
        match identity {
            Ok(Some(identity)) => {
                let member = all.entry(name);
                member
                    .or_insert_with(|| Member::new(name.into(), identity.clone()))
                    .merge(identity);
            }
            Ok(None) => {}
            Err(problem) => {
                problems.push(problem);
                obstructed.push(name);
            }
        }
    }
    for (name, member) in &mut all {
        member.obstructed = obstructed.contains(name);
        let is_its_volume = |volume: &str| names::member_of_volume(volume) == Some(name);
        member.volume = objects
            .volumes
            .iter()
            .find(|it| is_its_volume(&it.meta.name))
            .map(|it| &**it);
        member.object = objects
            .members
            .iter()
            .find(|it| it.meta.name == *name)
            .map(|it| &**it);
        member.pod = objects
            .pods
            .iter()
            .find(|it| it.meta.name == *name)
            .map(|it| &**it);
        member.pod_is_doomed = member
            .pod
            .is_some_and(|pod| ownership(parent, &pod.meta.owners) == Ownership::Doomed);
    }
    (all.into_values().collect(), problems)
}

/// The identity that an object vouches for. One that is about to be collected vouches for none.
fn identity_of<'a>(
    parent: Parent,
    kind: Kind,
    member: &str,
    meta: &'a Meta,
) -> Result<Option<&'a Identity>, Problem> {
    let name = meta.name.clone();
    let suffix = member
        .strip_prefix(parent.name)
        .and_then(|rest| rest.strip_prefix('-'));
    let could_be_member =
        suffix.is_some_and(|suffix| suffix.len() <= 5) && (kind == Kind::Pod || name != member);
    let is_here = |identity: &Identity| match &identity.host {
        Some(host) => *host == names::host(parent.namespace, identity.subdomain(), member),
        None => {
            names::member_of_peer_url(parent.namespace, parent.name, &identity.peer_url)
                == Some(member)
        }
    };
    match (ownership(parent, &meta.owners), &meta.identity) {
        (Ownership::Doomed, _) => Ok(None),
        // The Go operator's Pod, which is being collected with the EtcdMember that owned it.
        (_, None)
            if kind == Kind::Pod
                && meta.is_deleting()
                && meta.owners.iter().any(|it| it.kind == "EtcdMember") =>
        {
            Ok(None)
        }
        // Someone has merely given it the cluster's label.
        (_, None) if kind != Kind::EtcdMember && !could_be_member => Ok(None),
        (Ownership::Foreign, _) | (_, None) => Err(Problem::NotOurs { kind, name }),
        (_, Some(Ok(identity))) if is_here(identity) => Ok(Some(identity)),
        (_, Some(Ok(identity))) => {
            let url = identity.peer_url.clone();
            Err(Problem::MovedVolume { kind, name, url })
        }
        (_, Some(Err(why))) => Err(Problem::UnreadableIdentity {
            kind,
            name,
            why: why.clone(),
        }),
    }
}
