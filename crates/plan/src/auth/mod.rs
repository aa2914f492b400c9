//! Turns etcd's authentication on, and keeps the root password as the user's Secret has it.
//!
//! A password is written to the operator's own Secret before etcd hears of it, and stays there
//! afterwards. So neither a crash, a second change nor an older snapshot locks the operator out.

mod roles;
pub mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use api::{EtcdCluster, Id, names};
use tls::{Certificate, Pair, Sensitive};

pub use self::roles::{Grants, Role, add_grant};
use crate::certificates::{Material, Port};
use crate::cluster::Cluster;
use crate::problem::{Problem, Snag, Wait};
use crate::secrets::{self, Content, Fault, Named, SecretView};
use crate::{Action, Chain, Objects};

pub const ROOT: &str = "root";
const MAX_PASSWORDS: usize = 16;
/// In a shared etcd, marks the newest password as one that etcd has had.
const IN_FORCE_KEY: &str = "in-force";

/// etcd's users and roles, as far as the operator has to do with them.
#[derive(Clone, Debug)]
pub struct Accounts {
    pub cluster_id: Id,
    pub enabled: bool,
    /// Every user. The roles are read only for those that a [`Role`] names.
    pub users: BTreeMap<String, BTreeSet<String>>,
    /// The roles that the operator made.
    pub roles: BTreeMap<Role, Grants>,
    /// Whether etcd takes a password for a user. One that has not been tried yet is left out.
    pub logins: BTreeMap<(String, Sensitive), bool>,
}

/// Why etcd does not let the operator in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lockout {
    NoPassword,
    WrongPassword,
}

/// One change to etcd's users and roles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AccountChange {
    /// Creates root, or sets its password, and turns auth on.
    Enable(Sensitive),
    /// Without a password, the user gets a random one that no one is told.
    AddUser(String, Option<Sensitive>),
    SetPassword(String, Sensitive),
    DeleteUser(String),
    AddRole(Role),
    DeleteRole(Role),
    /// Gives the role to its user.
    Grant(Role),
    /// Sets, or with None takes away, the access to a key and the end of its range.
    Permit(Role, [Vec<u8>; 2], Option<api::Access>),
}

impl AccountChange {
    pub fn username(&self) -> &str {
        match self {
            Self::Enable(_) => ROOT,
            Self::AddUser(name, _) | Self::SetPassword(name, _) | Self::DeleteUser(name) => name,
            Self::AddRole(role)
            | Self::DeleteRole(role)
            | Self::Grant(role)
            | Self::Permit(role, ..) => &role.username,
        }
    }
}

/// What a look needs to get into etcd, and what it is to find out there.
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
}

pub fn credentials(cluster: &EtcdCluster, objects: &Objects) -> Credentials {
    let name = cluster.metadata.name.as_deref().unwrap_or_default();
    let client = Material::stored(
        objects.secret(&names::certificates_secret(name)),
        Port::Client,
    );
    let mut passwords = remembered(objects.secret(&names::passwords_secret(name)));
    let root = passwords.first().map(|it| (ROOT.into(), it.clone()));
    let asked = cluster
        .spec
        .root_secret()
        .and_then(|name| root_password(objects.secret(name)?).ok());
    passwords.extend(asked.filter(|it| !passwords.contains(it)));
    let of_user = |user: &Arc<api::EtcdUser>| {
        Some((
            user.username(),
            objects.secret(&user.secret_name())?.password().ok()?,
        ))
    };
    Credentials {
        authorities: client.authorities,
        identity: client.leaves.and_then(|it| it.dialling),
        passwords,
        follow_accounts: cluster.spec.root_secret().is_some() || cluster.is_shared(),
        logins: root
            .into_iter()
            .chain(objects.users.iter().filter_map(of_user))
            .collect(),
    }
}

/// An EtcdUser may name its Secret as it likes, and must not thereby choose root's password.
fn root_password(secret: &SecretView) -> Result<Sensitive, Fault> {
    match &secret.user {
        Some(user) => Err(Fault::SecretOfUser(user.clone())),
        None => secret.password(),
    }
}

fn key(age: usize) -> String {
    match age {
        0 => "password".into(),
        _ => format!("previous-{age}"),
    }
}

/// Newest first.
fn remembered(secret: Option<&SecretView>) -> Vec<Sensitive> {
    let Some(secret) = secret else {
        return Vec::new();
    };
    (0..MAX_PASSWORDS)
        .map_while(|age| secret.text(&key(age)).ok().map(Sensitive::new))
        .collect()
}

#[derive(Default)]
pub struct Auth {
    pub chains: Vec<Chain>,
    pub problem: Option<Problem>,
    pub awaited: Option<Wait>,
}

pub fn review(cluster: &Cluster) -> Auth {
    let mut auth = Auth {
        problem: lockout(cluster),
        ..Auth::default()
    };
    let Some(name) = cluster.spec.root_secret() else {
        return auth;
    };
    let asked = Named {
        name,
        field: "spec.auth.rootCredentialsSecretRef",
    }
    .read(&cluster.seen.objects, root_password);
    let asked = asked.map_err(|problem| auth.problem = Some(problem)).ok();
    match keep_root(cluster, asked, &mut auth.chains) {
        Ok(()) => {}
        Err(Snag::Problem(problem)) => auth.problem = Some(problem),
        Err(Snag::Wait(wait)) => auth.awaited = Some(wait).filter(|_| !cluster.is_paused()),
    }
    auth
}

pub fn lockout(cluster: &Cluster) -> Option<Problem> {
    match (cluster.seen.lockout?, cluster.spec.root_secret()) {
        (Lockout::WrongPassword, Some(secret)) => Some(Problem::AuthCredentialsRejected {
            secret: secret.into(),
        }),
        (Lockout::NoPassword, Some(_)) => None,
        (_, None) => Some(Problem::AuthRequiredNotConfigured),
    }
}

fn takes(accounts: &Accounts, password: &Sensitive) -> Option<bool> {
    accounts
        .logins
        .get(&(ROOT.into(), password.clone()))
        .copied()
}

/// None until it has been tried.
pub fn takes_asked_password(cluster: &Cluster) -> Option<bool> {
    let secret = cluster.seen.objects.secret(cluster.spec.root_secret()?)?;
    takes(cluster.accounts()?, &root_password(secret).ok()?)
}

fn keep_root(
    cluster: &Cluster,
    asked: Option<Sensitive>,
    chains: &mut Vec<Chain>,
) -> Result<(), Snag> {
    let name = names::passwords_secret(cluster.parent.name);
    let found = cluster.own_secret(&name)?;
    let stored = remembered(found);
    let older = stored.iter().filter(|it| Some(*it) != asked.as_ref());
    let passwords = Vec::from_iter(asked.iter().chain(older).take(MAX_PASSWORDS).cloned());
    let password = passwords.first().ok_or(Wait::Auth)?;
    let entries = passwords
        .iter()
        .enumerate()
        .map(|(age, it)| (key(age), Content::Text(it.clone())));
    let was_in_force =
        passwords == stored && found.is_some_and(|it| it.entries.contains_key(IN_FORCE_KEY));
    let is_in_force = cluster.has_other_sides()
        && cluster
            .accounts()
            .is_some_and(|it| takes(it, password) == Some(true));
    let mark = (was_in_force || is_in_force).then(|| (IN_FORCE_KEY.into(), Content::text("true")));
    let write = cluster
        .lasting_draft(&name, secrets::OPAQUE, entries.chain(mark).collect())
        .write_over(found);
    chains.extend(write.map(|action| vec![action]));

    let accounts = cluster
        .accounts()
        .filter(|_| passwords == stored)
        .ok_or(Wait::Auth)?;
    let (change, reason, note) = match (accounts.enabled, takes(accounts, password)) {
        (true, Some(true)) => return Ok(()),
        (true, None) => return Err(Wait::Auth.into()),
        // Another side has changed it since. Changing it back would start a fight.
        (true, Some(false))
            if cluster.has_other_sides() && (was_in_force || cluster.voters().next().is_none()) =>
        {
            let secret = cluster.spec.root_secret().unwrap_or_default().into();
            return Err(match cluster.voters().next() {
                Some(_) => Problem::AuthCredentialsRejected { secret }.into(),
                None => Wait::Auth.into(),
            });
        }
        (true, Some(false)) => (
            AccountChange::SetPassword(ROOT.into(), password.clone()),
            "RootPasswordChanged",
            "Changed the root password",
        ),
        (false, _) => (
            AccountChange::Enable(password.clone()),
            "AuthEnabled",
            "Turned authentication on",
        ),
    };
    chains.extend(
        cluster
            .account_action(change)
            .map(|action| vec![action, Action::normal(reason, note.into())]),
    );
    Err(Wait::Auth.into())
}

impl<'a> Cluster<'a> {
    /// Only those of this very cluster, and only while it has quorum.
    pub fn accounts(&self) -> Option<&'a Accounts> {
        let accounts = self.seen.accounts.as_deref();
        accounts.filter(|it| Some(it.cluster_id) == self.id && self.roster.is_some())
    }

    /// No client may be served before auth is on, if it is asked for.
    pub fn is_guarded(&self) -> bool {
        self.spec.root_secret().is_none() || self.accounts().is_some_and(|it| it.enabled)
    }

    fn account_action(&self, change: AccountChange) -> Option<Action> {
        let via = self
            .voters()
            .filter(|it| it.is_healthy())
            .max_by_key(|it| self.is_leader(it))?;
        Some(Action::Account {
            via: via.name.clone(),
            change,
        })
    }
}
