//! fake-gcs-server and Azurite. They are inspected with curl, as MinIO is.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use backup::env;
use tempfile::NamedTempFile;

use crate::minio::{BUCKET, curl, elements};
use crate::process::{Process, eventually, free_address};
use crate::run::Run;
use crate::shelf::shell;

pub const ACCOUNT: &str = "tester";
pub const ACCOUNT_KEY: &str = "dGhlLXNlY3JldC1rZXk=";
/// For all of that account, signed with that key.
pub const SIGNATURE: &str = "sv=2019-12-12&ss=b&srt=sco&sp=rwdlac&se=2099-01-01T00%3A00%3A00Z&sig=iV%2F8WttCdtkKPr0zVgfadnDVREehvPmrokjocNFABLA%3D";

pub fn google_key(account: &str) -> String {
    static PRIVATE: LazyLock<String> =
        LazyLock::new(|| shell(Path::new("/"), "openssl genrsa 2048"));
    let email = format!("{account}@lab.invalid");
    serde_json::json!({"private_key": *PRIVATE, "private_key_id": "1", "client_email": email})
        .to_string()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cloud {
    Google,
    Azure,
}

pub struct Emulator {
    pub cloud: Cloud,
    pub url: String,
    _process: Process,
}

impl Emulator {
    pub async fn start(cloud: Cloud) -> Self {
        Self::start_at(cloud, &format!("http://{}", free_address()), &[]).await
    }

    pub async fn start_at(cloud: Cloud, url: &str, flags: &[String]) -> Self {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../hack/emulator"));
        let (name, first_request) = match cloud {
            Cloud::Google => ("gcs", ("", "GET")),
            Cloud::Azure => ("azure", ("?restype=container", "PUT")),
        };
        command
            .args([name, url.split_once("://").unwrap().1])
            .args(flags);
        let store = Self {
            cloud,
            url: url.into(),
            _process: Process::start(&mut command),
        };
        let serves = async || {
            store
                .request(first_request.0, &["--request", first_request.1])
                .is_some()
        };
        eventually("the emulator serves", serves).await;
        store
    }

    /// Gives a run this store's key, and a way to it through `url`.
    pub fn through(&self, url: &str, run: Run, path: &str) -> Run {
        match self.cloud {
            Cloud::Google => run
                .with(env::KIND, "gcs")
                .with(env::GCS_ENDPOINT, url)
                .with(env::GCS_BUCKET, BUCKET)
                .with(env::GCS_KEY, path)
                .with(env::GCS_CREDENTIALS, google_key("backup")),
            Cloud::Azure => run
                .with(env::KIND, "azure")
                .with(env::AZURE_ENDPOINT, format!("{url}/{ACCOUNT}/"))
                .with(env::AZURE_ACCOUNT, ACCOUNT)
                .with(env::AZURE_CONTAINER, BUCKET)
                .with(env::AZURE_KEY, path)
                .with(env::AZURE_ACCOUNT_KEY, format!("{ACCOUNT_KEY}\n")),
        }
    }

    /// `rest` follows the bucket's name.
    fn request(&self, rest: &str, arguments: &[&str]) -> Option<Vec<u8>> {
        let joiner = if rest.contains('?') { '&' } else { '?' };
        let (url, header) = match self.cloud {
            Cloud::Google => (
                format!("{}/{BUCKET}{rest}", self.url),
                "authorization: Bearer issued-by-the-metadata-server",
            ),
            Cloud::Azure => (
                format!("{}/{ACCOUNT}/{BUCKET}{rest}{joiner}{SIGNATURE}", self.url),
                "x-ms-blob-type: BlockBlob",
            ),
        };
        let output = curl()
            .args(["--insecure", "--header", header])
            .args(arguments)
            .arg(url)
            .output()
            .unwrap();
        output.status.success().then_some(output.stdout)
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        self.request(&format!("/{key}"), &[]).unwrap()
    }

    pub fn put_bytes(&self, key: &str, content: &[u8]) {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        self.request(
            &format!("/{key}"),
            &["--upload-file", file.path().to_str().unwrap()],
        )
        .unwrap();
    }

    pub fn delete(&self, key: &str) {
        self.request(&format!("/{key}"), &["--request", "DELETE"])
            .unwrap();
    }

    pub fn keys(&self) -> Vec<String> {
        let (query, element) = match self.cloud {
            Cloud::Google => ("", "Key"),
            Cloud::Azure => ("?restype=container&comp=list", "Name"),
        };
        elements(
            &String::from_utf8(self.request(query, &[]).unwrap()).unwrap(),
            element,
        )
    }
}
