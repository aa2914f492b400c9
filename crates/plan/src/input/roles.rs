//! The role that each EtcdUser has in etcd. Its name is the mark that the user is the operator's:
//! it is created before the user, and deleted after it.

use std::collections::BTreeMap;
use std::fmt;

use api::{Access, Credential, EtcdUser, Permission};
use kube::ResourceExt;

pub const ROOT: &str = "root";

const PREFIX: &str = "etcd-operator:";

/// By a key and the end of its range, as etcd stores them.
pub type Grants = BTreeMap<[Vec<u8>; 2], Access>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Role {
    /// The EtcdUser's name.
    pub object: String,
    pub username: String,
    /// Part of the name, so that a change of credential ends the old password.
    pub has_password: bool,
    /// In a cluster that has joined an etcd, its [`Identity::side`](api::Identity::side).
    pub side: Option<String>,
}

impl Role {
    pub fn of(user: &EtcdUser) -> Self {
        Self {
            object: user.name_any(),
            username: user.username(),
            has_password: user.spec.credential == Credential::Password,
            side: None,
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (object, rest) = name.strip_prefix(PREFIX)?.split_once(':')?;
        let (username, credential) = rest.split_once(':')?;
        let (credential, side) = match credential.split_once(':') {
            Some((credential, side)) => (credential, Some(side.into())),
            None => (credential, None),
        };
        let role = Self {
            side,
            object: object.into(),
            username: username.into(),
            has_password: credential == "password",
        };
        (role.to_string() == name && username != ROOT).then_some(role)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let credential = if self.has_password {
            "password"
        } else {
            "certificate"
        };
        write!(f, "{PREFIX}{}:{}:{credential}", self.object, self.username)?;
        self.side.iter().try_for_each(|side| write!(f, ":{side}"))
    }
}

pub fn grants(permissions: &[Permission]) -> Grants {
    let mut grants = Grants::new();
    for permission in permissions {
        let range = match (&permission.prefix, &permission.key) {
            (Some(prefix), _) => range_of(prefix),
            (None, Some(key)) => [key.clone().into(), Vec::new()],
            (None, None) => continue,
        };
        add_grant(&mut grants, range, permission.access);
    }
    grants
}

/// Two permissions on one range add up.
pub fn add_grant(grants: &mut Grants, range: [Vec<u8>; 2], access: Access) {
    let granted = grants.entry(range).or_insert(access);
    if *granted != access {
        *granted = Access::ReadWrite;
    }
}

fn range_of(prefix: &str) -> [Vec<u8>; 2] {
    let mut end = Vec::from(prefix);
    // No byte of UTF-8 is 0xff.
    match end.last_mut() {
        Some(last) => *last += 1,
        None => return [vec![0], vec![0]],
    }
    [prefix.into(), end]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Roles outlive the operator that made them, so this text is a stored format.
    #[test]
    fn only_our_own_names_mark_a_user() {
        let name = "etcd-operator:app.v2:app@x:certificate";
        assert_eq!(Role::parse(name).unwrap().to_string(), name);
        for other in [
            "root",
            "etcd-operator:a:b",
            "etcd-operator:a:b:c",
            "etcd-operator:a:root:password",
        ] {
            assert_eq!(Role::parse(other), None, "{other}");
        }
    }

    #[test]
    fn permissions_on_one_range_add_up() {
        let permissions: Vec<Permission> = serde_json::from_value(serde_json::json!([
            {"prefix": "/a/", "access": "Read"}, {"prefix": "/a/", "access": "Write"},
            {"key": "/a/", "access": "Write"}, {"prefix": "", "access": "Read"},
        ]))
        .unwrap();
        let range = |key: &str, end: &str| [Vec::from(key), Vec::from(end)];
        let expected = [
            (range("/a/", "/a0"), Access::ReadWrite),
            (range("/a/", ""), Access::Write),
            (range("\0", "\0"), Access::Read),
        ];
        assert_eq!(grants(&permissions), expected.into());
    }
}
