//! What the operator cannot get past. Each problem names its fix.

use api::{Id, Reason, Version};

use crate::input::{Fault, Kind, Port};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Problem {
    #[error("{kind} {name} belongs to something else; delete it, or give the cluster another name")]
    NotOurs { kind: Kind, name: String },
    #[error(
        "{kind} {name} is of the member at {url}; a cluster cannot change its name or namespace, so move it back, or restore a snapshot instead"
    )]
    MovedVolume {
        kind: Kind,
        name: String,
        url: String,
    },
    #[error(
        "{kind} {name} has an identity annotation that cannot be used, since {why}; copy the annotation from the member's other objects, or upgrade the operator"
    )]
    UnreadableIdentity {
        kind: Kind,
        name: String,
        why: String,
    },
    #[error(
        "there are volumes of more than one cluster under this name, with the tokens {tokens}; delete the unwanted ones, going by their identity annotations"
    )]
    AmbiguousVolumes { tokens: String },
    #[error(
        "an earlier cluster of this name left members with another storage.medium; recreate the cluster with that medium, or delete its volumes"
    )]
    MediumMismatch,
    #[error(
        "the volumes of an earlier cluster of this name are being deleted; a new cluster starts once all of them are gone"
    )]
    VolumesBeingDeleted,
    #[error(
        "an earlier cluster of this name left volumes that were not restored from {asked}; remove spec.bootstrap to go on with their data, or discard it with: kubectl delete pvc -n {namespace} -l etcd-operator.cozystack.io/cluster={cluster}"
    )]
    RestoreOverData {
        asked: String,
        namespace: String,
        cluster: String,
    },
    #[error(
        "every member and volume of this cluster is gone, and it will not be started again empty; bring the volumes back, or create an EtcdRecovery with fromBackup (on Memory storage, set spec.repair.onQuorumLoss)"
    )]
    DataLost,
    #[error(
        "etcd cannot go from {from} straight to {to}; set spec.version to {through} first, and wait until the cluster is Ready"
    )]
    MinorVersionChange {
        from: Version,
        to: Version,
        through: String,
    },
    #[error(
        "{member} runs etcd {runs} from the image for {asked}, so the change stops here; make spec.version and the image agree"
    )]
    ImageMismatch {
        member: String,
        runs: Version,
        asked: Version,
    },
    #[error("{0}")]
    InvalidSpec(String),
    #[error(
        "{field} is no schedule ({why}); write five cron fields, such as '0 3 * * *', or a name such as @daily"
    )]
    InvalidSchedule { field: &'static str, why: String },
    #[error(
        "etcd lists voter {id} at {url}, which this operator does not run; take it out with: etcdctl member remove {id}, or accept it by setting spec.externalMembers"
    )]
    ForeignVoter { id: Id, url: String },
    #[error(
        "the members' data differ, and no majority agrees on it; delete the EtcdMember whose data is wrong (and its Pod, if another member refuses to start beside it), or go back to a snapshot with an EtcdRecovery"
    )]
    DataDiverged,
    #[error(
        "backups and restores need the operator's image; start the operator with --operator-image"
    )]
    OperatorImageNotConfigured,
    #[error("the restore failed: {0}")]
    RestoreFailed(String),
    #[error("{0}")]
    RequestRefused(String),
    #[error("Secret {name:?} ({field}) {fault}")]
    Secret {
        name: String,
        field: &'static str,
        fault: Fault,
    },
    #[error("spec.tls.{0}.managed.duration is out of range; set it from 1m to 3650d")]
    InvalidDuration(Port),
    #[error(
        "the old and the new {0} CAs are over 48 KiB together; leave only the CAs that this cluster needs in ca.crt, or set spec.tls.client.retiredCAs to Drop"
    )]
    TooManyAuthorities(Port),
    #[error(
        "cert-manager is not installed; install it, and the cluster goes on by itself, or use 'managed: {{}}' in place of certManager"
    )]
    CertManagerNotInstalled,
    #[error(
        "{member} refused the new {port} certificate {subject} in a handshake, so the old one stays in use; its log says why"
    )]
    CertificateRejected {
        member: String,
        port: Port,
        subject: String,
    },
    #[error(
        "the {port} certificates are expired or lost, and members do not trust the CA of the new ones, so they cannot be restarted one at a time; bring back the old CA, or restart them together (Memory storage is lost by that): kubectl delete pod -n {namespace} {pods}"
    )]
    TrustBroken {
        port: Port,
        namespace: String,
        pods: String,
    },
    #[error("{0}")]
    PeerTlsMismatch(&'static str),
    #[error(
        "the data has auth on, and the operator has no root password for it; set spec.auth, with that password"
    )]
    AuthRequiredNotConfigured,
    #[error(
        "etcd refuses the root password in Secret {secret}, and each earlier one; put in the one that the data has (after a restore, the one from when the snapshot was taken), and change it once the cluster is Ready"
    )]
    AuthCredentialsRejected { secret: String },
    #[error(
        "the members answer as cluster {found}, but status.clusterID is {expected}, so they may have started empty; restore a snapshot or, if their data is right, remove status.clusterID"
    )]
    ClusterIDMismatch { expected: Id, found: Id },
    #[error(
        "{0} lists no member but itself, so it may have started empty; if so, delete its Pod and its volume, and if the others were removed on purpose, delete their EtcdMembers"
    )]
    MemberAlone(String),
    #[error("cannot join, and nothing has been changed: {0}")]
    JoinUnreachable(String),
    #[error("cannot join, and nothing has been changed: {0}")]
    JoinNotAllowed(String),
    #[error("cannot join, and nothing has been changed: the member at {url} {why}")]
    PeersDistrust { url: String, why: String },
    #[error("cannot join, and nothing has been changed: that etcd {0}")]
    JoinAuthMismatch(&'static str),
    #[error(
        "a new member could not join, and is taken out of etcd again: {0}; check that it and the external members can reach and trust each other at their peer URLs; the next try comes with an edit of the spec, or in 10 minutes"
    )]
    JoinFailed(String),
    #[error("external member {member} runs etcd {runs}, and {asked} cannot be brought in beside it; set spec.version to a {}.{} release, or bring the external members closer first", runs.0, runs.1)]
    VersionTooFarApart {
        member: String,
        runs: Version,
        asked: Version,
    },
    #[error(
        "the etcd at {url} no longer lists this cluster's members; if they were retired on purpose, delete their EtcdMembers, and new ones join"
    )]
    RemovedByOthers { url: String },
    #[error(
        "an earlier cluster of this name took its members out of etcd {0}, which lives on elsewhere; set spec.bootstrap.join to join it again, or delete the volumes to start empty"
    )]
    ClusterLivesElsewhere(Id),
    #[error(
        "an earlier cluster of this name left volumes of an etcd of its own; remove spec.bootstrap to go on with their data, or delete them to join"
    )]
    JoinOverData,
    #[error(
        "the data of external member {0} differs from the majority's; have its owner replace it, or name it in spec.externalMembers.retire"
    )]
    ExternalDataDiverged(String),
    #[error(
        "the leader {0} counts other voters than etcd lists, which is a fault of etcd 3.6, and no member that counts rightly can take over; if this lasts, create an EtcdRecovery with fromSurvivor, which keeps the data (on Memory storage, restore a snapshot instead)"
    )]
    VotersMiscounted(String),
    #[error(
        "the annotation etcd-operator.cozystack.io/claim names a step that this release does not know ({0:.200}), so no member is disrupted; run the release that began the step, or remove the annotation once that step is over"
    )]
    UnknownClaim(String),
    #[error("the operator cannot read {kind} {name} ({why}); upgrade the operator, or delete it")]
    Undecodable {
        kind: Kind,
        name: String,
        why: String,
    },
}

impl Problem {
    pub fn reason(&self) -> Reason {
        match self {
            Self::Secret { fault, .. } => reason_of_fault(fault),
            Self::NotOurs { .. } => Reason::NotOurs,
            Self::MovedVolume { .. } => Reason::MovedVolume,
            Self::UnreadableIdentity { .. } => Reason::UnreadableIdentity,
            Self::AmbiguousVolumes { .. } => Reason::AmbiguousVolumes,
            Self::MediumMismatch => Reason::MediumMismatch,
            Self::VolumesBeingDeleted => Reason::VolumesBeingDeleted,
            Self::RestoreOverData { .. } => Reason::RestoreOverData,
            Self::DataLost => Reason::DataLost,
            Self::MinorVersionChange { .. } => Reason::MinorVersionChange,
            Self::ImageMismatch { .. } => Reason::ImageMismatch,
            Self::InvalidSpec(..) => Reason::InvalidSpec,
            Self::InvalidSchedule { .. } => Reason::InvalidSchedule,
            Self::ForeignVoter { .. } => Reason::ForeignVoter,
            Self::DataDiverged => Reason::DataDiverged,
            Self::OperatorImageNotConfigured => Reason::OperatorImageNotConfigured,
            Self::RestoreFailed(..) => Reason::RestoreFailed,
            Self::RequestRefused(..) => Reason::RequestRefused,
            Self::InvalidDuration(..) => Reason::InvalidDuration,
            Self::TooManyAuthorities(..) => Reason::TooManyAuthorities,
            Self::CertManagerNotInstalled => Reason::CertManagerNotInstalled,
            Self::CertificateRejected { .. } => Reason::CertificateRejected,
            Self::TrustBroken { .. } => Reason::TrustBroken,
            Self::PeerTlsMismatch(..) => Reason::PeerTlsMismatch,
            Self::AuthRequiredNotConfigured => Reason::AuthRequiredNotConfigured,
            Self::AuthCredentialsRejected { .. } => Reason::AuthCredentialsRejected,
            Self::ClusterIDMismatch { .. } => Reason::ClusterIDMismatch,
            Self::MemberAlone(..) => Reason::MemberAlone,
            Self::JoinUnreachable(..) => Reason::JoinUnreachable,
            Self::JoinNotAllowed(..) => Reason::JoinNotAllowed,
            Self::PeersDistrust { .. } => Reason::PeersDistrust,
            Self::JoinAuthMismatch(..) => Reason::JoinAuthMismatch,
            Self::JoinFailed(..) => Reason::JoinFailed,
            Self::VersionTooFarApart { .. } => Reason::VersionTooFarApart,
            Self::RemovedByOthers { .. } => Reason::RemovedByOthers,
            Self::ClusterLivesElsewhere(..) => Reason::ClusterLivesElsewhere,
            Self::JoinOverData => Reason::JoinOverData,
            Self::ExternalDataDiverged(..) => Reason::ExternalDataDiverged,
            Self::VotersMiscounted(..) => Reason::VotersMiscounted,
            Self::UnknownClaim(..) => Reason::UnknownClaim,
            Self::Undecodable { .. } => Reason::Undecodable,
        }
    }
}

fn reason_of_fault(fault: &Fault) -> Reason {
    match fault {
        Fault::SecretNotFound => Reason::SecretNotFound,
        Fault::SecretKeyMissing(..) => Reason::SecretKeyMissing,
        Fault::SecretUnreadable(..) => Reason::SecretUnreadable,
        Fault::PasswordUnusable => Reason::PasswordUnusable,
        Fault::SecretOfUser(..) => Reason::SecretOfUser,
        Fault::CertificateUnverifiable(..) => Reason::CertificateUnverifiable,
        Fault::KeyMismatch => Reason::KeyMismatch,
        Fault::CertificateExpired(..) => Reason::CertificateExpired,
        Fault::CertificateNotYetValid(..) => Reason::CertificateNotYetValid,
        Fault::CertificateNameMissing(..) => Reason::CertificateNameMissing,
        Fault::CertificateUsageMissing(..) => Reason::CertificateUsageMissing,
        Fault::CertificateUntrusted => Reason::CertificateUntrusted,
        Fault::AuthorityExpired(..) => Reason::AuthorityExpired,
        Fault::NotAnAuthority => Reason::NotAnAuthority,
        Fault::AuthorityUnsupported => Reason::AuthorityUnsupported,
        Fault::SharedAuthority => Reason::SharedAuthority,
    }
}
