//! The certificates and the password that an agent gets into etcd with.

use std::sync::Arc;

use backup::env;
use etcd_client::Client;
use membership::Connection;
use tls::{Certificate, Flaw, Key, Pair, Sensitive};
use transport::{Error, Result};

use super::member::Unfit;
use crate::settings::{given, required};

#[derive(clap::Args)]
pub struct AccessArgs {
    /// A PEM file with the CAs that vouch for the members
    #[arg(long, env = env::CA_PATH, value_name = "FILE")]
    tls_ca: Option<String>,
    /// The name that their certificate must have [default: the endpoint's]
    #[arg(long, env = env::SERVER_NAME, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// A PEM file with the client certificate
    #[arg(long, env = env::CERT_PATH, value_name = "FILE")]
    tls_cert: Option<String>,
    /// A PEM file with its key
    #[arg(long, env = env::KEY_PATH, value_name = "FILE")]
    tls_key: Option<String>,
    /// The user to log in as. The password is read from ETCD_PASSWORD, never from a flag
    #[arg(long, env = env::USERNAME)]
    username: Option<String>,
}

#[derive(Clone, Default)]
pub struct Access {
    tls: Option<Arc<tls::ClientConfig>>,
    server_name: Option<String>,
    login: Option<(String, Sensitive)>,
}

impl AccessArgs {
    pub fn read(&self, endpoints: &[&str]) -> Result<Access> {
        let mut access = Access::default();
        if endpoints.iter().any(|it| it.starts_with("https://")) {
            let authorities = file(&self.tls_ca, env::CA_PATH, Certificate::parse_all)?;
            access = Access::trusting(&authorities, self.identity()?.as_ref())?;
            access.server_name = given(&self.tls_server_name).map(Into::into);
        } else if given(&self.tls_ca).is_some() {
            let (ca, endpoints) = (env::CA_PATH, env::ENDPOINTS);
            return Err(Error::Permanent(format!(
                "{ca} is set, but no URL in {endpoints} starts with https://; correct one of them"
            )));
        }
        let password = std::env::var(env::PASSWORD).ok();
        if given(&self.username).is_some() || given(&password).is_some() {
            let password = required(&password, env::PASSWORD)?.trim_end_matches(['\r', '\n']);
            access.login = Some((
                required(&self.username, env::USERNAME)?.into(),
                Sensitive::new(password),
            ));
        }
        Ok(access)
    }

    fn identity(&self) -> Result<Option<Pair>> {
        if given(&self.tls_cert).or(given(&self.tls_key)).is_none() {
            return Ok(None);
        }
        let (cert, key) = (env::CERT_PATH, env::KEY_PATH);
        let pair = Pair::new(
            &file(&self.tls_cert, cert, Certificate::parse_all)?,
            &file(&self.tls_key, key, Key::parse)?,
        );
        pair.map(Some).ok_or_else(|| Error::Permanent(format!("the key in {key} does not belong to the certificate in {cert}; name the matching one")))
    }
}

fn file<T>(
    path: &Option<String>,
    variable: &str,
    parse: fn(&[u8]) -> std::result::Result<T, Flaw>,
) -> Result<T> {
    let path = required(path, variable)?;
    let bytes = std::fs::read(path)
        .map_err(|error| Error::Permanent(format!("cannot read {path} ({variable}): {error}")))?;
    parse(&bytes).map_err(|flaw| Error::Permanent(format!("{path} ({variable}) {flaw}")))
}

impl Access {
    pub fn trusting(authorities: &[Arc<Certificate>], identity: Option<&Pair>) -> Result<Self> {
        let config = tls::client_config(authorities, identity)
            .map_err(|error| Error::Permanent(format!("cannot set up TLS: {error}")))?;
        Ok(Self {
            tls: Some(Arc::new(config)),
            ..Self::default()
        })
    }

    /// A client of this one member.
    pub async fn connect(&self, endpoint: &str) -> std::result::Result<Client, Unfit> {
        Ok(self.open(endpoint).await?.client())
    }

    pub async fn open(&self, endpoint: &str) -> std::result::Result<Connection, Unfit> {
        let because = |error: membership::Error| Unfit::Because(error.to_string());
        let mut access = membership::Access::default();
        access.tls.clone_from(&self.tls);
        let url = if endpoint.contains("://") {
            endpoint.into()
        } else {
            format!("http://{endpoint}")
        };
        let connection = Connection::open_with(&url, self.server_name.as_deref(), &access)
            .await
            .map_err(because)?;
        if let Some((user, password)) = &self.login {
            match connection.log_in(user, password).await {
                Ok(token) => access.set_token(Some(token.expose())),
                // A certificate may get in without it, and if not, the first read says so.
                Err(
                    membership::Error::AuthIsOff
                    | membership::Error::WrongPassword
                    | membership::Error::NoPassword,
                ) => {}
                Err(error) => return Err(because(error)),
            }
        }
        Ok(connection)
    }

    /// What to say when etcd wants root. A password may be changing just now, so that is tried again.
    pub fn refusal(&self, endpoint: &str) -> Error {
        match &self.login {
            Some((user, _)) => Error::Retryable(format!(
                "{endpoint} does not take {user} with this password as root; check {}",
                env::PASSWORD
            )),
            None => Error::Permanent(format!(
                "{endpoint} requires authentication as root; set {} and {}, or the cluster's spec.auth",
                env::USERNAME,
                env::PASSWORD
            )),
        }
    }
}
