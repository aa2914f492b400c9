//! Emulators of Google's and Azure's stores, each for one test.

use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::{Namespace, lab, until};

/// For all of the emulator's account.
const SIGNATURE: &str = "sv=2019-12-12&ss=b&srt=sco&sp=rwdlac&se=2099-01-01T00%3A00%3A00Z&sig=iV%2F8WttCdtkKPr0zVgfadnDVREehvPmrokjocNFABLA%3D";

pub struct Emulator {
    _server: Child,
    /// Host and port.
    pub address: String,
    pub location: Value,
}

fn start(cloud: &str) -> (Child, String) {
    let address = TcpListener::bind("10.77.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../hack/emulator"));
    command
        .args([cloud, &address])
        .stdout(Stdio::null())
        .kill_on_drop(true);
    (command.spawn().unwrap(), address)
}

async fn until_it_answers(arguments: &[&str]) {
    let arguments = [&["--silent", "--noproxy", "*"], arguments].concat();
    until("the emulator", async || {
        lab::try_run("curl", &arguments, "").await.is_ok()
    })
    .await;
}

impl Emulator {
    /// Its location has no Secret. The same address stands in for the metadata server.
    pub async fn google() -> Self {
        let (server, address) = start("gcs");
        until_it_answers(&[&address]).await;
        Self {
            _server: server,
            location: json!({"gcs": {"bucket": "backups", "endpoint": format!("http://{address}")}}),
            address,
        }
    }

    pub async fn azure(namespace: &Namespace) -> Self {
        let (server, address) = start("azure");
        let endpoint = format!("http://{address}/tester");
        let container = format!("{endpoint}/backups?restype=container&{SIGNATURE}");
        until_it_answers(&["--fail", "--request", "PUT", &container]).await;
        Self::put_azure_secret(namespace).await;
        let location = json!({"account": "tester", "container": "backups", "endpoint": endpoint, "credentialsSecretRef": {"name": "azure"}});
        Self {
            _server: server,
            location: json!({"azure": location}),
            address,
        }
    }

    pub async fn put_azure_secret(namespace: &Namespace) {
        namespace
            .put_secret("azure", &[("AZURE_STORAGE_SAS_TOKEN", SIGNATURE)])
            .await;
    }
}
