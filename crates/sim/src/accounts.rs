//! etcd's users and roles.

use std::collections::{BTreeMap, BTreeSet};

use api::names;
use plan::{AccountChange, Accounts, Content, Credentials, Grants, Lockout, Role};
use tls::{Fingerprint, Sensitive};

use crate::raft::Refusal;
use crate::world::{NAME, Sandbox, World};

pub const ROOT_SECRET: &str = "root";
pub const FIRST_PASSWORD: &str = "first";
/// A user that no EtcdUser made.
pub const HAND_MADE: &str = "u2";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct User {
    password: Option<Sensitive>,
    roles: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct UserChanges {
    users_added: u64,
    roles_deleted: u64,
}

#[derive(Clone, Debug)]
pub struct AuthStore {
    pub enabled: bool,
    users: BTreeMap<String, User>,
    roles: BTreeMap<Role, Grants>,
}

impl Default for AuthStore {
    fn default() -> Self {
        Self {
            enabled: false,
            users: [(HAND_MADE.into(), User::default())].into(),
            roles: BTreeMap::new(),
        }
    }
}

impl AuthStore {
    /// As a snapshot from the cluster's first day has it.
    pub fn from_backup() -> Self {
        let mut store = Self::default();
        _ = store.apply(&AccountChange::Enable(Sensitive::new(FIRST_PASSWORD)));
        store
    }

    pub fn apply(&mut self, change: &AccountChange) -> Result<(), Refusal> {
        let name = change.username();
        let done = match change.clone() {
            AccountChange::Enable(password) => {
                self.enabled = true;
                self.users.entry(name.into()).or_default().password = Some(password);
                Some(())
            }
            AccountChange::AddUser(_, password) => (!self.users.contains_key(name)).then(|| {
                _ = self.users.insert(
                    name.into(),
                    User {
                        password,
                        roles: BTreeSet::new(),
                    },
                )
            }),
            AccountChange::SetPassword(_, password) => self
                .users
                .get_mut(name)
                .map(|user| user.password = Some(password)),
            AccountChange::DeleteUser(_) => self.users.remove(name).map(drop),
            AccountChange::AddRole(role) => (!self.roles.contains_key(&role))
                .then(|| _ = self.roles.insert(role, Grants::new())),
            AccountChange::DeleteRole(role) => {
                self.users
                    .values_mut()
                    .for_each(|user| _ = user.roles.remove(&role.to_string()));
                self.roles.remove(&role).map(drop)
            }
            AccountChange::Grant(role) => self
                .roles
                .get(&role)
                .and(self.users.get_mut(name))
                .map(|user| _ = user.roles.insert(role.to_string())),
            AccountChange::Permit(role, range, Some(access)) => self
                .roles
                .get_mut(&role)
                .map(|grants| _ = grants.insert(range, access)),
            AccountChange::Permit(role, range, None) => self
                .roles
                .get_mut(&role)
                .and_then(|grants| grants.remove(&range))
                .map(drop),
        };
        done.ok_or(Refusal::NotFound)
    }

    fn takes(&self, user: &str, password: &Sensitive) -> bool {
        self.users
            .get(user)
            .is_some_and(|it| it.password.as_ref() == Some(password))
    }

    pub fn hand_made_user_is_intact(&self) -> bool {
        self.users.get(HAND_MADE) == Some(&User::default())
    }
}

impl World {
    pub fn wants_auth(&self) -> bool {
        self.cluster
            .as_ref()
            .is_some_and(|it| it.spec.root_secret().is_some())
    }

    /// The key of each etcd that runs and is listed, with its group. None for simple tokens.
    pub fn token_keys(&self) -> impl Iterator<Item = (usize, &Option<String>)> {
        self.objects.pods.iter().filter_map(|pod| {
            let data = self.reachable(self.sandboxes.get(&pod.meta.uid)?)?.data;
            self.groups[data.group].entry(data.member)?;
            Some((data.group, &pod.token_key))
        })
    }

    pub fn mixes_tokens(&self) -> bool {
        let mut signing = self.token_keys().filter(|(_, key)| key.is_some());
        signing.any(|(group, _)| self.token_keys().any(|it| it == (group, &None)))
    }

    /// etcd's calls for users take no precondition. If one operator adds a user while another deletes
    /// its role, the user is left with no rights and no mark. The manual has the administrator
    /// delete it. A user that is left over in any other way stays, and fails the run.
    pub fn clear_up_after_race(&mut self, group: usize, change: &AccountChange, seen: UserChanges) {
        let now = &mut self.user_changes;
        let has_raced = match change {
            AccountChange::AddUser(..) => {
                now.users_added += 1;
                now.roles_deleted != seen.roles_deleted
            }
            AccountChange::DeleteRole(_) => {
                now.roles_deleted += 1;
                now.users_added != seen.users_added
            }
            _ => false,
        };
        let (store, name) = (self.auth.entry(group).or_default(), change.username());
        if has_raced && name != HAND_MADE && store.roles.keys().all(|it| it.username != name) {
            store.users.remove(name);
        }
    }

    pub fn has_auth(&self, group: usize) -> bool {
        self.auth.get(&group).is_some_and(|it| it.enabled)
    }

    /// Err if the member wants a login and gets none. Without quorum, no password can be tried.
    pub fn admit(
        &self,
        sandbox: &Sandbox,
        group: usize,
        credentials: &Credentials,
    ) -> Result<(), Option<Lockout>> {
        let is_root = || {
            sandbox.trust.client.is_some()
                && credentials
                    .identity
                    .as_ref()
                    .is_some_and(|it| it.leaf().common_name == "root")
        };
        match self.auth.get(&group).filter(|it| it.enabled && !is_root()) {
            None => Ok(()),
            Some(_) if self.groups[group].leader.is_none() => Err(None),
            Some(store)
                if credentials
                    .passwords
                    .iter()
                    .any(|it| store.takes("root", it)) =>
            {
                Ok(())
            }
            Some(_) => Err(Some(Lockout::WrongPassword)),
        }
    }

    pub fn accounts(&self, group: usize, credentials: &Credentials) -> Accounts {
        let store = self.auth.get(&group).cloned().unwrap_or_default();
        let logins = credentials
            .logins
            .iter()
            .filter(|(user, _)| store.users.contains_key(user));
        Accounts {
            cluster_id: self.groups[group].id,
            enabled: store.enabled,
            logins: logins
                .map(|login| (login.clone(), store.takes(&login.0, &login.1)))
                .collect(),
            users: store
                .users
                .into_iter()
                .map(|(name, user)| (name, user.roles))
                .collect(),
            roles: store.roles,
        }
    }

    /// etcd has the root password and the users that are asked for, and no other.
    pub fn accounts_are_in_force(&self, group: usize) -> bool {
        let Some(store) = self.auth.get(&group).filter(|it| it.enabled) else {
            return !self.wants_auth();
        };
        let logs_in = |user: &str, secret: &str| match self
            .secret(secret)
            .and_then(|it| it.entries.get("password"))
        {
            Some(Content::Text(password)) => store.takes(user, password),
            _ => false,
        };
        let wanted = Vec::from_iter(
            self.objects
                .users
                .iter()
                .filter(|it| it.username() != HAND_MADE),
        );
        let is_as_asked = |user: &&std::sync::Arc<api::EtcdUser>| {
            let role = Role::of(user);
            let prefixes = user
                .spec
                .permissions
                .iter()
                .filter_map(|it| it.prefix.as_deref().map(str::as_bytes));
            logs_in(&role.username, &user.secret_name())
                && store.users[&role.username].roles == [role.to_string()].into()
                && store.roles[&role]
                    .keys()
                    .map(|[key, _]| key.as_slice())
                    .eq(prefixes)
        };
        let key = match self
            .secret(&names::token_key_secret(NAME))
            .and_then(|it| it.entries.get(plan::TOKEN_KEY))
        {
            Some(Content::Text(key)) => Some(Fingerprint::of(key.expose().as_bytes()).to_string()),
            _ => None,
        };
        let root_secret = self.cluster.as_ref().and_then(|it| it.root_secret());
        logs_in("root", &root_secret.unwrap_or(ROOT_SECRET.into()))
            && self
                .token_keys()
                .all(|(_, its)| its.is_none() || *its == key)
            && logs_in("root", &names::passwords_secret(NAME))
            && wanted.iter().all(is_as_asked)
            && (store.users.len(), store.roles.len()) == (wanted.len() + 2, wanted.len())
    }
}
