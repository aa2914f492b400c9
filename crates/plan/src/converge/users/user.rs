//! Brings one EtcdUser's user, role and Secret in line with its spec.

use api::{EtcdUser, Reason, names};
use kube::ResourceExt;
use pod::metadata::{Child, annotate, controlled_by};
use tls::Sensitive;

use crate::assess::Assessment;
use crate::converge::{connection, users};
use crate::facts::{Named, login, secrets};
use crate::input::{Accounts, Content, Kind, Role, SecretView, remembered, roles};
use crate::output::{AccountChange, Action, Chain, Fresh, Target, Verdict, draft};

/// The EtcdUsers and the roles in etcd that have one username.
#[derive(Default)]
pub struct Namesakes<'a> {
    pub users: Vec<&'a EtcdUser>,
    pub roles: Vec<&'a Role>,
}

pub struct UserPlan<'a> {
    pub cluster: &'a Assessment<'a>,
    pub user: &'a EtcdUser,
    pub role: Role,
    pub namesakes: &'a Namesakes<'a>,
    pub chain: Chain,
}

impl UserPlan<'_> {
    pub fn decide(&mut self) -> Result<Verdict, Verdict> {
        let (cluster, role) = (self.cluster, self.role.clone());
        if cluster.spec.root_secret().is_none() {
            let advice = format!(
                "EtcdCluster {} has no auth, so any client may do anything; set its spec.auth",
                cluster.parent.name
            );
            return Err(users::unready(Reason::AuthNotEnabled, advice));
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
            Reason::Reconciled,
            format!(
                "Secret {} connects as {}{more}",
                self.user.secret_name(),
                role.username
            ),
        );
        let working = || {
            users::unready(
                Reason::Applying,
                "the user is being brought in line with its spec",
            )
        };
        let Some(accounts) = users::accounts(cluster) else {
            // What is in etcd stays there, and the certificate must not run out meanwhile.
            return match remembered::user_was_ready(self.user) {
                true => self.secret().map(|_| ready),
                false => Err(users::unready(
                    Reason::ClusterNotReady,
                    "waiting for the cluster to have quorum, and auth on",
                )),
            };
        };
        self.check_name(accounts)?;
        let Some(granted) = accounts.roles.get(&role) else {
            if self.namesakes.roles.is_empty() {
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
            (Some(roles), ..) if roles.is_empty() => self.change(AccountChange::Grant(role)),
            (_, Some(password), Some(Some(false))) => {
                self.change(AccountChange::SetPassword(role.username, password))
            }
            // An operator that has just started has yet to try the password.
            (_, _, Some(None)) if !remembered::user_was_ready(self.user) => {}
            _ if has_its_grants => return Ok(ready),
            _ => {}
        }
        Err(working())
    }

    fn change(&mut self, change: AccountChange) {
        self.chain.extend(self.cluster.account_action(change));
    }

    /// A username belongs to the EtcdUser whose role is in etcd. Until there is such a role, it
    /// belongs to the oldest EtcdUser.
    fn check_name(&self, accounts: &Accounts) -> Result<(), Verdict> {
        let name = &self.role.username;
        let Namesakes {
            users: rivals,
            roles: held,
        } = self.namesakes;
        let holder = rivals.iter().copied().min_by_key(|it| {
            (
                !accounts
                    .roles
                    .contains_key(&users::role_of(self.cluster, it)),
                it.creation_timestamp(),
                it.name_any(),
            )
        });
        let is_marked = held.iter().any(|role| users::is_ours(accounts, role));
        let owner = match holder
            .map(ResourceExt::name_any)
            .filter(|it| *it != self.role.object)
        {
            Some(other) => format!("EtcdUser {other}"),
            None if name == roles::ROOT => "the cluster itself".into(),
            None if held.iter().any(|it| it.side != self.role.side) => {
                "an EtcdUser of another cluster that shares, or shared, this etcd".into()
            }
            None if accounts.users.contains_key(name) && !is_marked => {
                "a user that was made by hand".into()
            }
            None => return Ok(()),
        };
        Err(users::unready(
            Reason::UsernameTaken,
            format!("the name {name} belongs to {owner}; set another spec.username"),
        ))
    }

    /// Brings the Secret in line, and returns its password once that is stored.
    fn secret(&mut self) -> Result<Option<Sensitive>, Verdict> {
        let (cluster, user, name) = (self.cluster, self.user, self.user.secret_name());
        let found = self.own_secret(&name)?;
        let entries = connection::entries(cluster).ok_or_else(|| {
            users::unready(
                Reason::ClusterNotReady,
                "waiting for the cluster's certificates",
            )
        })?;
        let mut draft = cluster.draft(&name, draft::OPAQUE, entries);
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
            return Err(users::unready(
                Reason::ClusterNotReady,
                "waiting for the members to trust the cluster's client CA",
            ));
        }
        if !has_certificate && !self.role.has_password {
            let advice = "a Certificate needs the cluster's spec.tls.client.managed, with clientAuth Required; set that, or use credential Password";
            return Err(users::unready(Reason::NeedsManagedTLS, advice));
        }
        // A renewal changes nothing about what the Secret is good for.
        let is_usable = found.is_some_and(|it| {
            it.text("username").ok() == Some(&self.role.username)
                && stored == password
                && stored.is_some() == self.role.has_password
        });
        draft.add_copies(&user.spec.secret_template.keys, found);
        self.chain.extend(draft.write_over(found));
        let former = cluster.seen.objects.secrets.iter().filter(|it| {
            it.user == user.metadata.name && it.meta.name != name && !it.meta.is_deleting()
        });
        self.chain
            .extend(former.map(|it| Action::Delete(Target::of(Kind::Secret, &it.meta))));
        match is_usable {
            true => Ok(password),
            false => Err(users::unready(
                Reason::Applying,
                format!("writing Secret {name}"),
            )),
        }
    }

    fn own_secret(&self, name: &str) -> Result<Option<&SecretView>, Verdict> {
        let (cluster, found) = (self.cluster, self.cluster.seen.objects.secret(name));
        let is_reserved = secrets::reserved_names(cluster.parent.name)
            .iter()
            .any(|it| it == name)
            || cluster.object.root_secret().as_deref() == Some(name);
        if is_reserved || found.is_some_and(|it| it.user != self.user.metadata.name) {
            return Err(users::unready(
                Reason::SecretTaken,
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
        if is_anothers || login::root_passwords(self.cluster.object, objects).contains(&password) {
            let advice = format!(
                "Secret {} holds the password of root or of another user, which would be copied for this one to read; name another",
                secret.name
            );
            return Err(users::unready(Reason::PasswordTaken, advice));
        }
        Ok(Some(password))
    }
}
