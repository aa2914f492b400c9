//! The environment through which the operator instructs its agents.

/// `s3`, `gcs`, `azure` or `pvc`. It names the source of a restore too, which may also be `survivor`.
pub const KIND: &str = "SNAPSHOT_DEST_KIND";
pub const S3_ENDPOINT: &str = "S3_ENDPOINT";
pub const S3_BUCKET: &str = "S3_BUCKET";
pub const S3_KEY: &str = "S3_KEY";
pub const S3_REGION: &str = "S3_REGION";
pub const S3_FORCE_PATH_STYLE: &str = "S3_FORCE_PATH_STYLE";
/// Also the key in the user's Secret.
pub const ACCESS_KEY_ID: &str = "AWS_ACCESS_KEY_ID";
/// Also the key in the user's Secret.
pub const SECRET_ACCESS_KEY: &str = "AWS_SECRET_ACCESS_KEY";
/// Also the key in the user's Secret, which need not have it.
pub const SESSION_TOKEN: &str = "AWS_SESSION_TOKEN";
pub const S3_ENCRYPTION: &str = "S3_SERVER_SIDE_ENCRYPTION";
pub const S3_KMS_KEY_ID: &str = "S3_KMS_KEY_ID";
pub const GCS_ENDPOINT: &str = "GCS_ENDPOINT";
pub const GCS_BUCKET: &str = "GCS_BUCKET";
pub const GCS_KEY: &str = "GCS_KEY";
/// The text of a service account's key.
pub const GCS_CREDENTIALS: &str = "GCS_CREDENTIALS";
pub const AZURE_ENDPOINT: &str = "AZURE_BLOB_ENDPOINT";
pub const AZURE_ACCOUNT: &str = "AZURE_STORAGE_ACCOUNT";
pub const AZURE_CONTAINER: &str = "AZURE_BLOB_CONTAINER";
pub const AZURE_KEY: &str = "AZURE_BLOB_NAME";
/// These two are also the keys in the user's Secret, which has one of them.
pub const AZURE_ACCOUNT_KEY: &str = "AZURE_STORAGE_KEY";
pub const AZURE_SIGNATURE: &str = "AZURE_STORAGE_SAS_TOKEN";
pub const PVC_MOUNT_PATH: &str = "PVC_MOUNT_PATH";
pub const PVC_SUBPATH: &str = "PVC_SUBPATH";
/// The data directory of the member to recover from. It is only read.
pub const SURVIVOR_DATA_DIR: &str = "SURVIVOR_DATA_DIR";

pub const SNAPSHOT_NAME: &str = "SNAPSHOT_NAME";
pub const SNAPSHOT_UID: &str = "SNAPSHOT_UID";
pub const ENDPOINTS: &str = "ETCD_ENDPOINTS";
pub const USERNAME: &str = "ETCD_USERNAME";
pub const PASSWORD: &str = "ETCD_PASSWORD";
pub const CA_PATH: &str = "ETCD_TLS_CA_PATH";
/// The name that the members' certificate must have, if not the endpoint's.
pub const SERVER_NAME: &str = "ETCD_TLS_SERVER_NAME";
pub const CERT_PATH: &str = "ETCD_TLS_CERT_PATH";
pub const KEY_PATH: &str = "ETCD_TLS_KEY_PATH";

pub const DATA_DIR: &str = "ETCD_DATA_DIR";
pub const MEMBER_NAME: &str = "ETCD_MEMBER_NAME";
pub const INITIAL_CLUSTER: &str = "ETCD_INITIAL_CLUSTER";
pub const INITIAL_CLUSTER_TOKEN: &str = "ETCD_INITIAL_CLUSTER_TOKEN";
/// `existing` once the cluster has formed: from then on nothing is restored.
pub const INITIAL_CLUSTER_STATE: &str = "ETCD_INITIAL_CLUSTER_STATE";
/// A revision that the cluster is known to have reached, which the snapshot may be older than.
pub const REVISION_REACHED: &str = "ETCD_REVISION_REACHED";
pub const PEER_URLS: &str = "ETCD_PEER_URLS";

pub const TOOLS_DEST_DIR: &str = "TOOLS_DEST_DIR";

/// PEM certificates that the S3 store is trusted by, beside the public ones.
pub const S3_CA: &str = "S3_CA";

/// The cluster to back up, as 16 hex digits. A member of any other is refused.
pub const CLUSTER_ID: &str = "BACKUP_CLUSTER_ID";
/// The clusters that it was restored or recovered from, nearest first, separated by commas.
pub const ANCESTOR_IDS: &str = "BACKUP_ANCESTOR_IDS";
/// `true`: the key or subPath names a backup folder, and files go to `<cluster ID>/` below it.
pub const IN_FOLDER: &str = "BACKUP_IN_FOLDER";
/// `none` or `zstd`.
pub const COMPRESSION: &str = "BACKUP_COMPRESSION";
/// age public keys, separated by commas.
pub const RECIPIENTS: &str = "BACKUP_RECIPIENTS";
/// `true`: a schedule asked for this snapshot, so it prunes others and may be pruned.
pub const SCHEDULED: &str = "BACKUP_SCHEDULED";
/// `true`: it is only to keep replays short, and pushes no other snapshot out.
pub const EXTRA: &str = "BACKUP_EXTRA";
pub const KEEP_COUNT: &str = "BACKUP_KEEP_COUNT";
pub const KEEP_SECONDS: &str = "BACKUP_KEEP_SECONDS";
/// The text of an age identity file.
pub const IDENTITY: &str = "BACKUP_IDENTITY";

pub const FLUSH_MILLISECONDS: &str = "LOG_FLUSH_MILLISECONDS";
/// How much of the change log goes into one bundle.
pub const BUNDLE_SECONDS: &str = "LOG_BUNDLE_SECONDS";
/// Where the change log keeps segments while the store is down.
pub const SPOOL_DIR: &str = "LOG_SPOOL_DIR";
/// Where the change log answers `GET /readyz`.
pub const HEALTH_PORT: &str = "LOG_HEALTH_PORT";

/// RFC 3339. At most one of this and the revision is set.
pub const TARGET_TIME: &str = "RESTORE_TIME";
pub const TARGET_REVISION: &str = "RESTORE_REVISION";
/// Which history of a backup folder to restore.
pub const TARGET_CLUSTER_ID: &str = "RESTORE_CLUSTER_ID";
/// `Fail` or `StartEmpty`.
pub const IF_NO_BACKUP: &str = "RESTORE_IF_NO_BACKUP";
/// `true`: a file may lack etcd's hash, as a copied database does.
pub const SKIP_HASH_CHECK: &str = "RESTORE_SKIP_HASH_CHECK";
/// `true`: keep applying the source's change log, and never finish.
pub const FOLLOW: &str = "RESTORE_FOLLOW";
/// Where a restore that follows answers `GET /standby`.
pub const STANDBY_PORT: &str = "RESTORE_STANDBY_PORT";

pub const UNDO_PREFIX: &str = "UNDO_PREFIX";
pub const UNDO_TO_PREFIX: &str = "UNDO_TO_PREFIX";
/// `Missing`, `Changed` or `Exact`.
pub const UNDO_MODE: &str = "UNDO_MODE";
pub const UNDO_DRY_RUN: &str = "UNDO_DRY_RUN";
/// The cluster's revision before the first write. Without it, a run only reports that revision.
pub const UNDO_REVISION_BEFORE: &str = "UNDO_REVISION_BEFORE";
