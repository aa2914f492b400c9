//! Turns etcd's authentication on, and keeps the root password as the user's Secret has it.
//!
//! A password is written to the operator's own Secret before etcd hears of it, and stays there
//! afterwards. So neither a crash, a second change nor an older snapshot locks the operator out.

use api::{Reason, names};
use tls::Sensitive;

use crate::facts::{Facts, Named, login};
use crate::input::{Accounts, Content, Lockout, roles};
use crate::output::{AccountChange, Action, Chain, Problem, Snag, Wait, draft};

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
    let Some(name) = cluster.spec.root_secret() else {
        return auth;
    };
    let asked = Named {
        name,
        field: "spec.auth.rootCredentialsSecretRef",
    }
    .read(&cluster.seen.objects, login::root_password);
    let asked = asked.map_err(|problem| auth.problem = Some(problem)).ok();
    match keep_root(cluster, asked, &mut auth.chains) {
        Ok(()) => {}
        Err(Snag::Problem(problem)) => auth.problem = Some(problem),
        Err(Snag::Wait(wait)) => auth.awaited = Some(wait).filter(|_| !cluster.is_paused()),
    }
    auth
}

pub fn lockout(cluster: &Facts) -> Option<Problem> {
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
        .get(&(roles::ROOT.into(), password.clone()))
        .copied()
}

/// None until it has been tried.
pub fn takes_asked_password(cluster: &Facts) -> Option<bool> {
    let secret = cluster.seen.objects.secret(cluster.spec.root_secret()?)?;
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
            let secret = cluster.spec.root_secret().unwrap_or_default().into();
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
