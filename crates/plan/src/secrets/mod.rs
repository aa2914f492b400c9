//! Reading Secrets, and writing the operator's own.

mod view;

use api::{WhenDeleted, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::jiff::Timestamp;
use pod::metadata::{Child, found_extra};
use tls::{Flaw, Key, Pair, Request};

pub use self::view::{Content, Entries, SecretView, pair_entries};
use crate::cluster::{Cluster, Ownership, ownership};
use crate::problem::{Problem, Snag, Wait};
use crate::{Action, Edit, Kind, Objects, Target};

pub const OPAQUE: &str = "Opaque";
pub const TLS: &str = "kubernetes.io/tls";

/// What a Secret is to hold.
#[derive(Clone, Debug)]
pub struct Draft {
    pub metadata: ObjectMeta,
    pub kind: &'static str,
    pub entries: Entries,
    /// Entries that take random bits, which the executor supplies.
    pub fresh: Vec<Fresh>,
    /// Entries that it holds now, and is to lose.
    pub dropped: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Fresh {
    /// Becomes `<stem>.crt` and `<stem>.key`.
    Leaf {
        stem: String,
        request: Request,
        signer: Pair,
    },
    /// Becomes `tls.crt` and `tls.key`. It keeps `key` if there is one.
    Authority { request: Request, key: Option<Key> },
    /// Becomes `password`.
    Password,
}

/// What is wrong with a Secret. It completes "Secret x ...", and its name is a condition's reason.
#[derive(Clone, Debug, thiserror::Error, strum::IntoStaticStr)]
pub enum Fault {
    #[error("does not exist in this namespace; create it, or correct the name")]
    SecretNotFound,
    #[error("has no key {0}; add it")]
    SecretKeyMissing(String),
    #[error("has a {0} that {1}")]
    SecretUnreadable(String, Flaw),
    #[error("has a password that is empty or over 72 bytes; change it")]
    PasswordUnusable,
    #[error("was written for EtcdUser {0}; give that user's Secret another name")]
    SecretOfUser(String),
    #[error(
        "has a certificate that clients would refuse ({0}); it must have CA:FALSE, no unknown critical extension, and names that its CA may sign"
    )]
    CertificateUnverifiable(String),
    #[error(
        "has a tls.key that does not belong to its tls.crt; store the key that the certificate was made for"
    )]
    KeyMismatch,
    #[error("has a certificate that expired at {0}; renew it")]
    CertificateExpired(Timestamp),
    #[error("has a certificate that is valid only from {0}; wait, or check the issuer's clock")]
    CertificateNotYetValid(Timestamp),
    #[error("has a certificate that lacks the DNS names {0}; issue it again with them")]
    CertificateNameMissing(String),
    #[error("has a certificate that lacks the extended key usage {0}; issue it again with that")]
    CertificateUsageMissing(&'static str),
    #[error(
        "has a certificate that no CA in ca.crt has signed (SHA-1 does not count); put its CA into ca.crt, and any intermediate into tls.crt"
    )]
    CertificateUntrusted,
    #[error("has a certificate whose CA expired at {0}; renew the CA")]
    AuthorityExpired(Timestamp),
    #[error(
        "has a certificate that may not sign others; store a CA's, with CA:TRUE and the usage keyCertSign"
    )]
    NotAnAuthority,
    #[error(
        "has a CA whose subject repeats an attribute, such as DC, which the operator cannot sign for; give it an intermediate CA with a simpler subject"
    )]
    AuthorityUnsupported,
    #[error(
        "has a CA that the other port trusts, so any client could pose as a member; give each port a CA of its own"
    )]
    SharedAuthority,
}

impl Objects {
    pub(crate) fn secret(&self, name: &str) -> Option<&SecretView> {
        self.secrets
            .iter()
            .find(|it| it.meta.name == name)
            .map(|it| &**it)
    }
}

/// A Secret that the spec names, and the field that names it.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub name: &'a str,
    pub field: &'static str,
}

impl Named<'_> {
    pub fn blame(self, fault: Fault) -> Problem {
        Problem::Secret {
            name: self.name.into(),
            field: self.field,
            fault,
        }
    }

    pub fn read<'o, T>(
        self,
        objects: &'o Objects,
        read: impl FnOnce(&'o SecretView) -> Result<T, Fault>,
    ) -> Result<T, Problem> {
        let secret = objects.secret(self.name).ok_or(Fault::SecretNotFound);
        secret.and_then(read).map_err(|fault| self.blame(fault))
    }
}

impl<'a> Cluster<'a> {
    /// One of the operator's Secrets, unless something else has its name.
    pub fn own_secret(&self, name: &str) -> Result<Option<&'a SecretView>, Snag> {
        let Some(secret) = self.seen.objects.secret(name) else {
            return Ok(None);
        };
        match ownership(self.parent, &secret.meta.owners) {
            Ownership::Ours => Ok(Some(secret)),
            Ownership::Orphan if secret.meta.has_labels && secret.user.is_none() => {
                Ok(Some(secret))
            }
            Ownership::Doomed => Err(Wait::Secret(name.into()).into()),
            _ => Err(Problem::NotOurs {
                kind: Kind::Secret,
                name: name.into(),
            }
            .into()),
        }
    }

    /// A Secret that goes with the EtcdCluster.
    pub fn draft(&self, name: &str, kind: &'static str, entries: Entries) -> Draft {
        let metadata =
            self.parent
                .child(Child::Shared, name, None, &self.target.additional_metadata);
        Draft {
            metadata,
            kind,
            entries,
            fresh: Vec::new(),
            dropped: Vec::new(),
        }
    }

    /// A Secret that lasts as long as the volumes, since they are of little use without it.
    pub fn lasting_draft(&self, name: &str, kind: &'static str, entries: Entries) -> Draft {
        let mut metadata =
            self.parent
                .child(Child::Volume, name, None, &self.target.additional_metadata);
        if self.target.storage.when_deleted != Some(WhenDeleted::Delete) {
            metadata.owner_references = None;
        }
        Draft {
            metadata,
            kind,
            entries,
            fresh: Vec::new(),
            dropped: Vec::new(),
        }
    }
}

impl Draft {
    /// The one write that brings the Secret closer to this draft.
    pub(crate) fn write_over(mut self, found: Option<&SecretView>) -> Option<Action> {
        let Some(found) = found else {
            return Some(Action::WriteSecret(None, self.into()));
        };
        let target = Target::of(Kind::Secret, &found.meta);
        if found.entries != self.entries || !self.fresh.is_empty() {
            self.dropped = found
                .entries
                .keys()
                .filter(|it| !self.entries.contains_key(*it))
                .cloned()
                .collect();
            self.entries
                .retain(|name, content| found.entries.get(name) != Some(content));
            return Some(Action::WriteSecret(Some(target), self.into()));
        }
        let mut edits = Vec::new();
        let extra = found_extra(&self.metadata);
        if found.meta.extra != extra {
            edits.push(Edit::Extra(found.meta.extra.clone(), extra));
        } else if !found.meta.has_labels {
            edits.push(Edit::Labels(self.metadata.labels.unwrap_or_default()));
        }
        let (controllers, mut owners): (Vec<OwnerReference>, _) = found
            .meta
            .owners
            .iter()
            .cloned()
            .partition(|it| it.controller == Some(true));
        let wanted = self.metadata.owner_references.unwrap_or_default();
        if controllers != wanted {
            owners.extend(wanted);
            edits.push(Edit::Owners(owners));
        }
        (!edits.is_empty()).then_some(Action::Edit(target, edits))
    }
}

/// The Secrets that a look must fetch by name if no label has led to them.
pub fn secret_names(cluster: &api::EtcdCluster, objects: &Objects, live: bool) -> Vec<String> {
    let (spec, name) = (
        &cluster.spec,
        cluster.metadata.name.as_deref().unwrap_or_default(),
    );
    let mut wanted = crate::certificates::source_secrets(name, spec);
    wanted.extend(spec.root_secret().map(Into::into));
    let of_join = spec
        .join()
        .into_iter()
        .flat_map(|it| [&it.tls_secret_ref, &it.credentials_secret_ref]);
    wanted.extend(of_join.flatten().map(|it| it.name.clone()));
    let password_secrets = objects
        .users
        .iter()
        .filter_map(|it| it.spec.password_secret_ref.as_ref());
    wanted.extend(password_secrets.map(|it| it.name.clone()));
    if live {
        wanted.push(names::connection_secret(name));
        wanted.extend(objects.users.iter().map(|it| it.secret_name()));
        if spec.tls.is_some() || spec.auth.is_some() {
            wanted.extend(reserved_names(name));
        }
    }
    wanted.sort();
    wanted.dedup();
    wanted.retain(|it| names::is_object_name(it) && objects.secret(it).is_none());
    wanted
}

/// The names of the Secrets that the operator may write for a cluster.
pub fn reserved_names(cluster: &str) -> [String; 6] {
    [
        names::connection_secret(cluster),
        names::certificates_secret(cluster),
        names::ca_secret(cluster, "client"),
        names::ca_secret(cluster, "peer"),
        names::root_client_secret(cluster),
        names::passwords_secret(cluster),
    ]
}
