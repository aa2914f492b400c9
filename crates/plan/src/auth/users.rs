//! Gives each EtcdUser its user, its role and its Secret, and revokes those whose EtcdUser is gone.

use api::{EtcdUser, EtcdUserStatus, names};
use kube::ResourceExt;
use pod::metadata::{Child, annotate, controlled_by};
use tls::Sensitive;

use super::roles::{self, Role};
use super::{AccountChange, Accounts};
use crate::cluster::Cluster;
use crate::conditions::{self, Conditions, Verdict};
use crate::problem::Problem;
use crate::secrets::{self, Content, Fresh, Named, SecretView};
use crate::{Action, Chain, Edit, Failure, Kind, Observed, Target, connection};

/// Each password costs etcd a bcrypt hash, and a long pass would keep a repair waiting.
const MAX_USERS_PER_PLAN: usize = 8;

fn unready(reason: &'static str, message: impl Into<String>) -> Verdict {
    Verdict(false, reason, message.into())
}

impl From<Problem> for Verdict {
    fn from(problem: Problem) -> Self {
        unready(problem.reason(), problem.to_string())
    }
}

fn lasting(seen: &Observed) -> impl Iterator<Item = &EtcdUser> {
    let users = seen.objects.users.iter().map(|it| &**it);
    users.filter(|it| it.metadata.deletion_timestamp.is_none())
}

pub fn without_cluster(seen: &Observed) -> Vec<Chain> {
    let message = format!(
        "there is no EtcdCluster {} in this namespace; check spec.clusterRef.name",
        seen.name
    );
    lasting(seen)
        .filter_map(|user| report(seen, user, unready("ClusterNotFound", &message)))
        .collect()
}

/// A failure that an EtcdUser's status shows, and its cluster's need not.
pub fn concerns(user: &EtcdUser, failure: &Failure) -> bool {
    match failure.kind {
        Some(Kind::Secret) => failure.subject == user.secret_name(),
        Some(Kind::EtcdUser) => [user.username(), user.name_any()].contains(&failure.subject),
        _ => false,
    }
}

pub fn chains(cluster: &Cluster) -> Vec<Chain> {
    let (mut work, mut reports) = (revocations(cluster), Vec::new());
    for user in lasting(cluster.seen) {
        let mut plan = UserPlan {
            cluster,
            user,
            role: role_of(cluster, user),
            chain: Vec::new(),
        };
        let mut verdict = plan.decide().unwrap_or_else(|verdict| verdict);
        if let Some(failure) = cluster
            .seen
            .failures
            .iter()
            .find(|it| it.refused && concerns(user, it))
        {
            verdict = unready("RequestRefused", &failure.message);
        }
        work.extend((!plan.chain.is_empty()).then_some(plan.chain));
        reports.extend(report(cluster.seen, user, verdict));
    }
    // A different few each time, so that those that keep failing starve no one.
    let first = cluster.seen.entropy as usize % work.len().max(1);
    work.rotate_left(first);
    work.truncate(MAX_USERS_PER_PLAN);
    [work, reports].concat()
}

fn accounts<'a>(cluster: &Cluster<'a>) -> Option<&'a Accounts> {
    cluster
        .accounts()
        .filter(|it| it.enabled && cluster.spec.root_secret().is_some())
}

fn side(cluster: &Cluster) -> Option<String> {
    cluster.members.first()?.identity.side.clone()
}

fn role_of(cluster: &Cluster, user: &EtcdUser) -> Role {
    Role {
        side: side(cluster),
        ..Role::of(user)
    }
}

/// The users of a shared etcd's other sides are theirs to revoke.
fn is_wanted(cluster: &Cluster, role: &Role) -> bool {
    role.side != side(cluster) || lasting(cluster.seen).any(|user| role_of(cluster, user) == *role)
}

/// Whether the role's user is one that the operator made. It has no role for a moment.
fn is_ours(accounts: &Accounts, role: &Role) -> bool {
    let held = accounts.users.get(&role.username);
    held.is_some_and(|held| held.is_empty() || held.contains(&role.to_string()))
}

fn revocations(cluster: &Cluster) -> Vec<Chain> {
    let Some(accounts) = accounts(cluster).filter(|_| !cluster.seen.objects.users_in_doubt) else {
        return Vec::new();
    };
    let revoke = |role: &Role| {
        let user =
            is_ours(accounts, role).then(|| AccountChange::DeleteUser(role.username.clone()));
        let changes = user
            .into_iter()
            .chain([AccountChange::DeleteRole(role.clone())]);
        let note = format!(
            "Revoked user {}, which EtcdUser {} no longer asks for",
            role.username, role.object
        );
        changes
            .map(|it| cluster.account_action(it))
            .chain([Some(Action::normal("UserRevoked", note))])
            .collect()
    };
    accounts
        .roles
        .keys()
        .filter(|role| !is_wanted(cluster, role))
        .filter_map(revoke)
        .collect()
}

fn report(
    seen: &Observed,
    user: &EtcdUser,
    Verdict(holds, reason, message): Verdict,
) -> Option<Chain> {
    let old = user.status.clone().unwrap_or_default();
    let mut conditions = Conditions::new(
        &old.conditions,
        user.metadata.generation.unwrap_or_default(),
        seen.now,
    );
    conditions.set("Ready", holds, reason, message);
    let status = EtcdUserStatus {
        conditions: conditions.finish(),
        secret_name: if holds {
            user.secret_name()
        } else {
            old.secret_name.clone()
        },
    };
    let target = Target::of_object(Kind::EtcdUser, &user.metadata);
    (status != old).then(|| {
        vec![Action::Edit(
            target,
            vec![Edit::UserStatus([old, status].into())],
        )]
    })
}

struct UserPlan<'a> {
    cluster: &'a Cluster<'a>,
    user: &'a EtcdUser,
    role: Role,
    chain: Chain,
}

impl UserPlan<'_> {
    fn decide(&mut self) -> Result<Verdict, Verdict> {
        let (cluster, role) = (self.cluster, self.role.clone());
        if cluster.spec.root_secret().is_none() {
            let advice = format!(
                "EtcdCluster {} has no auth, so any client may do anything; set its spec.auth",
                cluster.parent.name
            );
            return Err(unready("AuthNotEnabled", advice));
        }
        let needs_more = cluster
            .spec
            .client_tls()
            .is_some_and(|it| it.managed.is_none() && it.requires_certificates());
        let more = if needs_more {
            ", together with a client certificate that you supply"
        } else {
            ""
        };
        let ready = Verdict(
            true,
            "Reconciled",
            format!(
                "Secret {} connects as {}{more}",
                self.user.secret_name(),
                role.username
            ),
        );
        let working = || {
            unready(
                "Applying",
                "the user is being brought in line with its spec",
            )
        };
        let Some(accounts) = accounts(cluster) else {
            // What is in etcd stays there, and the certificate must not run out meanwhile.
            return match self.was_ready() {
                true => self.secret().map(|_| ready),
                false => Err(unready(
                    "ClusterNotReady",
                    "waiting for the cluster to have quorum, and auth on",
                )),
            };
        };
        self.check_name(accounts)?;
        let Some(granted) = accounts.roles.get(&role) else {
            if !accounts
                .roles
                .keys()
                .any(|other| other.username == role.username)
            {
                self.change(AccountChange::AddRole(role));
            }
            return Err(working());
        };
        let wanted = roles::grants(&self.user.spec.permissions);
        // etcd replaces only the first permission on a key, and adds to any other.
        let is_replaceable = |range: &[Vec<u8>; 2]| {
            granted
                .keys()
                .chain(wanted.keys())
                .all(|other| other[0] != range[0] || other == range)
        };
        let must_go = |(range, access): &(&[Vec<u8>; 2], &api::Access)| {
            wanted
                .get(*range)
                .is_none_or(|it| it != *access && !is_replaceable(range))
        };
        for (range, _) in granted.iter().filter(must_go) {
            self.change(AccountChange::Permit(role.clone(), range.clone(), None));
        }
        for (range, access) in wanted
            .iter()
            .filter(|(range, access)| granted.get(*range) != Some(access))
        {
            self.change(AccountChange::Permit(
                role.clone(),
                range.clone(),
                Some(*access),
            ));
        }
        let has_its_grants = self.chain.is_empty();
        let password = self.secret()?;
        let login = password
            .clone()
            .map(|it| accounts.logins.get(&(role.username.clone(), it)));
        match (accounts.users.get(&role.username), password, login) {
            (None, password, _) => {
                self.change(AccountChange::AddUser(role.username.clone(), password));
                self.change(AccountChange::Grant(role));
            }
            (Some(held), ..) if held.is_empty() => self.change(AccountChange::Grant(role)),
            (_, Some(password), Some(Some(false))) => {
                self.change(AccountChange::SetPassword(role.username, password))
            }
            // An operator that has just started has yet to try the password.
            (_, _, Some(None)) if !self.was_ready() => {}
            _ if has_its_grants => return Ok(ready),
            _ => {}
        }
        Err(working())
    }

    fn was_ready(&self) -> bool {
        let ready = self
            .user
            .status
            .as_ref()
            .and_then(|it| conditions::find(&it.conditions, "Ready"));
        ready.is_some_and(|it| {
            it.status == "True" && it.observed_generation == self.user.metadata.generation
        })
    }

    fn change(&mut self, change: AccountChange) {
        self.chain.extend(self.cluster.account_action(change));
    }

    /// The name is its whose role is in etcd and, before there is one, the oldest EtcdUser's.
    fn check_name(&self, accounts: &Accounts) -> Result<(), Verdict> {
        let name = &self.role.username;
        let rivals = lasting(self.cluster.seen).filter(|it| it.username() == *name);
        let holder = rivals.min_by_key(|it| {
            (
                !accounts.roles.contains_key(&role_of(self.cluster, it)),
                it.creation_timestamp(),
                it.name_any(),
            )
        });
        let is_marked = accounts
            .roles
            .keys()
            .any(|role| role.username == *name && is_ours(accounts, role));
        let owner = match holder
            .map(ResourceExt::name_any)
            .filter(|it| *it != self.role.object)
        {
            Some(other) => format!("EtcdUser {other}"),
            None if name == super::ROOT => "the cluster itself".into(),
            None if accounts
                .roles
                .keys()
                .any(|it| it.username == *name && it.side != self.role.side) =>
            {
                "an EtcdUser of another cluster that shares, or shared, this etcd".into()
            }
            None if accounts.users.contains_key(name) && !is_marked => {
                "a user that was made by hand".into()
            }
            None => return Ok(()),
        };
        Err(unready(
            "UsernameTaken",
            format!("the name {name} belongs to {owner}; set another spec.username"),
        ))
    }

    /// Brings the Secret in line, and returns its password once that is stored.
    fn secret(&mut self) -> Result<Option<Sensitive>, Verdict> {
        let (cluster, user, name) = (self.cluster, self.user, self.user.secret_name());
        let found = self.own_secret(&name)?;
        let entries = connection::entries(cluster)
            .ok_or_else(|| unready("ClusterNotReady", "waiting for the cluster's certificates"))?;
        let mut draft = cluster.draft(&name, secrets::OPAQUE, entries);
        draft.metadata = cluster.parent.child(
            Child::Shared,
            &name,
            None,
            &user.spec.secret_template.metadata,
        );
        draft.metadata.owner_references = Some(vec![controlled_by::<EtcdUser>(
            &self.role.object,
            &user.uid().unwrap_or_default(),
        )]);
        annotate(&mut draft.metadata, names::USER_ANNOTATION, user.name_any());
        draft
            .entries
            .insert("username".into(), Content::text(&self.role.username));

        let stored = found.and_then(|it| it.password().ok());
        let password = self
            .supplied_password()?
            .or(stored.clone())
            .filter(|_| self.role.has_password);
        match &password {
            Some(password) => {
                _ = draft
                    .entries
                    .insert("password".into(), Content::Text(password.clone()))
            }
            None => draft
                .fresh
                .extend(self.role.has_password.then_some(Fresh::Password)),
        }
        let common_name = if self.role.has_password {
            connection::ANONYMOUS
        } else {
            &self.role.username
        };
        let has_certificate = connection::add_certificate(cluster, &mut draft, found, common_name);
        let gives_certificates = cluster
            .spec
            .client_tls()
            .is_some_and(|it| it.managed.is_some() && it.requires_certificates());
        if !has_certificate && gives_certificates {
            return Err(unready(
                "ClusterNotReady",
                "waiting for the members to trust the cluster's client CA",
            ));
        }
        if !has_certificate && !self.role.has_password {
            let advice = "a Certificate needs the cluster's spec.tls.client.managed, with clientAuth Required; set that, or use credential Password";
            return Err(unready("NeedsManagedTLS", advice));
        }
        // A renewal changes nothing about what the Secret is good for.
        let is_usable = found.is_some_and(|it| {
            it.text("username").ok() == Some(&self.role.username)
                && stored == password
                && stored.is_some() == self.role.has_password
        });
        self.chain.extend(draft.write_over(found));
        let former = cluster.seen.objects.secrets.iter().filter(|it| {
            it.user == user.metadata.name && it.meta.name != name && !it.meta.is_deleting()
        });
        self.chain
            .extend(former.map(|it| Action::Delete(Target::of(Kind::Secret, &it.meta))));
        match is_usable {
            true => Ok(password),
            false => Err(unready("Applying", format!("writing Secret {name}"))),
        }
    }

    fn own_secret(&self, name: &str) -> Result<Option<&SecretView>, Verdict> {
        let (cluster, found) = (self.cluster, self.cluster.seen.objects.secret(name));
        let is_reserved = secrets::reserved_names(cluster.parent.name)
            .iter()
            .any(|it| it == name)
            || cluster.spec.root_secret() == Some(name);
        if is_reserved || found.is_some_and(|it| it.user != self.user.metadata.name) {
            return Err(unready(
                "SecretTaken",
                format!(
                    "Secret {name} belongs to something else; set another spec.secretTemplate.name"
                ),
            ));
        }
        Ok(found)
    }

    fn supplied_password(&self) -> Result<Option<Sensitive>, Verdict> {
        let Some(secret) = &self.user.spec.password_secret_ref else {
            return Ok(None);
        };
        let objects = &self.cluster.seen.objects;
        let password = Named {
            name: &secret.name,
            field: "spec.passwordSecretRef",
        }
        .read(objects, SecretView::password)?;
        let is_anothers = objects
            .secret(&secret.name)
            .is_some_and(|it| it.meta.has_labels && it.user != self.user.metadata.name);
        if is_anothers
            || super::credentials(self.cluster.object, objects)
                .passwords
                .contains(&password)
        {
            let advice = format!(
                "Secret {} holds the password of root or of another user, which would be copied for this one to read; name another",
                secret.name
            );
            return Err(unready("PasswordTaken", advice));
        }
        Ok(Some(password))
    }
}
