//! Reads etcd's users and roles, and again only when its auth revision has moved.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use api::{Access, Id};
use futures::future::{join_all, try_join_all};
use membership::{AuthStatus, Connection, Error, Permission, PermissionType};
use plan::{Accounts, Credentials, Grants, Role};
use tls::Sensitive;

/// Each costs etcd a bcrypt hash. The rest are tried in later observations.
const MAX_LOGINS_PER_OBSERVATION: usize = 8;

/// etcd does not say whose account a change was to, and each user takes two entries of its log to
/// read. So those that the operator has not changed itself are read again a few at a time.
const REREADS_PER_OBSERVATION: usize = 32;

#[derive(Default)]
pub struct AccountReader {
    /// The users that have not been read since the revision last moved, the oldest reading first.
    unconfirmed: Vec<String>,
    /// The users that the operator has set out to change since then.
    changed: BTreeSet<String>,
    last: Option<(AuthStatus, Arc<Accounts>)>,
    /// The logins that have been tried since the revision last moved.
    tried: BTreeSet<(String, Sensitive)>,
}

impl AccountReader {
    pub fn expect_change(&mut self, username: &str) {
        self.changed.insert(username.into());
    }

    pub async fn read(
        &mut self,
        etcd: &Connection,
        cluster_id: Id,
        credentials: &Credentials,
    ) -> Result<Arc<Accounts>, Error> {
        let last = self
            .last
            .clone()
            .filter(|(_, accounts)| accounts.cluster_id == cluster_id);
        if let Some((_, accounts)) = last.as_ref().filter(|_| !credentials.follow_accounts) {
            return Ok(accounts.clone());
        }
        // The revision comes first, so that a change during the rest shows in the next observation.
        let status = etcd.auth_status().await?;
        let mut accounts = match last {
            Some((before, accounts)) if before == status && self.unconfirmed.is_empty() => accounts,
            last => {
                let has_moved = last.as_ref().is_none_or(|(before, _)| *before != status);
                let last = last.as_ref().map(|(_, it)| &**it);
                let mut queue = self.unconfirmed.clone();
                if has_moved {
                    let queued = BTreeSet::from_iter(&self.unconfirmed);
                    let rest = credentials
                        .usernames
                        .iter()
                        .filter(|it| !queued.contains(it));
                    queue.extend(rest.cloned());
                }
                queue.retain(|it| credentials.usernames.contains(it) && !self.changed.contains(it));
                queue.drain(..queue.len().min(REREADS_PER_OBSERVATION));
                let spared = BTreeSet::from_iter(queue.iter().map(String::as_str));
                let known = |username: &str| last.filter(|_| spared.contains(username));
                let mut accounts = list(etcd, cluster_id, status.enabled, known).await?;
                self.unconfirmed = if last.is_some() { queue } else { Vec::new() };
                accounts.logins = last.map(|it| it.logins.clone()).unwrap_or_default();
                if has_moved {
                    // A password that worked counts until it is tried again, so that no status flaps.
                    let asked = BTreeSet::from_iter(&credentials.logins);
                    accounts
                        .logins
                        .retain(|login, works| *works && asked.contains(login));
                    self.tried.clear();
                    self.changed.clear();
                }
                Arc::new(accounts)
            }
        };
        let mut untried = Vec::from_iter(
            credentials
                .logins
                .iter()
                .filter(|it| !self.tried.contains(*it) && accounts.users.contains_key(&it.0)),
        );
        untried.sort_by_key(|it| (it.0 != membership::ROOT, accounts.logins.contains_key(*it)));
        untried.truncate(MAX_LOGINS_PER_OBSERVATION);
        let answers = join_all(
            untried
                .iter()
                .map(|(user, password)| etcd.log_in(user, password)),
        )
        .await;
        for (login, answer) in untried.into_iter().zip(answers) {
            if matches!(
                answer,
                Ok(_) | Err(Error::WrongPassword | Error::NoPassword)
            ) {
                Arc::make_mut(&mut accounts)
                    .logins
                    .insert(login.clone(), answer != Err(Error::WrongPassword));
                self.tried.insert(login.clone());
            }
        }
        self.last = Some((status, accounts.clone()));
        Ok(accounts)
    }
}

/// `known` gives the earlier reading that may stand for a user and its role.
async fn list<'a>(
    etcd: &Connection,
    cluster_id: Id,
    enabled: bool,
    known: impl Fn(&str) -> Option<&'a Accounts>,
) -> Result<Accounts, Error> {
    let (users, roles) = match enabled {
        true => tokio::try_join!(etcd.users(), etcd.roles())?,
        false => Default::default(),
    };
    let roles = Vec::from_iter(roles.iter().filter_map(|name| Role::parse(name)));
    let named = BTreeSet::from_iter(roles.iter().map(|role| &role.username));
    let read_user = async |user: &String| {
        if let Some(held) = known(user).and_then(|it| it.users.get(user)) {
            return Ok((user.clone(), held.clone()));
        }
        let held = if named.contains(user) {
            etcd.roles_of(user).await?
        } else {
            Vec::new()
        };
        Ok::<_, Error>((user.clone(), BTreeSet::from_iter(held)))
    };
    let read_role = async |role: &Role| {
        if let Some(grants) = known(&role.username).and_then(|it| it.roles.get(role)) {
            return Ok((role.clone(), grants.clone()));
        }
        let permissions = etcd.permissions(&role.to_string()).await?;
        let mut grants = Grants::new();
        permissions
            .iter()
            .map(grant)
            .for_each(|(range, access)| plan::add_grant(&mut grants, range, access));
        Ok((role.clone(), grants))
    };
    let (users, roles) = tokio::try_join!(
        try_join_all(users.iter().map(read_user)),
        try_join_all(roles.iter().map(read_role))
    )?;
    Ok(Accounts {
        cluster_id,
        enabled,
        users: BTreeMap::from_iter(users),
        roles: BTreeMap::from_iter(roles),
        logins: BTreeMap::new(),
    })
}

fn grant(permission: &Permission) -> ([Vec<u8>; 2], Access) {
    let access = match PermissionType::try_from(permission.get_type()) {
        Ok(PermissionType::Read) => Access::Read,
        Ok(PermissionType::Write) => Access::Write,
        _ => Access::ReadWrite,
    };
    (
        [permission.key().into(), permission.range_end().into()],
        access,
    )
}
