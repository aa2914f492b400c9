//! Gives each EtcdUser its user, its role and its Secret, and revokes those whose EtcdUser is gone.

pub mod user;

use std::collections::{BTreeMap, BTreeSet};

use api::{ConditionType, EtcdUser, EtcdUserStatus, Reason};

use self::user::Namesakes;
use crate::assess::{Assessment, problems};
use crate::converge::UserPlan;
use crate::input::{Accounts, Kind, Observed, Role, remembered};
use crate::output::{AccountChange, Action, Chain, Conditions, Edit, Target, Verdict};

/// Each password costs etcd a bcrypt hash, and a long pass would keep a repair waiting.
const MAX_USERS_PER_PLAN: usize = 8;

pub fn unready(reason: Reason, message: impl Into<String>) -> Verdict {
    Verdict(false, reason, message.into())
}

pub fn lasting(seen: &Observed) -> impl Iterator<Item = &EtcdUser> {
    let users = seen.objects.users.iter().map(|it| &**it);
    users.filter(|it| it.metadata.deletion_timestamp.is_none())
}

pub fn without_cluster(seen: &Observed) -> Vec<Chain> {
    let message = format!(
        "there is no EtcdCluster {} in this namespace; check spec.clusterRef.name",
        seen.name
    );
    lasting(seen)
        .filter_map(|user| report(seen, user, unready(Reason::ClusterNotFound, &message)))
        .collect()
}

pub fn chains(cluster: &Assessment) -> Vec<Chain> {
    let (mut work, mut reports) = (revocations(cluster), Vec::new());
    let mut by_username = BTreeMap::<String, Namesakes>::new();
    for user in lasting(cluster.seen) {
        by_username
            .entry(user.username())
            .or_default()
            .users
            .push(user);
    }
    for role in accounts(cluster).into_iter().flat_map(|it| it.roles.keys()) {
        by_username
            .entry(role.username.clone())
            .or_default()
            .roles
            .push(role);
    }
    for user in lasting(cluster.seen) {
        let mut plan = UserPlan {
            namesakes: &by_username[&user.username()],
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
            .find(|it| it.refused && problems::concerns_user(user, it))
        {
            verdict = unready(Reason::RequestRefused, &failure.message);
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

pub fn accounts<'a>(cluster: &Assessment<'a>) -> Option<&'a Accounts> {
    cluster
        .accounts()
        .filter(|it| it.enabled && cluster.spec.root_secret().is_some())
}

fn side(cluster: &Assessment) -> Option<String> {
    cluster.members.first()?.identity.side.clone()
}

pub fn role_of(cluster: &Assessment, user: &EtcdUser) -> Role {
    Role {
        side: side(cluster),
        ..Role::of(user)
    }
}

/// Whether the role's user is one that the operator made. It has no role for a moment.
pub fn is_ours(accounts: &Accounts, role: &Role) -> bool {
    let roles = accounts.users.get(&role.username);
    roles.is_some_and(|roles| roles.is_empty() || roles.contains(&role.to_string()))
}

fn revocations(cluster: &Assessment) -> Vec<Chain> {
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
            .chain([Some(Action::normal(Reason::UserRevoked, note))])
            .collect()
    };
    let wanted = BTreeSet::from_iter(lasting(cluster.seen).map(|user| role_of(cluster, user)));
    // The users of a shared etcd's other sides are theirs to revoke.
    accounts
        .roles
        .keys()
        .filter(|role| role.side == side(cluster) && !wanted.contains(role))
        .filter_map(revoke)
        .collect()
}

fn report(
    seen: &Observed,
    user: &EtcdUser,
    Verdict(holds, reason, message): Verdict,
) -> Option<Chain> {
    let old = remembered::user_report(user);
    let mut conditions = Conditions::new(
        &old.conditions,
        user.metadata.generation.unwrap_or_default(),
        seen.now,
    );
    conditions.set(ConditionType::Ready, holds, reason, message);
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
