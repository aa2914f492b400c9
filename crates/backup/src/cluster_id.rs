use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// etcd's ID of a cluster. It is written as 16 hex digits, and names the folder of a history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ClusterId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a cluster ID is up to 16 hex digits, such as 00cdf818194e3a8c")]
pub struct BadClusterId;

impl ClusterId {
    /// The cluster whose history a folder of this name holds.
    pub fn of_folder(name: &str) -> Option<Self> {
        name.parse().ok().filter(|id: &Self| id.to_string() == name)
    }
}

impl FromStr for ClusterId {
    type Err = BadClusterId;

    /// Takes fewer digits too, since etcdctl prints no leading zeros.
    fn from_str(text: &str) -> Result<Self, BadClusterId> {
        let is_hex = text.len() <= 16 && text.bytes().all(|b| b.is_ascii_hexdigit());
        let id = u64::from_str_radix(text, 16).ok().filter(|_| is_hex);
        id.map(Self).ok_or(BadClusterId)
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl TryFrom<String> for ClusterId {
    type Error = BadClusterId;

    fn try_from(text: String) -> Result<Self, BadClusterId> {
        text.parse()
    }
}

impl From<ClusterId> for String {
    fn from(id: ClusterId) -> Self {
        id.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn people_may_drop_zeros_but_folders_may_not() {
        assert_eq!("aB".parse(), Ok(ClusterId(0xab)));
        assert_eq!(ClusterId::of_folder("ab"), None);
        let padded = ClusterId::of_folder("00000000000000ab");
        assert_eq!(padded, Some(ClusterId(0xab)));
        for text in ["", "+1", "0x1", "000000000000000ab"] {
            assert_eq!(text.parse::<ClusterId>(), Err(BadClusterId));
        }
    }
}
