//! Certificates as a user makes them, with OpenSSL, and what the TLS scenarios share.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{Cluster, Entries, Ledger, Namespace, lab, until};

pub struct Authority {
    folder: PathBuf,
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub async fn create(name: &str) -> Self {
        Self::with_extension(name, "keyUsage=keyCertSign").await
    }

    /// The CA in a Secret's `tls.crt` and `tls.key`.
    pub fn of(secret: &Entries) -> Self {
        let folder = lab::folder().join(format!("pki/{:08x}", fastrand::u32(..)));
        std::fs::create_dir_all(&folder).unwrap();
        let [certificate, key] = ["crt", "key"].map(|end| {
            let text = secret
                .get(&format!("tls.{end}"))
                .cloned()
                .unwrap_or_default();
            std::fs::write(folder.join(format!("ca.{end}")), &text).unwrap();
            text
        });
        Self {
            folder,
            certificate,
            key,
        }
    }

    pub async fn with_extension(name: &str, extension: &str) -> Self {
        let mut authority = Self::of(&Entries::new());
        authority
            .openssl("genrsa -traditional -out ca.key 2048")
            .await;
        authority
            .openssl(&format!(
                "req -x509 -key ca.key -subj /CN={name} -addext {extension} -out ca.crt"
            ))
            .await;
        (authority.certificate, authority.key) =
            (authority.read("ca.crt"), authority.read("ca.key"));
        authority
    }

    async fn openssl(&self, line: &str) {
        let mut args = vec!["-C", self.folder.to_str().unwrap(), "openssl"];
        args.extend(line.split(' '));
        lab::run("env", &args).await;
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.folder.join(file)).unwrap()
    }

    /// A certificate and its SEC1 key. With `days` 0, it expires within a second.
    pub async fn issue(
        &self,
        common_name: &str,
        names: &[String],
        usages: &str,
        days: u32,
    ) -> (String, String) {
        let mut extensions = format!("extendedKeyUsage={usages}\n");
        if !names.is_empty() {
            extensions += &format!("subjectAltName=DNS:{}\n", names.join(",DNS:"));
        }
        std::fs::write(self.folder.join("ext"), extensions).unwrap();
        self.openssl("ecparam -genkey -name prime256v1 -out leaf.key")
            .await;
        self.openssl(&format!(
            "req -new -key leaf.key -subj /CN={common_name} -out leaf.csr"
        ))
        .await;
        self.openssl(&format!("x509 -req -in leaf.csr -CA ca.crt -CAkey ca.key -days {days} -extfile ext -out leaf.crt")).await;
        (self.read("leaf.crt"), self.read("leaf.key"))
    }

    pub async fn put(
        &self,
        namespace: &Namespace,
        secret: &str,
        (certificate, key): &(String, String),
    ) {
        namespace
            .put_secret(
                secret,
                &[
                    ("tls.crt", certificate),
                    ("tls.key", key),
                    ("ca.crt", &self.certificate),
                ],
            )
            .await;
    }

    /// Writes the Secrets `server`, `peer` and `client` for the cluster named etcd.
    pub async fn supply(&self, namespace: &Namespace) {
        for (secret, names) in [
            ("server", names(namespace)),
            ("peer", names(namespace)),
            ("client", Vec::new()),
        ] {
            let pair = self
                .issue(secret, &names, "serverAuth,clientAuth", 30)
                .await;
            self.put(namespace, secret, &pair).await;
        }
    }
}

/// All that the members of the cluster named etcd need.
pub fn names(namespace: &Namespace) -> Vec<String> {
    let (namespace, domain) = (&namespace.name, lab::variable("LAB_DOMAIN"));
    vec![
        format!("*.etcd.{namespace}.svc"),
        format!("*.etcd.{namespace}.svc.{domain}"),
        format!("etcd-client.{namespace}.svc"),
    ]
}

/// Sends one HTTPS request to any port, trusting any server, and returns whether it was answered.
pub async fn is_answered(address: &str, (certificate, key): &(String, String)) -> bool {
    let file = lab::folder().join(format!("{:08x}.pem", fastrand::u32(..)));
    std::fs::write(&file, format!("{certificate}{key}")).unwrap();
    let url = format!("https://{address}/version");
    let args = [
        "--noproxy",
        "*",
        "--http1.1",
        "--insecure",
        "--fail",
        "--max-time",
        "10",
        "--cert",
        file.to_str().unwrap(),
        &url,
    ];
    lab::try_run("curl", &args, "").await.is_ok()
}

/// The expiry and the names of the certificate that is served at this address.
pub async fn served(address: &str) -> String {
    let script = "openssl s_client -connect $0 2>/dev/null | openssl x509 -noout -enddate -dateopt iso_8601 -ext subjectAltName";
    lab::run("sh", &["-c", script, address]).await
}

pub fn managed() -> Value {
    json!({"client": {"managed": {}}, "peer": {"managed": {}}})
}

/// Names the Secrets that [`Authority::supply`] writes.
pub fn supplied() -> Value {
    json!({
        "client": {"serverSecretRef": {"name": "server"}, "operatorClientSecretRef": {"name": "client"}},
        "peer": {"secretRef": {"name": "peer"}},
    })
}

impl Namespace {
    /// Writes the root password, and returns the `spec.auth` that names it.
    pub async fn auth(&self, password: &str) -> Value {
        self.put_secret("root", &[("password", password)]).await;
        json!({"enabled": true, "rootCredentialsSecretRef": {"name": "root"}})
    }

    /// A second name for each member, which reverse DNS then gives as readily as the first.
    pub async fn add_second_service(&self) {
        let spec = json!({
            "clusterIP": "None", "publishNotReadyAddresses": true, "ports": [{"port": 2381}],
            "selector": {"app.kubernetes.io/name": "etcd"},
        });
        self.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a-metrics"}, "spec": spec})).await;
    }
}

impl Cluster<'_> {
    pub async fn restart_each(&self) {
        for member in self.member_names().await {
            self.namespace.kubectl(&["delete", "pod", &member]).await;
            until("the member to rejoin", async || {
                self.dial(&member).await.get("any", None).await.is_ok()
            })
            .await;
            self.ready().await;
        }
    }

    /// Waits until the members serve under the CAs of these subjects, and peers trust no other.
    pub async fn rotated_to(&self, client: &str, peer: &str) {
        until(
            "the operator to have a certificate from the new CA, or none",
            async || {
                let Some((certificate, _)) = self.access().await.identity else {
                    return true;
                };
                lab::try_run("openssl", &["x509", "-noout", "-issuer"], &certificate)
                    .await
                    .unwrap()
                    .contains(client)
            },
        )
        .await;
        until("the new CAs", async || {
            let status = self.status().await;
            let tls = status.tls.unwrap();
            let (of_clients, of_peers) = (
                tls.client.unwrap().authorities,
                tls.peer.unwrap().authorities,
            );
            status.phase == "Running"
                && of_clients
                    .iter()
                    .all(|it| it.retired || it.subject.contains(client))
                && of_peers
                    .iter()
                    .all(|it| !it.retired && it.subject.contains(peer))
        })
        .await;
    }
}

impl Ledger {
    /// A restart breaks connections, but no handshake may fail.
    pub fn assert_no_handshake_failed(&self) {
        let mut failures = self.failures();
        failures.retain(|it| it.contains("Certificate") || it.contains("Alert"));
        assert_eq!(failures, [""; 0]);
    }
}
