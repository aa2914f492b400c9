//! The rules for stores, backups and restores.

use super::{Schema, duration, metadata, schedule};

pub fn of_cluster(spec: &mut Schema) {
    restore(&mut spec.at("bootstrap.restore"));
    spec.at("bootstrap.restore")
        .rule("!has(self.follow) || !self.follow || has(self.source)", "a standby follows another cluster: set source to that one's backup folder")
        .rule(
            "!has(self.follow) || !self.follow || ((!has(self.ifNoBackup) || self.ifNoBackup == 'Fail') \
             && (!has(self.target) || (!has(self.target.revision) && (!has(self.target.time) || self.target.time == ''))))",
            "a standby follows the latest state: remove target.time, target.revision and ifNoBackup",
        );
    let backup = &mut spec.at("backup");
    of_snapshot(backup);
    schedule(&mut backup.at("schedule"));
    schedule(&mut backup.at("verify.schedule"));
    location(&mut backup.at("copies.[]"));
    for path in ["retention.maxAge", "copies.[].retention.maxAge"] {
        duration(&mut backup.at(path));
        backup.at(path).rule(
            "self.matches('[1-9]')",
            "write an age above 0; to keep every snapshot, remove maxAge",
        );
    }
    backup.at("folder").rule(
        "!self.matches('(^|/)[.][.]?(/|$)')",
        "write a plain path: remove '.' and '..'",
    );
    backup.at("continuous.flushInterval").rule(
        "self.matches('^([0-9]{1,6}ms|([0-9]{1,4}[ms])+)$') \
         && duration(self) >= duration('100ms') && duration(self) <= duration('5m')",
        "write a duration from 100ms to 5m, such as 1s",
    );
    let can_decrypt = |backup: &str| {
        format!("(!has({backup}.encryption) || has({backup}.encryption.identitySecretRef))")
    };
    backup
        .rule(
            "!has(self.continuous) || !has(self.destination.pvc)",
            "the change log needs a bucket: set destination.s3, gcs or azure, or remove continuous",
        )
        .rule(
            &format!("!has(self.verify) || {}", can_decrypt("self")),
            "a drill must decrypt: set encryption.identitySecretRef, or remove verify",
        );

    let unless = |policy| {
        format!(
            "!has(self.repair) || !has(self.repair.onQuorumLoss) || self.repair.onQuorumLoss != '{policy}'"
        )
    };
    spec.rule(
        &format!("{} || (has(self.backup) && {})", unless("RestoreLatestBackup"), can_decrypt("self.backup")),
        "RestoreLatestBackup needs backup and, if that is encrypted, backup.encryption.identitySecretRef",
    )
    .rule(
        &format!("{} || self.storage.medium == 'Memory'", unless("StartEmpty")),
        "StartEmpty is only for Memory storage: use RestoreLatestBackup, or remove repair.onQuorumLoss",
    )
    .rule(
        "!has(self.bootstrap) || !has(self.bootstrap.restore) || has(self.bootstrap.restore.source) || has(self.backup)",
        "a restore needs a source: set bootstrap.restore.source, or backup",
    );
}

/// The fields that an EtcdSnapshot and `spec.backup` share.
pub fn of_snapshot(spec: &mut Schema) {
    location(&mut spec.at("destination"));
    metadata(&mut spec.at("podTemplate.metadata"));
    spec.at("encryption.recipients.[]").rule(
        r"self.matches('^\\s*age1[02-9ac-hj-np-z]{58}\\s*$')",
        "write one age public key, as 'age-keygen -y' prints it: age1 and 58 more characters",
    );
}

/// The fields that an EtcdRecovery and an EtcdKeyRestore share.
pub fn once(spec: &mut Schema) {
    restore(&mut spec.at("fromBackup"));
    spec.at("fromBackup.ifNoBackup").rule(
        "self == 'Fail'",
        "a recovery never starts empty: remove ifNoBackup",
    );
    spec.at("fromBackup.follow").rule(
        "!self",
        "only a new cluster can follow a backup: remove follow",
    );
    spec.at("clusterID").rule(
        "self.matches('^(0x)?[0-9a-fA-F]{1,16}$')",
        "copy the 16 hex digits of the EtcdCluster's status.clusterID",
    );
}

pub(super) fn restore(restore: &mut Schema) {
    location(&mut restore.at("source"));
    for (store, path) in [
        ("s3", "key"),
        ("gcs", "key"),
        ("azure", "key"),
        ("pvc", "subPath"),
    ] {
        restore.at("source").rule(
            &format!("!has(self.{store}) || (has(self.{store}.{path}) && self.{store}.{path} != '')"),
            &format!("set {store}.{path} to the snapshot file or the backup folder, such as backups/nightly.db"),
        );
    }
    restore.at("target.time").rule(
        "self.matches('^([0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-9]{2})?))?$')",
        "write a time with its zone, such as 2026-12-25T09:00:00Z or 2026-12-25T10:00:00+01:00",
    );
    restore.at("target.clusterID").rule(
        "self.matches('^((0x)?[0-9a-fA-F]{1,16})?$')",
        "write the 16 hex digits that name a subfolder of the backup folder",
    );
    restore.at("target").rule(
        "!has(self.revision) || !has(self.time) || self.time == ''",
        "set only one of time and revision",
    );
    restore.rule(
        "!has(self.ifNoBackup) || self.ifNoBackup == 'Fail' || !has(self.target) || (!has(self.target.revision) \
         && (!has(self.target.time) || self.target.time == '') && (!has(self.target.clusterID) || self.target.clusterID == ''))",
        "a target expects a backup: remove it, or ifNoBackup",
    );
}

fn location(location: &mut Schema) {
    location.rule(
        "[has(self.s3), has(self.gcs), has(self.azure), has(self.pvc)].exists_one(it, it)",
        "set exactly one of s3, gcs, azure and pvc",
    );
    location.at("gcs.bucket").rule(
        "self.matches('^[a-z0-9][-a-z0-9_.]*$')",
        "write only the bucket's name: for gs://backups/etcd, the bucket is backups and the key is etcd",
    );
    location.at("gcs.credentialsSecretRef").rule(
        "self.name != ''",
        "set name to a Secret with credentials.json",
    );
    location.at("azure.account").rule(
        "self.matches('^[a-z0-9]+$')",
        "write only the account's name: for https://acme.blob.core.windows.net, it is acme",
    );
    location.at("azure.container").rule(
        "self.matches('^[a-z0-9][-a-z0-9]*$')",
        "write only the container's name, in lower-case letters, digits and dashes, and put any folder in key",
    );
    location.at("azure.credentialsSecretRef").rule(
        "self.name != ''",
        "set name to a Secret with AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN",
    );
    location.at("s3.bucket").rule(
        "!self.contains('://') && (self.startsWith('arn:') || !self.matches('/[^/]'))",
        "write only the bucket's name: for s3://backups/etcd, the bucket is backups and the key is etcd",
    );
    location.at("s3.credentialsSecretRef").rule(
        "self.name != ''",
        "set name to a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    );
    location
        .at("s3.caSecretRef")
        .rule("self.name != ''", "set name to a Secret with ca.crt");
    location.at("s3.serverSideEncryption").rule(
        "self.algorithm != 'AES256' || !has(self.kmsKeyID) || self.kmsKeyID == ''",
        "AES256 uses the store's own keys: set algorithm to aws:kms, or remove kmsKeyID",
    );
    location.at("pvc.subPath").rule(
        "!self.matches('(^|/)[.][.](/|$)')",
        "the path must stay inside the volume: remove '..'",
    );
}
