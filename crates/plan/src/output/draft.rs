//! A Secret that the operator is to write.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use pod::metadata::found_extra;
use tls::{Key, Pair, Request};

use crate::input::{Entries, Kind, SecretView};
use crate::output::{Action, Edit, Target};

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
    /// Becomes `key`.
    TokenKey,
}

impl Draft {
    /// A copy follows its original by one write where that is being made just now.
    pub(crate) fn add_copies(&mut self, asked: &api::ExtraKeys, found: Option<&SecretView>) {
        let is_coming = |key: &str| {
            self.fresh.iter().any(|fresh| match fresh {
                Fresh::Password => key == "password",
                _ => key.starts_with("tls."),
            })
        };
        let copy = |(name, original): (&String, &String)| {
            let content = match is_coming(original) {
                true => found?.entries.get(name)?.clone(),
                false => self.entries.get(original)?.copy_as(name)?,
            };
            Some((name.clone(), content))
        };
        let is_new =
            |(name, _): &(&String, &String)| !api::names::CONNECTION_KEYS.contains(&name.as_str());
        let copies = Vec::from_iter(asked.extra_keys.iter().filter(is_new).filter_map(copy));
        self.entries.extend(copies);
    }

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
