//! The CEL rules by which the API server refuses a bad spec. Each message names the fix.

mod backup;
mod external;
mod network;
mod security;

use serde_json::{Value, json};

/// A node of an OpenAPI schema.
pub struct Schema<'a>(pub &'a mut Value);

impl Schema<'_> {
    fn at(&mut self, path: &str) -> Schema<'_> {
        let mut node = &mut *self.0;
        for field in path.split('.') {
            node = match field {
                "*" => &mut node["additionalProperties"],
                "[]" => &mut node["items"],
                _ => &mut node["properties"][field],
            };
            assert!(node.is_object(), "the schema has no field {path}");
        }
        Schema(node)
    }

    fn push(&mut self, list: &str, item: Value) -> &mut Self {
        match &mut self.0[list] {
            Value::Array(items) => items.push(item),
            missing => *missing = json!([item]),
        }
        self
    }

    fn rule(&mut self, rule: &str, message: &str) -> &mut Self {
        let rule = json!({"rule": rule, "message": message});
        self.push("x-kubernetes-validations", rule)
    }

    fn set(&mut self, keyword: &str, value: Value) -> &mut Self {
        self.0[keyword] = value;
        self
    }
}

pub fn cluster(root: &mut Schema) {
    root.rule(
        "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,54}[a-z0-9])?$')",
        "the name becomes a Service's name: use at most 56 lower-case letters, digits and dashes, \
         and start with a letter",
    );
    copied_settings(&mut root.at("status.observed"));

    security::changes(root);

    let spec = &mut root.at("spec");
    typed_settings(spec);
    security::of_cluster(spec);
    network::of_cluster(spec);
    backup::of_cluster(spec);
    external::of_cluster(spec);
    spec.at("replicas").rule(
        "self <= 15",
        "at most 15 members are supported, and every one slows writes: use 3, 5 or 7",
    );
    duration(&mut spec.at("repair.unreachableAfter"));
    defrag_rule(&mut spec.at("defrag.rule"));
    schedule(&mut spec.at("defrag.schedule"));
    schedule(&mut spec.at("maintenanceWindows.[].schedule"));
    duration(spec.at("maintenanceWindows.[].duration").rule(
        "self.matches('[1-9][0-9]*[dhm]|([6-9]|[1-9][0-9]+)[0-9]s')",
        "the operator could miss so short a window: write at least 1m",
    ));
    let on_disk = "self.storage.medium != 'Memory'";
    spec.rule(
        &format!("{on_disk} || self.replicas > 0"),
        "pausing a Memory cluster would lose its data: keep replicas above 0, or delete the cluster",
    )
    .rule(
        &format!("{on_disk} || !has(self.bootstrap) || !has(self.bootstrap.restore)"),
        "a restore needs a volume: remove storage.medium or bootstrap.restore",
    );
}

pub fn member(root: &mut Schema) {
    let spec = &mut root.at("spec");
    copied_settings(spec);
    storage(&mut spec.at("storage"));
    backup::restore(&mut spec.at("restore"));
    spec.at("replicas").rule(
        "self == 1",
        "a member always has 1 replica: scale its EtcdCluster instead",
    );
}

pub fn snapshot(root: &mut Schema) {
    backup::of_snapshot(&mut root.at("spec"));
    cluster_ref(root);
}

pub fn key_restore(root: &mut Schema) {
    cluster_ref(root);
    let spec = &mut root.at("spec");
    backup::once(spec);
    spec.at("prefix").rule(
        "self != ''",
        "name a prefix; to take every key back, create an EtcdRecovery",
    );
    spec.rule(
        "self == oldSelf",
        "it cannot be edited: delete it, and create another",
    );
}

pub fn recovery(root: &mut Schema) {
    cluster_ref(root);
    let spec = &mut root.at("spec");
    backup::once(spec);
    spec.rule(
        "has(self.fromSurvivor) != has(self.fromBackup)",
        "set exactly one of 'fromSurvivor: {}' and fromBackup",
    )
    .rule(
        "self == oldSelf",
        "a recovery cannot be edited: delete it, and create another",
    );
}

pub fn defrag(root: &mut Schema) {
    cluster_ref(root);
    defrag_rule(&mut root.at("spec.rule"));
    root.at("status.members")
        .set("x-kubernetes-list-type", json!("map"))
        .set("x-kubernetes-list-map-keys", json!(["name"]));
}

pub fn defrag_policy(root: &mut Schema) {
    cluster_ref(root);
    defrag_rule(&mut root.at("spec.rule"));
    schedule(&mut root.at("spec.schedule"));
}

fn defrag_rule(rule: &mut Schema) {
    for size in ["freeSpaceAbove", "minReclaim"] {
        quantity(rule.at(size).rule(
            &unless_malformed("self", "compareTo(quantity('0')) > 0"),
            "write a size above 0, such as 200Mi",
        ));
    }
    rule.at("quotaUsageAbove").rule(
        "self.matches('^([1-9][0-9]?|100)%$')",
        "write a share from 1% to 100%, such as 80%",
    );
    let fits = unless_malformed(
        "self.minReclaim",
        "compareTo(quantity(string(self.freeSpaceAbove))) <= 0",
    );
    rule.rule(
        "!has(self.all) || !self.all || !(has(self.freeSpaceAbove) || has(self.quotaUsageAbove) || has(self.minReclaim))",
        "all takes every member: remove it, or the thresholds",
    )
    .rule("!has(self.minReclaim) || has(self.quotaUsageAbove)", "minReclaim counts only past quotaUsageAbove: set that too")
    .rule(
        &format!("!has(self.minReclaim) || !has(self.freeSpaceAbove) || !isQuantity(string(self.freeSpaceAbove)) || {fits}"),
        "minReclaim is above freeSpaceAbove: lower the one or raise the other",
    );
}

pub fn user(root: &mut Schema) {
    cluster_ref(root);
    let name = "(has(self.spec.username) && self.spec.username != '' ? self.spec.username : self.metadata.name)";
    root.rule(
        &format!("{name} != 'root'"),
        "root is the cluster's own user: set another spec.username",
    )
    .rule(
        &format!("{name}.matches('^[A-Za-z0-9][-A-Za-z0-9._@]{{0,63}}$')"),
        "set spec.username to at most 64 letters, digits, dots, dashes, underscores and @",
    )
    .rule(
        "size(self.metadata.name) <= 128",
        "use a name of at most 128 characters",
    );
    let spec = &mut root.at("spec");
    spec.rule(
        "self.credential != 'Certificate' || !has(self.passwordSecretRef)",
        "a Certificate user has no password: remove passwordSecretRef, or set credential to Password",
    );
    spec.at("clusterRef").rule(
        "self == oldSelf",
        "a user cannot move to another cluster: create another EtcdUser",
    );
    spec.at("permissions.[]").rule(
        "has(self.prefix) != has(self.key)",
        "set exactly one of prefix and key; for all keys, write prefix: \"\"",
    );
    spec.at("secretTemplate.name").rule(
        "self == '' || !format.dns1123Subdomain().validate(self).hasValue()",
        "a Secret's name has only lower-case letters, digits, dashes and dots",
    );
    metadata(&mut spec.at("secretTemplate"));
    network::extra_keys(&mut spec.at("secretTemplate"));
}

fn schedule(field: &mut Schema) {
    field.rule(
        "self.matches('^ *(CRON_TZ=[^ ]+ +)?(@[a-z]+|[^ ]+( +[^ ]+){4})? *$')",
        "write five cron fields, such as '0 3 * * *', or a name such as @daily; for a time zone, put CRON_TZ=Europe/Berlin first",
    );
}

fn duration(field: &mut Schema) {
    field.rule(
        "self.matches('^([0-9]{1,6}[dhms])+$')",
        "write a duration with its unit, such as 90s, 10m, 1h30m or 30d",
    );
}

fn cluster_ref(root: &mut Schema) {
    root.at("spec.clusterRef").rule(
        "self.name.matches('^[a-z0-9-]{1,63}$')",
        "set name to an EtcdCluster in this namespace",
    );
}

/// Settings that the operator copies from a cluster's spec, which are therefore always complete.
fn copied_settings(settings: &mut Schema) {
    settings.push("required", json!("storage"));
    if let Value::Object(storage) = settings.at("storage").0 {
        storage.remove("default");
    }
}

fn typed_settings(spec: &mut Schema) {
    let well_formed = r"self.matches('^v?[0-9]{1,4}[.][0-9]{1,4}[.][0-9]{1,4}$')";
    spec.at("version")
        .rule(well_formed, "write a full release number, such as 3.6.18")
        .rule(
            &format!("!{well_formed} || self.matches('^v?3[.]([5-9]|[1-9][0-9]+)[.]')"),
            "use a release of etcd 3.5, 3.6 or 3.7",
        )
        .rule(
            "!self.matches('^v?3[.]5[.]0*[0-2]$')",
            "etcd 3.5.0 to 3.5.2 can corrupt data after a crash: use a later 3.5 release",
        );
    spec.at("options.autoCompactionRetention").rule(
        "self.matches('^([0-9]*|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')",
        "write a whole number, or a duration in ms, s, m and h such as 30m or 1h30m",
    );

    spec.at("options").rule(
        "!has(self.autoCompactionMode) || self.autoCompactionMode != 'revision' || !has(self.autoCompactionRetention) \
         || self.autoCompactionRetention.matches('^[0-9]*$')",
        "etcd would never compact: write autoCompactionRetention as a number of revisions, or use the mode periodic",
    );

    spec.at("options.quotaBackendBytes").rule(
        "self == 0 || self >= 65536",
        "the quota is in bytes, and no database fits into this: for 8 GiB, write 8589934592",
    );

    storage(&mut spec.at("storage"));
    let at_least =
        |size| unless_malformed("self.size", &format!("compareTo(quantity('{size}')) >= 0"));
    quantity(&mut spec.at("storage.growUpTo"));
    let has_room_to_grow = unless_malformed(
        "self.growUpTo",
        "compareTo(quantity(string(self.size))) >= 0",
    );
    spec.at("storage")
        .rule(
            &format!("!has(self.growUpTo) || !isQuantity(string(self.size)) || {has_room_to_grow}"),
            "growUpTo is below size: raise it, with a unit such as 50Gi, or remove it",
        )
        .rule(
            "!has(self.growUpTo) || self.medium != 'Memory'",
            "Memory storage cannot grow in place: remove growUpTo, and raise size when needed",
        )
        .rule(
            &at_least("1Mi"),
            "size is too small: give it a unit, such as 8Gi",
        )
        .rule(
            &format!("self.medium != 'Memory' || {}", at_least("128Mi")),
            "etcd starts only in 128Mi or more, and its log grows to 384 MB: set size to 512Mi plus the data",
        );

    resources(&mut spec.at("resources"));
    for path in [
        "additionalMetadata",
        "podTemplate.metadata",
        "storage.volumeClaimTemplate.metadata",
    ] {
        metadata(&mut spec.at(path));
    }
    spec.at("imageRepository").rule(
        "self.matches('^([^ @/]+/)*[^ @/:]*$')",
        "write a repository without a tag or digest, such as registry.example.com/etcd; version supplies the tag",
    );
}

fn metadata(metadata: &mut Schema) {
    for map in ["labels", "annotations"] {
        metadata.at(map).set("maxProperties", json!(256)).rule(
            "self.all(key, !format.qualifiedName().validate(key).hasValue())",
            "write each key as name or example.com/name, where the name has at most 63 letters, \
             digits, dashes, dots and underscores",
        );
    }
    metadata.at("labels.*").set("maxLength", json!(63)).rule(
        "!format.labelValue().validate(self).hasValue()",
        "a label's value may hold only letters, digits, dashes, dots and underscores: \
         use an annotation for other text",
    );
}

/// A test on a quantity that leaves a malformed one to the rule that says how to write it.
fn unless_malformed(field: &str, test: &str) -> String {
    format!("(!isQuantity(string({field})) || quantity(string({field})).{test})")
}

fn quantity(field: &mut Schema) {
    field.set("maxLength", json!(32)).rule(
        "isQuantity(string(self)) && !string(self).startsWith('-')",
        "write a Kubernetes quantity, such as 500m, 512Mi or 8Gi",
    );
}

fn resources(resources: &mut Schema) {
    for list in ["requests", "limits"] {
        quantity(&mut resources.at(list).set("maxProperties", json!(16)).at("*"));
    }
    resources.rule(
        "!has(self.claims) || size(self.claims) == 0",
        "member Pods have no resource claims: remove claims",
    );
    let is_enough = unless_malformed("self['memory']", "compareTo(quantity('1Mi')) >= 0");
    resources.at("limits").rule(
        &format!("!('memory' in self) || string(self['memory']) == '0' || {is_enough}"),
        "the memory limit is under 1Mi, and m means thousandths of a byte: write a size such as 512Mi",
    );
    for name in ["cpu", "memory"] {
        let (request, limit) = (
            format!("self.requests['{name}']"),
            format!("self.limits['{name}']"),
        );
        let fits = unless_malformed(
            &request,
            &format!("compareTo(quantity(string({limit}))) <= 0"),
        );
        resources.rule(
            &format!(
                "!has(self.requests) || !has(self.limits) || !('{name}' in self.requests) || !('{name}' in self.limits) \
                 || !isQuantity(string({limit})) || {fits}"
            ),
            &format!("requests.{name} is above limits.{name}: lower the one or raise the other"),
        );
    }
}

fn storage(storage: &mut Schema) {
    quantity(&mut storage.at("size"));
    storage.rule(
        "self.medium == oldSelf.medium",
        "medium cannot change: create another cluster and move the data with a snapshot",
    );
}
