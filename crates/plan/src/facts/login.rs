//! What the operator gets into etcd with.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::{EtcdCluster, names};
use tls::{Certificate, Pair, Sensitive};

use crate::facts::{Facts, Material};
use crate::input::{Accounts, Endpoint, Fault, Objects, Port, SecretView, roles};
use crate::output::{AccountChange, Action};

pub const MAX_PASSWORDS: usize = 16;

/// What an observation needs to get into etcd, and what it is to find out there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Credentials {
    pub authorities: Vec<Arc<Certificate>>,
    pub identity: Option<Pair>,
    /// Root's, the likeliest first.
    pub passwords: Vec<Sensitive>,
    /// Whether [`Accounts`] must be current. If not, they are read once for each cluster ID.
    pub follow_accounts: bool,
    /// The users and passwords to try.
    pub logins: Vec<(String, Sensitive)>,
    /// Those of the EtcdUsers. Any other user of ours may be revoked, and so is always read afresh.
    pub usernames: BTreeSet<String>,
    /// The key that new members sign their tokens with.
    pub token_key: Option<Sensitive>,
}

pub fn credentials(cluster: &EtcdCluster, objects: &Objects) -> Credentials {
    let name = cluster.metadata.name.as_deref().unwrap_or_default();
    let client = Material::stored(
        objects.secret(&names::certificates_secret(name)),
        Port::Client,
    );
    let stored = stored_passwords(objects.secret(&names::passwords_secret(name)));
    let root = stored.first().map(|it| (roles::ROOT.into(), it.clone()));
    let token_key = objects
        .secret(&names::token_key_secret(name))
        .filter(|_| !pod::tokens::are_chosen_by_user(&cluster.spec.settings))
        .and_then(|it| it.text(pod::tokens::KEY).ok());
    let is_lasting = |it: &&Arc<api::EtcdUser>| it.metadata.deletion_timestamp.is_none();
    let of_user = |user: &Arc<api::EtcdUser>| {
        Some((
            user.username(),
            objects.secret(&user.secret_name())?.password().ok()?,
        ))
    };
    Credentials {
        authorities: client.authorities,
        identity: client.leaves.and_then(|it| it.dialling),
        passwords: root_passwords(cluster, objects),
        usernames: objects
            .users
            .iter()
            .filter(is_lasting)
            .map(|it| it.username())
            .collect(),
        token_key: token_key.map(Sensitive::new),
        follow_accounts: cluster.spec.root_secret().is_some() || cluster.is_shared(),
        logins: root
            .into_iter()
            .chain(objects.users.iter().filter_map(of_user))
            .collect(),
    }
}

/// The likeliest first.
pub fn root_passwords(cluster: &EtcdCluster, objects: &Objects) -> Vec<Sensitive> {
    let name = cluster.metadata.name.as_deref().unwrap_or_default();
    let mut passwords = stored_passwords(objects.secret(&names::passwords_secret(name)));
    let asked = cluster
        .root_secret()
        .and_then(|name| root_password(objects.secret(&name)?).ok());
    passwords.extend(asked.filter(|it| !passwords.contains(it)));
    passwords
}

/// An EtcdUser may name its Secret as it likes, and must not thereby choose root's password.
pub fn root_password(secret: &SecretView) -> Result<Sensitive, Fault> {
    match &secret.user {
        Some(user) => Err(Fault::SecretOfUser(user.clone())),
        None => secret.password(),
    }
}

pub fn key(age: usize) -> String {
    match age {
        0 => "password".into(),
        _ => format!("previous-{age}"),
    }
}

/// Newest first.
pub fn stored_passwords(secret: Option<&SecretView>) -> Vec<Sensitive> {
    let Some(secret) = secret else {
        return Vec::new();
    };
    (0..MAX_PASSWORDS)
        .map_while(|age| secret.text(&key(age)).ok().map(Sensitive::new))
        .collect()
}

impl<'a> Facts<'a> {
    /// Only those of this very cluster, and only while it has quorum.
    pub fn accounts(&self) -> Option<&'a Accounts> {
        let accounts = self.seen.accounts.as_deref();
        accounts.filter(|it| Some(it.cluster_id) == self.id && self.member_list.is_some())
    }

    /// No client may be served before auth is on, if it is asked for.
    pub fn is_guarded(&self) -> bool {
        self.spec.root_secret().is_none() || self.accounts().is_some_and(|it| it.enabled)
    }

    pub fn account_action(&self, change: AccountChange) -> Option<Action> {
        let via = self
            .voters()
            .filter(|it| it.is_healthy())
            .max_by_key(|it| self.is_leader(it))?;
        Some(Action::Account {
            via: Endpoint::Pod(via.name.clone()),
            change,
        })
    }
}
