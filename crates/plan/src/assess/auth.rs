//! Turns etcd's authentication on, keeps the root password as its Secret has it, and makes the key
//! that tokens are signed with.
//!
//! A password is written to the operator's own Secret before etcd hears of it, and stays there
//! afterwards. So neither a crash, a second change nor an older snapshot locks the operator out.

use api::{Reason, names};
use tls::Sensitive;

use crate::facts::{Facts, Named, login, tokens};
use crate::input::{Accounts, Content, Lockout, roles};
use crate::output::{AccountChange, Action, Chain, Fresh, Problem, Snag, Wait, draft};

/// In a shared etcd, marks the newest password as one that etcd has had.
const IN_FORCE_KEY: &str = "in-force";

#[derive(Default)]
pub struct Auth {
    pub chains: Vec<Chain>,
    pub problem: Option<Problem>,
    pub awaited: Option<Wait>,
}

pub fn review(cluster: &Facts) -> Auth {
    let mut auth = Auth {
        problem: lockout(cluster),
        ..Auth::default()
    };
    let mut snags = Vec::from_iter(keep_token_key(cluster, &mut auth.chains).err());
    if let Some(name) = cluster.object.root_secret() {
        let asked = asked_password(cluster, &name, &mut auth.chains);
        let asked = asked.map_err(|snag| snags.push(snag)).ok();
        snags.extend(keep_root(cluster, asked, &mut auth.chains).err());
    }
    for snag in snags {
        match snag {
            Snag::Problem(problem) => auth.problem = Some(problem),
            Snag::Wait(wait) => auth.awaited = Some(wait).filter(|_| !cluster.is_paused()),
        }
    }
    auth
}

fn asked_password(cluster: &Facts, name: &str, chains: &mut Vec<Chain>) -> Result<Sensitive, Snag> {
    let objects = &cluster.seen.objects;
    if cluster.spec.root_secret() == Some("") {
        let has_had_password = !login::root_passwords(cluster.object, objects).is_empty();
        match cluster.own_secret(name) {
            // All sides must have the same password, so none may make one up.
            Ok(None) if cluster.object.is_shared() && !has_had_password => {}
            Ok(None) => {
                chains.push(vec![create_root_secret(cluster, name)]);
                return Err(Wait::Auth.into());
            }
            Ok(Some(ours)) => {
                let draft = cluster.lasting_draft(name, draft::OPAQUE, ours.entries.clone());
                chains.extend(draft.write_over(Some(ours)).map(|action| vec![action]));
            }
            Err(wait @ Snag::Wait(_)) => return Err(wait),
            // The user has made it.
            Err(Snag::Problem(_)) => {}
        }
    }
    let field = "spec.auth.rootCredentialsSecretRef";
    Ok(Named { name, field }.read(objects, login::root_password)?)
}

/// It takes the password that is in force, if there is one, so that losing it locks no one out.
fn create_root_secret(cluster: &Facts, name: &str) -> Action {
    let remembered = names::passwords_secret(cluster.parent.name);
    let in_force = login::stored_passwords(cluster.seen.objects.secret(&remembered));
    let entries = [("username".into(), Content::text(roles::ROOT))];
    let mut draft = cluster.lasting_draft(name, draft::OPAQUE, entries.into());
    match in_force.into_iter().next() {
        Some(password) => {
            _ = draft
                .entries
                .insert("password".into(), Content::Text(password))
        }
        None => draft.fresh.push(Fresh::Password),
    }
    Action::WriteSecret(None, draft.into())
}

fn keep_token_key(cluster: &Facts, chains: &mut Vec<Chain>) -> Result<(), Snag> {
    let mut members = cluster.members.iter();
    if !tokens::are_wanted(cluster) && !members.any(|it| it.identity.signs_tokens) {
        return Ok(());
    }
    let name = names::token_key_secret(cluster.parent.name);
    let found = cluster.own_secret(&name)?;
    let entries = found.map(|it| it.entries.clone()).unwrap_or_default();
    let mut draft = cluster.draft(&name, draft::OPAQUE, entries);
    if tokens::fingerprint(cluster).is_none() {
        draft.fresh.push(Fresh::TokenKey);
    }
    chains.extend(draft.write_over(found).map(|action| vec![action]));
    Ok(())
}

pub fn lockout(cluster: &Facts) -> Option<Problem> {
    match (cluster.seen.lockout?, cluster.object.root_secret()) {
        (Lockout::WrongPassword, Some(secret)) => Some(Problem::AuthCredentialsRejected { secret }),
        (Lockout::NoPassword, Some(_)) => None,
        (_, None) => Some(Problem::AuthRequiredNotConfigured),
    }
}

fn takes(accounts: &Accounts, password: &Sensitive) -> Option<bool> {
    accounts
        .logins
        .get(&(roles::ROOT.into(), password.clone()))
        .copied()
}

/// None until it has been tried.
pub fn takes_asked_password(cluster: &Facts) -> Option<bool> {
    let secret = cluster
        .seen
        .objects
        .secret(&cluster.object.root_secret()?)?;
    takes(cluster.accounts()?, &login::root_password(secret).ok()?)
}

fn keep_root(
    cluster: &Facts,
    asked: Option<Sensitive>,
    chains: &mut Vec<Chain>,
) -> Result<(), Snag> {
    let name = names::passwords_secret(cluster.parent.name);
    let found = cluster.own_secret(&name)?;
    let stored = login::stored_passwords(found);
    let older = stored.iter().filter(|it| Some(*it) != asked.as_ref());
    let passwords = Vec::from_iter(
        asked
            .iter()
            .chain(older)
            .take(login::MAX_PASSWORDS)
            .cloned(),
    );
    let password = passwords.first().ok_or(Wait::Auth)?;
    let entries = passwords
        .iter()
        .enumerate()
        .map(|(age, it)| (login::key(age), Content::Text(it.clone())));
    let was_in_force =
        passwords == stored && found.is_some_and(|it| it.entries.contains_key(IN_FORCE_KEY));
    let is_in_force = cluster.has_other_sides()
        && cluster
            .accounts()
            .is_some_and(|it| takes(it, password) == Some(true));
    let mark = (was_in_force || is_in_force).then(|| (IN_FORCE_KEY.into(), Content::text("true")));
    let write = cluster
        .lasting_draft(&name, draft::OPAQUE, entries.chain(mark).collect())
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
            let secret = cluster.object.root_secret().unwrap_or_default();
            return Err(match cluster.voters().next() {
                Some(_) => Problem::AuthCredentialsRejected { secret }.into(),
                None => Wait::Auth.into(),
            });
        }
        (true, Some(false)) => (
            AccountChange::SetPassword(roles::ROOT.into(), password.clone()),
            Reason::RootPasswordChanged,
            "Changed the root password",
        ),
        (false, _) => (
            AccountChange::Enable(password.clone()),
            Reason::AuthEnabled,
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
