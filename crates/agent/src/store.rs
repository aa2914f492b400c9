//! The options that name a store, shared by snapshot and restore.

use std::path::Path;

use backup::{LayoutError, S3Object, VolumeFile, env};
use transport::s3::{self, Bucket};
use transport::{Destination, Download, Error, Result, volume};

use crate::settings::{given, required};

#[derive(clap::Args)]
pub struct StoreArgs {
    /// Kind of store: s3 or pvc, or for a restore also survivor
    #[arg(long, env = env::KIND)]
    kind: Option<String>,
    /// URL of the S3 store; https if it has no scheme [default: Amazon S3]
    #[arg(long, env = env::S3_ENDPOINT, hide_env_values = true)]
    s3_endpoint: Option<String>,
    /// Name of the bucket
    #[arg(long, env = env::S3_BUCKET)]
    s3_bucket: Option<String>,
    /// For a snapshot, the folder in the bucket; for a restore, the whole key
    #[arg(long, env = env::S3_KEY)]
    s3_key: Option<String>,
    /// Region of the bucket [default: us-east-1]
    #[arg(long, env = env::S3_REGION)]
    s3_region: Option<String>,
    /// Put the bucket in the URL's path and not in its host name
    #[arg(long, env = env::S3_FORCE_PATH_STYLE, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    s3_force_path_style: Option<String>,
    /// S3 access key ID
    #[arg(long, env = env::ACCESS_KEY_ID, hide_env_values = true)]
    access_key_id: Option<String>,
    /// S3 secret access key. Prefer the variable: other processes can see a flag
    #[arg(long, env = env::SECRET_ACCESS_KEY, hide_env_values = true)]
    secret_access_key: Option<String>,
    /// S3 session token, for temporary credentials
    #[arg(long, env = "AWS_SESSION_TOKEN", hide_env_values = true)]
    session_token: Option<String>,
    /// Where the volume is mounted
    #[arg(long, env = env::PVC_MOUNT_PATH)]
    pvc_mount_path: Option<String>,
    /// For a snapshot, the folder in the volume; for a restore, the file
    #[arg(long, env = env::PVC_SUBPATH)]
    pvc_subpath: Option<String>,
}

enum Kind {
    S3,
    Pvc,
}

impl StoreArgs {
    /// The checked place for a new snapshot, and its URI.
    pub async fn destination(&self, name: &str, uid: &str) -> Result<(Destination, String)> {
        match self.kind()? {
            Kind::S3 => {
                let object = S3Object::for_snapshot(self.bucket_name()?, self.key(), name);
                let object = object.map_err(refused)?;
                let place = s3::Destination::check(&self.bucket()?, object.key(), uid).await?;
                Ok((Destination::S3(place), object.uri()))
            }
            Kind::Pvc => {
                let file = VolumeFile::for_snapshot(&self.mount().await?, self.sub_path(), name);
                let file = file.map_err(refused)?;
                let place = volume::Destination::check(Path::new(file.path()), uid).await?;
                Ok((Destination::Volume(place), file.uri()))
            }
        }
    }

    /// Whether a restore's source is a member's data directory, and no store at all.
    pub fn is_survivor(&self) -> bool {
        given(&self.kind) == Some("survivor")
    }

    /// The snapshot to restore, and its URI.
    pub async fn source(&self) -> Result<(Download, String)> {
        match self.kind()? {
            Kind::S3 => {
                let mut object =
                    S3Object::exact(self.bucket_name()?, self.key()).map_err(refused)?;
                let bucket = self.bucket()?;
                let mut opened = s3::Download::open(&bucket, object.key()).await;
                // Stray slashes are most often a slip, but other tools do store such keys.
                if let (Err(Error::Permanent(_)), Some(tidied)) = (&opened, object.tidied()) {
                    object = tidied;
                    opened = s3::Download::open(&bucket, object.key()).await;
                }
                Ok((Download::S3(Box::new(opened?)), object.uri()))
            }
            Kind::Pvc => {
                let file = VolumeFile::exact(&self.mount().await?, self.sub_path());
                let file = file.map_err(refused)?;
                let download = volume::Download::open(Path::new(file.path())).await?;
                Ok((Download::Volume(download), file.uri()))
            }
        }
    }

    fn kind(&self) -> Result<Kind> {
        match required(&self.kind, env::KIND)? {
            "s3" => Ok(Kind::S3),
            "pvc" => Ok(Kind::Pvc),
            other => Err(not_one_of(env::KIND, other, "s3 or pvc")),
        }
    }

    fn bucket_name(&self) -> Result<&str> {
        required(&self.s3_bucket, env::S3_BUCKET)
    }

    fn key(&self) -> &str {
        given(&self.s3_key).unwrap_or_default()
    }

    fn sub_path(&self) -> &str {
        given(&self.pvc_subpath).unwrap_or_default()
    }

    fn bucket(&self) -> Result<Bucket> {
        let force_path_style = given(&self.s3_force_path_style).unwrap_or("false");
        let force_path_style = match &*force_path_style.to_ascii_lowercase() {
            "true" | "1" => true,
            "false" | "0" => false,
            other => return Err(not_one_of(env::S3_FORCE_PATH_STYLE, other, "true or false")),
        };
        let credentials = s3::Credentials {
            access_key_id: required(&self.access_key_id, env::ACCESS_KEY_ID)?.into(),
            secret_access_key: required(&self.secret_access_key, env::SECRET_ACCESS_KEY)?.into(),
            session_token: given(&self.session_token).map(Into::into),
        };
        let settings = s3::Settings {
            endpoint: given(&self.s3_endpoint).map(Into::into),
            region: given(&self.s3_region).map(Into::into),
            force_path_style,
            credentials,
        };
        Bucket::new(self.bucket_name()?, &settings)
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

fn not_one_of(variable: &str, value: &str, choices: &str) -> Error {
    Error::Permanent(format!("{variable} is {value:?}; set it to {choices}"))
}
