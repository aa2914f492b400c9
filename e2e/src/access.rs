//! What an application needs to get into a cluster, read from the Secrets that it would mount.

use std::collections::BTreeMap;
use std::time::Duration;

use api::EtcdCluster;
use etcd_client::{Certificate, Client, ConnectOptions, Identity, TlsOptions};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use crate::{Cluster, Namespace, eventually};

pub type Entries = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Access {
    /// The name that the server's certificate must have.
    pub host: String,
    pub ca: Option<String>,
    /// A certificate and its key.
    pub identity: Option<(String, String)>,
    pub login: Option<(String, String)>,
}

impl Access {
    /// From the keys of a connection Secret, or of an EtcdUser's.
    pub fn of(entries: &Entries) -> Self {
        let get = |key: &str| entries.get(key).cloned();
        Self {
            host: entries["host"].clone(),
            ca: get("ca.crt"),
            identity: get("tls.crt").zip(get("tls.key")),
            login: get("username").zip(get("password")),
        }
    }

    /// A connection to one address, on which no call hangs.
    pub async fn connect(&self, address: &str) -> Result<Client, etcd_client::Error> {
        let mut options = ConnectOptions::new()
            .with_connect_timeout(Duration::from_secs(2))
            .with_timeout(Duration::from_secs(5));
        if let Some(ca) = &self.ca {
            let mut tls = TlsOptions::new()
                .domain_name(&self.host)
                .ca_certificate(Certificate::from_pem(ca));
            if let Some((certificate, key)) = &self.identity {
                tls = tls.identity(Identity::from_pem(certificate, key));
            }
            options = options.with_tls(tls);
        }
        if let Some((user, password)) = &self.login {
            options = options.with_user(user, password);
        }
        let scheme = if self.ca.is_some() { "https" } else { "http" };
        Client::connect([format!("{scheme}://{address}:2379")], Some(options)).await
    }

    /// Turns auth on, as an administrator would by hand, and logs in from then on.
    pub async fn enable_auth(&mut self, password: &str) {
        let mut client = self.connect(&self.host).await.unwrap();
        client.user_add("root", password, None).await.unwrap();
        client.role_add("root").await.unwrap();
        client.user_grant_role("root", "root").await.unwrap();
        client.auth_enable().await.unwrap();
        self.login = Some(("root".into(), password.into()));
    }

    /// The names in etcd's member list, sorted. One that has not started has an empty name.
    pub async fn member_names(&self) -> Vec<String> {
        let list = eventually("the member list", async || {
            self.connect(&self.host)
                .await
                .ok()?
                .member_list()
                .await
                .ok()
        })
        .await;
        let mut names = Vec::from_iter(list.members().iter().map(|it| it.name().to_owned()));
        names.sort();
        names
    }

    /// Writes a key over a new connection through the client Service.
    pub async fn put(&self, key: &str) -> Result<(), String> {
        let put = async { self.connect(&self.host).await?.put(key, "", None).await };
        put.await.map(drop).map_err(|error| format!("{error:?}"))
    }
}

/// Finds the administrator's access to one cluster, as it is at the time.
#[derive(Clone)]
pub(crate) struct Keyring {
    clusters: Api<EtcdCluster>,
    secrets: Api<Secret>,
    name: String,
    /// For a cluster that has no Secrets of the operator's to find it in.
    fixed: Option<Access>,
}

async fn read(secrets: &Api<Secret>, name: &str) -> Option<Entries> {
    let data = secrets.get(name).await.ok()?.data?.into_iter();
    Some(
        data.map(|(key, bytes)| (key, String::from_utf8(bytes.0).unwrap()))
            .collect(),
    )
}

impl Keyring {
    pub fn holding(namespace: &Namespace, access: Access) -> Self {
        Self {
            clusters: namespace.api(),
            secrets: namespace.api(),
            name: String::new(),
            fixed: Some(access),
        }
    }

    pub async fn access(&self) -> Option<Access> {
        if self.fixed.is_some() {
            return self.fixed.clone();
        }
        let cluster = self.clusters.get(&self.name).await.ok()?;
        let own =
            async |suffix: &str| read(&self.secrets, &format!("{}-{suffix}", self.name)).await;
        let mut access = Access::of(&own("connection").await?);
        let root_secret = cluster.root_secret();
        let has_auth = cluster.status.is_some_and(|it| it.auth_enabled);
        // The users' own Secrets are broken on purpose in some tests, so this takes the checked copy.
        if access.ca.is_some() && (access.identity.is_none() || has_auth) {
            let mut stored = own("certificates").await?;
            access.identity = stored
                .remove("operator.crt")
                .zip(stored.remove("operator.key"));
        }
        let is_root = cluster
            .spec
            .client_tls()
            .is_some_and(|it| it.managed.is_some() && it.requires_certificates());
        if let Some(secret) = root_secret.filter(|_| has_auth && !is_root) {
            let password = read(&self.secrets, &secret).await?.remove("password")?;
            access.login = Some(("root".into(), password.trim_end().into()));
        }
        Some(access)
    }
}

impl Cluster<'_> {
    pub(crate) fn keyring(&self) -> Keyring {
        let spec = &self.manifest["spec"];
        Keyring {
            clusters: self.namespace.api(),
            secrets: self.namespace.api(),
            name: self.name.clone(),
            fixed: (spec["tls"]["client"].is_null() && spec["auth"].is_null())
                .then(Access::default),
        }
    }

    pub async fn access(&self) -> Access {
        eventually("the cluster's Secrets", async || {
            self.keyring().access().await
        })
        .await
    }
}

impl Namespace {
    /// Waits for it to exist.
    pub async fn secret(&self, name: &str) -> Entries {
        eventually(&format!("Secret {name}"), async || {
            read(&self.api(), name).await
        })
        .await
    }

    /// Replaces whatever it held.
    pub async fn put_secret(&self, name: &str, entries: &[(&str, &str)]) {
        let data = entries.iter().map(|(key, text)| {
            (
                key.to_string(),
                k8s_openapi::ByteString(text.as_bytes().into()),
            )
        });
        let mut secret = Secret {
            data: Some(data.collect()),
            ..Secret::default()
        };
        secret.metadata.name = Some(name.into());
        let (api, params) = (self.api(), kube::api::PostParams::default());
        if api.create(&params, &secret).await.is_err() {
            api.replace(name, &params, &secret).await.unwrap();
        }
    }
}
