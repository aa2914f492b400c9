//! Members that another party runs: those of an etcd that this cluster joins, or of its other sides.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Join {
    /// Client URLs of the running etcd, such as http://etcd.db.svc:2379. At most 16.
    #[schemars(length(min = 1, max = 16), inner(length(max = 300)))]
    pub endpoints: Vec<String>,
    /// A Secret with the ca.crt of those endpoints, and a tls.crt and tls.key if they ask for a
    /// client certificate. Without it, the operator uses what spec.tls.client gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_secret_ref: Option<LocalRef>,
    /// A Secret with that etcd's root password, under the key password or etcd-root-password.
    /// Without it, the operator uses that of spec.auth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials_secret_ref: Option<LocalRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Advertise {
    /// One slot for each member, and a spare one if members are to be replaced by adding first.
    #[schemars(length(min = 1, max = 16))]
    pub members: Vec<Slot>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Slot {
    /// The value of the label etcd-operator.cozystack.io/slot on the Pod that has this slot, for
    /// a Service to select. Defaults to the slot's place in the list, from 0.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 63))]
    pub name: String,
    /// Where every other member reaches this one's port 2380, such as https://a.east.example:2380.
    #[serde(rename = "peerURL")]
    #[schemars(length(max = 300))]
    pub peer_url: String,
    /// Where the other sides' operators and clients reach its port 2379.
    #[serde(rename = "clientURL")]
    #[schemars(length(max = 300))]
    pub client_url: String,
}

impl Advertise {
    /// Each with its name, and with its URLs as etcd will list them.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.members.iter().enumerate().map(|(place, slot)| Slot {
            name: match slot.name.as_str() {
                "" => place.to_string(),
                name => name.into(),
            },
            peer_url: canonical_url(&slot.peer_url),
            client_url: canonical_url(&slot.client_url),
        })
    }
}

pub fn canonical_url(typed: &str) -> String {
    typed.trim().trim_end_matches('/').to_ascii_lowercase()
}

/// A URL's DNS name or address, without brackets.
pub fn host_of(url: &str) -> &str {
    let address = url.split_once("://").map_or(url, |(_, rest)| rest);
    match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => address.split([':', '/']).next(),
    }
    .unwrap_or_default()
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExternalMembers {
    /// Members to take out of etcd, by name or ID. They go one at a time, once this cluster's own
    /// members are healthy voters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 253)))]
    pub retire: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExternalMemberStatus {
    /// Its name in etcd. Empty until it has started.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// etcd's member ID, as 16 hex digits.
    #[serde(rename = "memberID")]
    pub member_id: String,
    /// Where its peers reach it.
    #[serde(rename = "peerURL")]
    pub peer_url: String,
    /// Where clients reach it.
    #[serde(rename = "clientURLs", skip_serializing_if = "Vec::is_empty")]
    pub client_urls: Vec<String>,
    /// Whether it votes.
    #[serde(rename = "isVoter")]
    pub is_voter: bool,
    /// Whether it has just served the operator a read that needs quorum.
    pub healthy: bool,
    /// The etcd version that it last reported.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_has_no_scheme_port_or_brackets() {
        let hosts = [
            "https://a.example:2380",
            "http://[::1]:2379",
            "http://10.0.0.1/",
        ];
        assert_eq!(hosts.map(host_of), ["a.example", "::1", "10.0.0.1"]);
    }
}
