//! The rules for joining an etcd, and for advertised URLs.

use super::Schema;

const HOST: &str = r"([-A-Za-z0-9_.]+|[\[][0-9A-Fa-f:.]+[\]])";

pub(super) fn of_cluster(spec: &mut Schema) {
    spec.at("bootstrap").rule(
        "!has(self.join) || !has(self.restore)",
        "a cluster that joins gets its data from the others: remove restore, or join",
    );
    spec.at("bootstrap.join.endpoints.[]").rule(
        &format!("self.matches(r'^ *(?i:https?)://{HOST}(:[0-9]{{1,5}})?/? *$')"),
        "write one URL with its scheme and no path, such as http://etcd.db.svc:2379",
    );
    let slots = "self.advertise.members";
    spec.rule(
        &format!("!has(self.advertise) || size({slots}) >= self.replicas"),
        "each member needs a slot: add to advertise.members, or lower replicas",
    );
    spec.at("advertise.members.[].name").rule(
        "!format.labelValue().validate(self).hasValue()",
        "the name becomes a label's value: use letters, digits, dashes, dots and underscores",
    );
    for field in ["peerURL", "clientURL"] {
        spec.at("advertise.members.[]").at(field).rule(
            &format!("self.matches(r'^ *(?i:https?)://{HOST}:[0-9]{{1,5}}/? *$')"),
            "write one URL with its scheme and port and no path, such as https://a.east.example:2380",
        );
    }
}
