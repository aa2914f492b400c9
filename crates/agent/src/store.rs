//! The options that name a store, shared by snapshot and restore.

use backup::{ClusterId, LayoutError, S3Object, VolumeFile, env};
use transport::s3::{self, Bucket};
use transport::{Download, Error, Folder, Result};

use crate::clouds::{AzureArgs, GcsArgs};
use crate::options::{switch, wrong};
use crate::settings::{given, required};

#[derive(clap::Args)]
pub struct StoreArgs {
    /// Kind of store: s3, gcs, azure or pvc, or for a restore also survivor
    #[arg(long, env = env::KIND)]
    kind: Option<String>,
    /// URL of the S3 store; https if it has no scheme [default: Amazon S3]
    #[arg(long, env = env::S3_ENDPOINT, hide_env_values = true)]
    s3_endpoint: Option<String>,
    /// Name of the bucket
    #[arg(long, env = env::S3_BUCKET)]
    s3_bucket: Option<String>,
    /// For a snapshot, the folder in the bucket; for a restore, a whole key or a backup folder
    #[arg(long, env = env::S3_KEY)]
    s3_key: Option<String>,
    /// Region of the bucket [default: AWS_REGION if the bucket is there, or else us-east-1]
    #[arg(long, env = env::S3_REGION)]
    s3_region: Option<String>,
    /// Put the bucket in the URL's path and not in its host name
    #[arg(long, env = env::S3_FORCE_PATH_STYLE, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    s3_force_path_style: Option<String>,
    /// PEM certificates that the store is trusted by, beside the public ones
    #[arg(long, env = env::S3_CA, hide_env_values = true, allow_hyphen_values = true)]
    s3_ca: Option<String>,
    /// How the store is to encrypt: AES256, aws:kms or aws:kms:dsse [default: as the bucket says]
    #[arg(long, env = env::S3_ENCRYPTION)]
    s3_server_side_encryption: Option<String>,
    /// The KMS key for that
    #[arg(long, env = env::S3_KMS_KEY_ID)]
    s3_kms_key_id: Option<String>,
    /// S3 access key ID [default: the Pod's workload identity]
    #[arg(long, env = env::ACCESS_KEY_ID, hide_env_values = true)]
    access_key_id: Option<String>,
    /// S3 secret access key. Prefer the variable: other processes can see a flag
    #[arg(long, env = env::SECRET_ACCESS_KEY, hide_env_values = true)]
    secret_access_key: Option<String>,
    /// S3 session token, for temporary credentials
    #[arg(long, env = env::SESSION_TOKEN, hide_env_values = true)]
    session_token: Option<String>,
    #[command(flatten)]
    gcs: GcsArgs,
    #[command(flatten)]
    azure: AzureArgs,
    /// Where the volume is mounted
    #[arg(long, env = env::PVC_MOUNT_PATH)]
    pvc_mount_path: Option<String>,
    /// For a snapshot, the folder in the volume; for a restore, a file or a backup folder
    #[arg(long, env = env::PVC_SUBPATH)]
    pvc_subpath: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    S3,
    Gcs,
    Azure,
    Pvc,
}

/// The source of a restore, taken for a file.
pub struct Lookup {
    pub folder: Folder,
    pub name: String,
    pub download: Result<Option<Download>>,
}

impl Lookup {
    async fn of(path: &str, folder: impl Fn(&str) -> Folder) -> Self {
        let (parent, name) = split(path);
        let folder = folder(parent);
        Self {
            download: folder.find(name).await,
            name: name.into(),
            folder,
        }
    }
}

impl StoreArgs {
    /// The folder that the key or subPath names. Each call makes a new client, so keep it.
    pub async fn folder(&self) -> Result<Folder> {
        self.folder_for("s").await
    }

    /// The same, once it is known that a snapshot can be called `name` there.
    pub async fn folder_for(&self, name: &str) -> Result<Folder> {
        match self.kind()? {
            Kind::S3 | Kind::Gcs | Kind::Azure => {
                let object = S3Object::for_snapshot(self.bucket_name()?, self.key(), name);
                let object = object.map_err(refused)?;
                Ok(within(&self.top().await?, split(object.key()).0))
            }
            Kind::Pvc => {
                let file = VolumeFile::for_snapshot(&self.mount().await?, self.sub_path(), name);
                Ok(Folder::volume(split(file.map_err(refused)?.path()).0))
            }
        }
    }

    /// The folder of one cluster's history, where the key or subPath names a backup folder.
    pub async fn history(&self, cluster: ClusterId) -> Result<Folder> {
        Ok(self.folder().await?.child(&cluster.to_string()))
    }

    /// Whether a restore's source is a member's data directory, and no store at all.
    pub fn is_survivor(&self) -> bool {
        given(&self.kind) == Some("survivor")
    }

    /// Whether the key says by itself that it is a folder.
    pub fn ends_in_slash(&self) -> bool {
        self.kind().is_ok_and(|it| it != Kind::Pvc) && self.key().ends_with('/')
    }

    pub async fn look_up_file(&self) -> Result<Lookup> {
        let named = match self.kind()? {
            Kind::S3 | Kind::Gcs | Kind::Azure => {
                match S3Object::exact(self.bucket_name()?, self.key()) {
                    Ok(object) => return self.look_up_object(&object).await,
                    Err(error) => Err(error),
                }
            }
            Kind::Pvc => VolumeFile::exact(&self.mount().await?, self.sub_path()),
        };
        match named {
            Ok(file) => Ok(Lookup::of(file.path(), |parent| Folder::volume(parent)).await),
            // The top of the bucket or of the volume.
            Err(LayoutError::NoFile { .. }) => Ok(Lookup {
                folder: self.folder().await?,
                name: String::new(),
                download: Ok(None),
            }),
            Err(error) => Err(refused(error)),
        }
    }

    async fn look_up_object(&self, object: &S3Object) -> Result<Lookup> {
        let top = self.top().await?;
        let folder = |parent: &str| within(&top, parent);
        let exact = Lookup::of(object.key(), folder).await;
        let is_settled = match &exact.download {
            Ok(found) => found.as_ref().is_some_and(|it| it.size() > 0),
            Err(error) => matches!(error, Error::Retryable(_)),
        };
        // Stray slashes are most often a slip, but other tools do store such keys.
        Ok(match object.tidied() {
            Some(tidied) if !is_settled => Lookup::of(tidied.key(), folder).await,
            _ => exact,
        })
    }

    fn kind(&self) -> Result<Kind> {
        match required(&self.kind, env::KIND)? {
            "s3" => Ok(Kind::S3),
            "gcs" => Ok(Kind::Gcs),
            "azure" => Ok(Kind::Azure),
            "pvc" => Ok(Kind::Pvc),
            other => Err(wrong(env::KIND, other, "gcs, azure, s3 or pvc")),
        }
    }

    fn bucket_name(&self) -> Result<&str> {
        match self.kind()? {
            Kind::Gcs => self.gcs.bucket(),
            Kind::Azure => self.azure.container(),
            Kind::S3 | Kind::Pvc => required(&self.s3_bucket, env::S3_BUCKET),
        }
    }

    fn key(&self) -> &str {
        let key = match self.kind() {
            Ok(Kind::Gcs) => &self.gcs.gcs_key,
            Ok(Kind::Azure) => &self.azure.azure_key,
            _ => &self.s3_key,
        };
        given(key).unwrap_or_default()
    }

    /// The top of the bucket or the container.
    async fn top(&self) -> Result<Folder> {
        match self.kind()? {
            Kind::Gcs => self.gcs.top(),
            Kind::Azure => self.azure.top(),
            Kind::S3 | Kind::Pvc => Ok(Folder::s3(&self.bucket().await?, "")),
        }
    }

    fn sub_path(&self) -> &str {
        given(&self.pvc_subpath).unwrap_or_default()
    }

    async fn bucket(&self) -> Result<Bucket> {
        let force_path_style = switch(&self.s3_force_path_style, env::S3_FORCE_PATH_STYLE)?;
        let (id, secret) = (&self.access_key_id, &self.secret_access_key);
        let mut credentials = None;
        if given(id).or(given(secret)).is_some() {
            credentials = Some(s3::Credentials {
                access_key_id: required(id, env::ACCESS_KEY_ID)?.into(),
                secret_access_key: required(secret, env::SECRET_ACCESS_KEY)?.into(),
                session_token: given(&self.session_token).map(Into::into),
            });
        }
        let settings = s3::Settings {
            endpoint: given(&self.s3_endpoint).map(Into::into),
            region: given(&self.s3_region).map(Into::into),
            force_path_style,
            credentials,
            ca: given(&self.s3_ca).map(Into::into),
            encryption: given(&self.s3_server_side_encryption).map(|algorithm| s3::Encryption {
                algorithm: algorithm.trim().into(),
                kms_key_id: given(&self.s3_kms_key_id).map(|it| it.trim().into()),
            }),
        };
        Bucket::locate(self.bucket_name()?, &settings).await
    }

    /// It must exist: a snapshot in a directory made here would vanish with the Pod.
    async fn mount(&self) -> Result<String> {
        let mount = required(&self.pvc_mount_path, env::PVC_MOUNT_PATH)?;
        let path = std::path::absolute(mount).unwrap_or_else(|_| mount.into());
        match tokio::fs::metadata(&path).await {
            Ok(metadata) if metadata.is_dir() => Ok(path.to_string_lossy().into()),
            _ => Err(Error::Permanent(format!(
                "{mount} is not a directory; mount the volume there, or correct {}",
                env::PVC_MOUNT_PATH
            ))),
        }
    }
}

fn refused(error: LayoutError) -> Error {
    Error::Permanent(error.to_string())
}

/// The folder, with its final slash, and the name in it.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// `path` is empty, or has a final slash.
fn within(top: &Folder, path: &str) -> Folder {
    path.strip_suffix('/')
        .map_or(top.clone(), |it| top.child(it))
}
