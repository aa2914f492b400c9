//! Which answers of another EtcdCluster's members a cluster may act on.

use api::{EtcdCluster, ExternalMembers, names};
use plan::Objects;
use plan::consent::{is_of_same_etcd, refusal};

use crate::scene::healthy;

#[test]
fn only_the_owner_opens_its_etcd() {
    let seen = healthy(1).seen;
    let probe = seen.probes.values().next().unwrap();
    let owner = |change: fn(&mut EtcdCluster)| {
        let mut owner = (**seen.cluster.as_ref().unwrap()).clone();
        owner.metadata.namespace = Some("home".into());
        change(&mut owner);
        owner
    };
    let closed = owner(|_| {});
    let open = owner(|it| it.spec.external_members = Some(ExternalMembers::default()));
    let migrating = owner(|it| it.metadata.finalizers = Some(vec![names::LEAVE_FINALIZER.into()]));
    let (stranger, side) = (&Objects::default(), &seen.objects);
    for (owner, namespace, objects, may) in [
        (&closed, "home", stranger, false),
        (&closed, "away", side, false),
        (&open, "away", stranger, true),
        (&migrating, "home", stranger, true),
        (&migrating, "away", stranger, false),
        (&migrating, "away", side, true),
    ] {
        assert_eq!(refusal(namespace, objects, probe, &[owner]).is_none(), may);
    }
    assert_eq!(refusal("away", stranger, probe, &[]), None);
}

#[test]
fn a_copy_of_anothers_identity_proves_nothing() {
    let seen = healthy(1).seen;
    let (probe, mut member) = (
        seen.probes.values().next().unwrap(),
        (*seen.objects.members[0]).clone(),
    );
    assert!(is_of_same_etcd(&member, probe));
    let mut copy = member.meta.identity().unwrap().clone();
    copy.host = Some("mine-bbbbb.mine.away.svc".into());
    member.meta.identity = Some(Ok(copy));
    assert!(!is_of_same_etcd(&member, probe));
}
