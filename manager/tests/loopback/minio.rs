use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::{NamedTempFile, TempDir};

use crate::process::{Process, eventually, free_address, reserve_port};

pub const BUCKET: &str = "backups";
pub const ACCESS_KEY: &str = "tester";
pub const SECRET_KEY: &str = "the-secret-key";
pub const KMS_KEY: &str = "backup-key";

pub fn curl() -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--silent", "--fail", "--noproxy", "*"]);
    curl
}

/// It is inspected with curl, a client that shares nothing with the one under test.
pub struct Minio {
    pub url: String,
    ca: Option<PathBuf>,
    _process: Process,
    _data: TempDir,
}

pub struct Temporary {
    pub access_key: String,
    pub secret_key: String,
    pub token: String,
}

impl Minio {
    pub async fn start() -> Self {
        Self::start_at(free_address(), None).await
    }

    /// With TLS if there is a folder that holds `public.crt`, `private.key` and `ca.crt`.
    pub async fn start_at(address: SocketAddr, certs: Option<&Path>) -> Self {
        let data = TempDir::new().unwrap();
        let process = Process::start(
            Command::new("minio")
                .args(["server", "--quiet", "--address", &address.to_string()])
                .arg("--certs-dir")
                .arg(certs.unwrap_or(&data.path().join("certs")))
                .arg(data.path().join("objects"))
                .env("HOME", data.path())
                .env("MINIO_ROOT_USER", ACCESS_KEY)
                .env("MINIO_ROOT_PASSWORD", SECRET_KEY)
                .env("MINIO_SITE_REGION", "us-east-1")
                .env(
                    "MINIO_KMS_SECRET_KEY",
                    format!("{KMS_KEY}:{}=", "A".repeat(43)),
                )
                .env("MINIO_UPDATE", "off")
                .env("MINIO_BROWSER", "off"),
        );
        let scheme = if certs.is_some() { "https" } else { "http" };
        let minio = Self {
            url: format!("{scheme}://{address}"),
            ca: certs.map(|certs| certs.join("ca.crt")),
            _process: process,
            _data: data,
        };
        minio.with_bucket().await
    }

    /// Another store behind the same interface.
    pub async fn start_seaweedfs() -> Self {
        let (address, data) = (free_address(), TempDir::new().unwrap());
        let (ip, folder) = (address.ip(), data.path().display());
        let identities = serde_json::json!({"identities": [{
            "name": "tester",
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
            "actions": ["Admin", "Read", "Write", "List"],
        }]});
        fs::write(data.path().join("s3.json"), identities.to_string()).unwrap();
        let mut weed = Command::new("weed");
        weed.args(["server", "-s3", "-master.telemetry=false"])
            .args(["-s3.port.iceberg=0", "-s3.config=s3.json", "-dir=."])
            .args(["-master.volumeSizeLimitMB=64", "-volume.max=30"])
            .arg("-volume.minFreeSpace=100MiB")
            .args(["ip", "ip.bind", "s3.ip.bind"].map(|flag| format!("-{flag}={ip}")))
            .args(["filer", "s3"].map(|part| format!("-{part}.localSocket={folder}/{part}.sock")))
            .arg(format!("-s3.port={}", address.port()));
        let held = reserve_port(ip);
        let ports = ["master", "volume", "filer"]
            .map(|it| [".port", ".port.grpc"].map(|port| format!("{it}{port}")));
        let flags = ports.concat().into_iter().chain(["s3.port.grpc".into()]);
        let free: Vec<_> = flags.map(|flag| (flag, reserve_port(ip))).collect();
        for (flag, socket) in free {
            weed.arg(format!("-{flag}={}", socket.local_addr().unwrap().port()));
        }
        drop(held);
        let process = Process::start(weed.current_dir(&data).env("HOME", data.path()));
        let store = Self {
            url: format!("http://{address}"),
            ca: None,
            _process: process,
            _data: data,
        };
        store.with_bucket().await
    }

    async fn with_bucket(self) -> Self {
        let create_bucket = async || self.request(BUCKET, &["--request", "PUT"]).is_some();
        eventually("the store serves", create_bucket).await;
        self
    }

    fn request(&self, path: &str, arguments: &[&str]) -> Option<Vec<u8>> {
        let unsigned = ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"];
        self.signed_for("s3", path, &[&unsigned, arguments].concat())
    }

    fn signed_for(&self, service: &str, path: &str, arguments: &[&str]) -> Option<Vec<u8>> {
        let output = curl()
            .args(["--aws-sigv4", &format!("aws:amz:us-east-1:{service}")])
            .args(["--user", &format!("{ACCESS_KEY}:{SECRET_KEY}")])
            .args(self.ca.iter().flat_map(|ca| [Path::new("--cacert"), ca]))
            .args(arguments)
            .arg(format!("{}/{path}", self.url))
            .output()
            .unwrap();
        output.status.success().then_some(output.stdout)
    }

    fn text(&self, path: &str, arguments: &[&str]) -> String {
        String::from_utf8(self.request(path, arguments).unwrap()).unwrap()
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        self.request(&format!("{BUCKET}/{key}"), &[]).unwrap()
    }

    pub fn put(&self, key: &str, content: &str) {
        let put = ["--request", "PUT", "--data-raw", content];
        self.request(&format!("{BUCKET}/{key}"), &put).unwrap();
    }

    pub fn put_bytes(&self, key: &str, content: &[u8]) {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, content).unwrap();
        let put = ["--upload-file", file.path().to_str().unwrap()];
        self.request(&format!("{BUCKET}/{key}"), &put).unwrap();
    }

    pub fn delete(&self, key: &str) {
        let delete = ["--request", "DELETE"];
        self.request(&format!("{BUCKET}/{key}"), &delete).unwrap();
    }

    pub fn headers(&self, key: &str) -> String {
        let headers = self.text(&format!("{BUCKET}/{key}"), &["--head"]);
        headers.to_lowercase()
    }

    pub fn keys(&self) -> Vec<String> {
        elements(&self.text(BUCKET, &[]), "Key")
    }

    pub fn is_uploading(&self, key: &str) -> bool {
        let key = key.replace('/', "%2F");
        let uploads = self.text(&format!("{BUCKET}?prefix={key}&uploads="), &[]);
        !elements(&uploads, "UploadId").is_empty()
    }

    /// Credentials that may do nothing but `action`.
    pub fn allowed_only(&self, action: &str) -> Temporary {
        self.allowed_to(&[action])
    }

    pub fn allowed_to(&self, actions: &[&str]) -> Temporary {
        let policy = serde_json::json!({
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": actions, "Resource": ["arn:aws:s3:::*"]}],
        });
        let form = [
            "--data",
            "Action=AssumeRole&Version=2011-06-15",
            "--data-urlencode",
            &format!("Policy={policy}"),
        ];
        let answer = String::from_utf8(self.signed_for("sts", "", &form).unwrap()).unwrap();
        Temporary {
            access_key: elements(&answer, "AccessKeyId").remove(0),
            secret_key: elements(&answer, "SecretAccessKey").remove(0),
            token: elements(&answer, "SessionToken").remove(0),
        }
    }
}

pub fn elements(xml: &str, name: &str) -> Vec<String> {
    let text = |rest: &str| rest.split('<').next().unwrap().to_owned();
    xml.split(&format!("<{name}>")).skip(1).map(text).collect()
}
