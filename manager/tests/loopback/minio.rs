use std::process::Command;

use tempfile::TempDir;

use crate::process::{Process, eventually, free_address};

pub const BUCKET: &str = "backups";
pub const ACCESS_KEY: &str = "tester";
pub const SECRET_KEY: &str = "the-secret-key";

pub fn curl() -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--silent", "--fail", "--noproxy", "*"]);
    curl
}

/// It is inspected with curl, a client that shares nothing with the one under test.
pub struct Minio {
    pub url: String,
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
        let (address, data) = (free_address(), TempDir::new().unwrap());
        let process = Process::start(
            Command::new("minio")
                .args(["server", "--quiet", "--address", &address.to_string()])
                .arg(data.path().join("objects"))
                .env("HOME", data.path())
                .env("MINIO_ROOT_USER", ACCESS_KEY)
                .env("MINIO_ROOT_PASSWORD", SECRET_KEY)
                .env("MINIO_SITE_REGION", "us-east-1")
                .env("MINIO_UPDATE", "off")
                .env("MINIO_BROWSER", "off"),
        );
        let minio = Self {
            url: format!("http://{address}"),
            _process: process,
            _data: data,
        };
        let create_bucket = async || minio.request(BUCKET, &["--request", "PUT"]).is_some();
        eventually("MinIO serves", create_bucket).await;
        minio
    }

    fn request(&self, path: &str, arguments: &[&str]) -> Option<Vec<u8>> {
        let unsigned = ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"];
        self.signed_for("s3", path, &[&unsigned, arguments].concat())
    }

    fn signed_for(&self, service: &str, path: &str, arguments: &[&str]) -> Option<Vec<u8>> {
        let output = curl()
            .args(["--aws-sigv4", &format!("aws:amz:us-east-1:{service}")])
            .args(["--user", &format!("{ACCESS_KEY}:{SECRET_KEY}")])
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
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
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

fn elements(xml: &str, name: &str) -> Vec<String> {
    let text = |rest: &str| rest.split('<').next().unwrap().to_owned();
    xml.split(&format!("<{name}>")).skip(1).map(text).collect()
}
