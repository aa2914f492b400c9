//! The rules for the client Service, and for the Secrets that clients connect with.

use serde_json::json;

use super::{Schema, metadata};
use crate::names;

pub(super) fn of_cluster(spec: &mut Schema) {
    extra_keys(&mut spec.at("connectionSecret"));
    let service = &mut spec.at("clientService");
    metadata(service);
    service.rule(
        "(has(self.type) && self.type == 'LoadBalancer') || ((!has(self.loadBalancerClass) || self.loadBalancerClass == '') \
         && (!has(self.loadBalancerSourceRanges) || size(self.loadBalancerSourceRanges) == 0))",
        "loadBalancerClass and loadBalancerSourceRanges need the type LoadBalancer: set that, or remove them",
    );
    service.at("loadBalancerSourceRanges.[]").rule(
        "isCIDR(self.trim())",
        "write a network with its length, such as 10.0.0.0/8, or 10.1.2.3/32 for one address",
    );
}

pub(super) fn extra_keys(secret: &mut Schema) {
    let usual = json!(names::CONNECTION_KEYS);
    let keys = &mut secret.at("extraKeys");
    keys.set("maxProperties", json!(16))
        .rule(
            &format!("self.all(key, key.matches('^[A-Za-z0-9][-._A-Za-z0-9]{{0,252}}$') && !(key in {usual}))"),
            "write the new key first, with letters, digits, dashes, dots and underscores, and then the usual one: 'etcd-client.crt: tls.crt'",
        )
        .rule(
            "self.all(key, (!key.endsWith('.crt') || self[key].endsWith('.crt')) && (!key.endsWith('.key') || self[key] == 'tls.key'))",
            "a key that ends in .crt must copy a certificate, and one in .key must copy tls.key: give it another ending",
        );
    keys.at("*").set("enum", usual);
}
