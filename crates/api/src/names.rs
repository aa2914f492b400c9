//! Names, labels, annotations and URLs. Users' tools depend on all of them.

pub const PREFIX: &str = "etcd-operator.cozystack.io/";

/// On everything that belongs to a cluster; its value is the cluster's name.
pub const CLUSTER_LABEL: &str = "etcd-operator.cozystack.io/cluster";
/// `voter` on the Pods that the disruption budget covers.
pub const ROLE_LABEL: &str = "etcd-operator.cozystack.io/role";
pub const VOTER: &str = "voter";
/// `true` on the Pods that the client Service selects.
pub const SERVING_LABEL: &str = "etcd-operator.cozystack.io/serving";
/// On a snapshot's Job and its Pods; its value is the EtcdSnapshot's UID.
pub const SNAPSHOT_LABEL: &str = "etcd-operator.cozystack.io/snapshot-uid";
/// On an EtcdKeyRestore's Jobs and their Pods; its value is that object's UID.
pub const KEY_RESTORE_LABEL: &str = "etcd-operator.cozystack.io/key-restore-uid";
/// On a recovery's Pods; its value is the EtcdRecovery's UID.
pub const RECOVERY_LABEL: &str = "etcd-operator.cozystack.io/recovery-uid";
/// On scheduled snapshots, and the Pods of the change log and the drill; its value is the cluster's name.
pub const BACKUP_LABEL: &str = "etcd-operator.cozystack.io/backup-of";
/// On a Pod that has a slot of `spec.advertise`; its value is the slot's name.
pub const SLOT_LABEL: &str = "etcd-operator.cozystack.io/slot";
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";

/// Holds a member's [`Identity`](crate::Identity).
pub const IDENTITY_ANNOTATION: &str = "etcd-operator.cozystack.io/identity";
/// Holds a cluster's [`Claim`](crate::Claim).
pub const CLAIM_ANNOTATION: &str = "etcd-operator.cozystack.io/claim";
/// Holds the final status of an EtcdRecovery.
pub const END_ANNOTATION: &str = "etcd-operator.cozystack.io/end";
/// On an EtcdKeyRestore: its status as of its first write, and then as of its end.
pub const RECORD_ANNOTATION: &str = "etcd-operator.cozystack.io/record";
/// On a snapshot's Job: the generation of the EtcdSnapshot that it was built from.
pub const GENERATION_ANNOTATION: &str = "etcd-operator.cozystack.io/generation";
/// The kubelet passes these two to etcd at every container start.
pub const PEERS_ANNOTATION: &str = "etcd-operator.cozystack.io/initial-cluster";
pub const STATE_ANNOTATION: &str = "etcd-operator.cozystack.io/initial-cluster-state";
/// On a member's Pod: whether etcd compares hashes, and whether it defragments, at its next start.
pub const START_CHECK_ANNOTATION: &str = "etcd-operator.cozystack.io/start-check";
pub const START_DEFRAG_ANNOTATION: &str = "etcd-operator.cozystack.io/start-defrag";
/// On a member's Pod that signs tokens: the SHA-256 of the key that it was created for.
pub const TOKEN_KEY_ANNOTATION: &str = "etcd-operator.cozystack.io/token-key";
/// A digest of the settings that a Pod was built from.
pub const SETTINGS_ANNOTATION: &str = "etcd-operator.cozystack.io/settings";
/// On a claim: a digest of the template that it was built from, if there was one.
pub const TEMPLATE_ANNOTATION: &str = "etcd-operator.cozystack.io/template";
/// On a Pod that restores a snapshot: a digest of what it was told to fetch.
pub const RESTORE_ANNOTATION: &str = "etcd-operator.cozystack.io/restore";
/// On all that has the backup label: the folder that it works on, which ends in the cluster ID.
pub const FOLDER_ANNOTATION: &str = "etcd-operator.cozystack.io/folder";
/// On a scheduled snapshot: the copy that it goes to, if not to the destination.
pub const COPY_ANNOTATION: &str = "etcd-operator.cozystack.io/copy";
/// On a scheduled snapshot that is only to keep replays short.
pub const EXTRA_ANNOTATION: &str = "etcd-operator.cozystack.io/extra";
/// On a scheduled snapshot: when it was asked for, which a copy of the object keeps too.
pub const REQUESTED_ANNOTATION: &str = "etcd-operator.cozystack.io/requested-at";
/// On a scheduled snapshot: the cluster's `spec.version` at that time.
pub const VERSION_ANNOTATION: &str = "etcd-operator.cozystack.io/spec-version";
/// Lists the keys that came from `additionalMetadata`, so that they can be taken off again.
pub const EXTRA_KEYS_ANNOTATION: &str = "etcd-operator.cozystack.io/additional-keys";
/// The CAs that a Pod trusts, as PEM. etcd reads them only when it starts.
pub const CLIENT_CA_ANNOTATION: &str = "etcd-operator.cozystack.io/client-ca";
pub const PEER_CA_ANNOTATION: &str = "etcd-operator.cozystack.io/peer-ca";
/// Changed on a Pod after a renewal, since that makes its kubelet refresh the files at once.
pub const RENEWED_ANNOTATION: &str = "etcd-operator.cozystack.io/renewed";
/// On an EtcdUser's Secret: that EtcdUser's name.
pub const USER_ANNOTATION: &str = "etcd-operator.cozystack.io/user";
/// On an EtcdCluster: asks for leadership to move to the named member or, if empty, to any other.
pub const MOVE_LEADER_ANNOTATION: &str = "etcd-operator.cozystack.io/move-leader";
/// On an EtcdCluster: why its last learner could not join the members that others run.
pub const JOIN_FAILURE_ANNOTATION: &str = "etcd-operator.cozystack.io/join-failure";
/// On an EtcdCluster: the member that is being moved for the sake of the spread.
pub const MOVE_MEMBER_ANNOTATION: &str = "etcd-operator.cozystack.io/spreading";
/// On an EtcdCluster: a time until which planned work goes ahead, whatever its windows say.
pub const PROCEED_ANNOTATION: &str = "etcd-operator.cozystack.io/proceed-until";
/// On the client Service, while `spec.clientService` sets its type.
pub const SHAPED_ANNOTATION: &str = "etcd-operator.cozystack.io/from-client-service";
/// Without it, the cluster autoscaler keeps any node with a Pod whose controller it does not know.
pub const EVICTABLE_ANNOTATION: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub const NODE_LABEL: &str = "kubernetes.io/hostname";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// The Go operator's migration tool leaves these three: the first on the EtcdCluster, and the
/// others on its EtcdMembers.
pub const PEER_AUTO_TLS_ANNOTATION: &str = "etcd-operator.cozystack.io/peer-auto-tls";
pub const HEADLESS_SERVICE_ANNOTATION: &str = "etcd-operator.cozystack.io/headless-service-name";
pub const DATA_SUBPATH_ANNOTATION: &str = "etcd-operator.cozystack.io/data-dir-subpath";

/// The readiness gate of a Pod that was created unsealed.
pub const SEALED_CONDITION: &str = "etcd-operator.cozystack.io/sealed";
pub const MEMBER_FINALIZER: &str = "etcd-operator.cozystack.io/member-cleanup";
/// On an EtcdCluster whose etcd has members that others run.
pub const LEAVE_FINALIZER: &str = "etcd-operator.cozystack.io/leave";

pub const CLIENT_PORT: u16 = 2379;
pub const PEER_PORT: u16 = 2380;
pub const METRICS_PORT: u16 = 2381;

/// Whether text from a label or a reference could name a cluster, and so is safe in a URL.
pub fn is_cluster_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=63).contains(&text.len()) && text.chars().all(is_allowed)
}

pub fn client_service(cluster: &str) -> String {
    format!("{cluster}-client")
}

/// The same for any object's name.
pub fn is_object_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    text.len() <= 253 && text.starts_with(char::is_alphanumeric) && text.chars().all(is_allowed)
}

/// Where applications find the cluster.
pub fn connection_secret(cluster: &str) -> String {
    format!("{cluster}-connection")
}

/// The usual keys of that Secret, and of an EtcdUser's.
pub const CONNECTION_KEYS: [&str; 8] = [
    "endpoints",
    "host",
    "port",
    "ca.crt",
    "tls.crt",
    "tls.key",
    "username",
    "password",
];

/// The checked certificates that members mount.
pub fn certificates_secret(cluster: &str) -> String {
    format!("{cluster}-certificates")
}

/// `port` is `client` or `peer`.
pub fn ca_secret(cluster: &str, port: &str) -> String {
    format!("{cluster}-{port}-ca")
}

pub fn root_client_secret(cluster: &str) -> String {
    format!("{cluster}-root-client")
}

/// The root password, unless the spec names another Secret.
pub fn root_secret(cluster: &str) -> String {
    format!("{cluster}-root")
}

/// The key that members sign their tokens with.
pub fn token_key_secret(cluster: &str) -> String {
    format!("{cluster}-token-key")
}

/// The root password, and those before it.
pub fn passwords_secret(cluster: &str) -> String {
    format!("{cluster}-root-passwords")
}

pub fn volume(member: &str) -> String {
    format!("data-{member}")
}

pub fn member_of_volume(volume: &str) -> Option<&str> {
    volume.strip_prefix("data-")
}

pub fn inspect_task(member: &str) -> String {
    format!("{member}-inspect")
}

pub fn restore_task(member: &str) -> String {
    format!("{member}-restore")
}

pub fn change_log(cluster: &str) -> String {
    format!("{cluster}-change-log")
}

pub fn drill(cluster: &str) -> String {
    format!("{cluster}-drill")
}

/// What the Pod or the snapshot `name` is called for a copy. `copy` is empty for the destination.
pub fn for_copy(name: String, copy: &str) -> String {
    match copy {
        "" => name,
        _ => format!("{name}-{copy}"),
    }
}

pub fn host(namespace: &str, service: &str, member: &str) -> String {
    format!("{member}.{service}.{namespace}.svc")
}

pub fn peer_url(namespace: &str, cluster: &str, member: &str) -> String {
    format!("http://{member}.{cluster}.{namespace}.svc:{PEER_PORT}")
}

pub fn client_url(namespace: &str, cluster: &str, member: &str) -> String {
    format!("http://{member}.{cluster}.{namespace}.svc:{CLIENT_PORT}")
}

/// One of the URLs above, with the scheme that its port has.
pub fn with_tls(url: String, tls: bool) -> String {
    if tls {
        url.replacen("http://", "https://", 1)
    } else {
        url
    }
}

/// The member of this cluster that a peer URL belongs to, if it is one of ours.
pub fn member_of_peer_url<'a>(namespace: &str, cluster: &str, url: &'a str) -> Option<&'a str> {
    let (scheme, host) = url.split_once("://")?;
    let (member, _) = host.split_once('.')?;
    (url == with_tls(peer_url(namespace, cluster, member), scheme == "https")).then_some(member)
}

/// The cluster's name and five characters drawn from `entropy`, as Kubernetes generates names.
pub fn member(cluster: &str, entropy: u64) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let mut name = format!("{cluster}-");
    let mut rest = entropy as usize;
    for _ in 0..5 {
        name.push(ALPHABET[rest % ALPHABET.len()].into());
        rest /= ALPHABET.len();
    }
    name
}

/// `<snapshot>-snapshot`, shortened where that would not fit in a label.
pub fn snapshot_job(snapshot: &str) -> String {
    job(snapshot, "snapshot")
}

/// `ending` has up to eight characters.
pub fn job(owner: &str, ending: &str) -> String {
    if owner.len() <= 54 {
        return format!("{owner}-{ending}");
    }
    let head: String = owner.chars().take(45).collect();
    let head = head.trim_end_matches(['.', '-']);
    format!("{head}-{:08x}-{ending}", digest(owner) as u32)
}

/// FNV-1a. Its values are stored, so unlike the standard library's hasher it must never change.
pub fn digest(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_peer_urls_name_a_member() {
        let member = |url| member_of_peer_url("ns", "a", url);
        assert_eq!(member("http://a-x.a.ns.svc:2380"), Some("a-x"));
        assert_eq!(member("https://a-x.a.ns.svc:2380"), Some("a-x"));
        assert_eq!(member("http://a-x.a.other.svc:2380"), None);
        assert_eq!(member("http://10.0.0.1:2380"), None);
    }

    #[test]
    fn long_snapshot_names_get_distinct_jobs_that_fit() {
        let (a, b) = (
            snapshot_job(&"a".repeat(253)),
            snapshot_job(&"a".repeat(252)),
        );
        assert_ne!(a, b);
        assert_eq!(a.len(), 63);
        assert_eq!(snapshot_job("nightly"), "nightly-snapshot");
    }

    #[test]
    fn the_digest_is_the_published_fnv_1a() {
        assert_eq!(digest("foobar"), 0x8594_4171_f739_67e8);
    }
}
