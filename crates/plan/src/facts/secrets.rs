//! Finds the Secrets that the spec names, and the operator's own.

use api::names;
use pod::metadata::Child;

use crate::facts::ownership::ownership;
use crate::facts::{Facts, Ownership};
use crate::input::{Entries, Fault, Kind, Objects, SecretView};
use crate::output::{Draft, Problem, Snag, Wait};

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

impl<'a> Facts<'a> {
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
        let metadata = self.parent.child(
            Child::Shared,
            name,
            None,
            &self.spec.settings.additional_metadata,
        );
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
        let mut metadata = self.parent.child(
            Child::Volume,
            name,
            None,
            &self.spec.settings.additional_metadata,
        );
        if !self.deletes_volumes() {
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

/// The names of the Secrets that the operator may write for a cluster.
pub fn reserved_names(cluster: &str) -> [String; 7] {
    [
        names::connection_secret(cluster),
        names::certificates_secret(cluster),
        names::ca_secret(cluster, "client"),
        names::ca_secret(cluster, "peer"),
        names::root_client_secret(cluster),
        names::passwords_secret(cluster),
        names::token_key_secret(cluster),
    ]
}
