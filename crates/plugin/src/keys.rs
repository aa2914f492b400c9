//! Finds the CAs, the client certificate and the passwords that get into a cluster.
//!
//! The operator's own Secrets come first. A Pod that another operator made mounts the user's, so
//! those are found from the spec and from the Pod's flags.

use std::sync::Arc;

use anyhow::{Context, Result};
use api::names;
use futures::future::join_all;
use k8s_openapi::api::core::v1::{Container, KeyToPath, Pod, Secret};
use membership::ROOT;
use tls::{Certificate, Key, Pair, Sensitive};

use crate::target::Target;

#[derive(Default)]
pub struct Keys {
    pub authorities: Vec<Arc<Certificate>>,
    pub identity: Option<Pair>,
    /// Users and passwords, the likeliest first.
    pub logins: Vec<(String, Sensitive)>,
    /// Why the first Secret that could not be read was not.
    pub obstacle: Option<String>,
}

/// A Secret, and the entries in it that may hold a CA, a certificate and its key.
struct Source(String, [String; 3]);

fn source(secret: String, entries: [&str; 3]) -> Source {
    Source(secret, entries.map(Into::into))
}

const USUAL: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];

impl Keys {
    pub async fn find(target: &Target<'_>, pods: &[Pod]) -> Result<Self> {
        let mut keys = Self::default();
        if let Some(pod) = pods.iter().find(|pod| serves_tls(pod)) {
            let sources = sources(target, pod);
            let secrets = keys
                .read(target, sources.iter().map(|it| it.0.as_str()))
                .await;
            for (Source(_, entries), secret) in sources.iter().zip(secrets) {
                keys.take(&secret, entries);
            }
        }
        keys.logins = match &target.global().credentials_secret {
            Some(reference) => given_logins(target, reference).await?,
            None => keys.root_logins(target).await,
        };
        Ok(keys)
    }

    /// One that is missing or forbidden reads as empty, since another may do.
    async fn read(
        &mut self,
        target: &Target<'_>,
        names: impl Iterator<Item = &str>,
    ) -> Vec<Secret> {
        let reads = join_all(names.map(|name| target.kube.find(name))).await;
        let error = reads.iter().find_map(|it| it.as_ref().err());
        self.obstacle = self.obstacle.take().or(error.map(|it| format!("{it:#}")));
        Vec::from_iter(
            reads
                .into_iter()
                .map(|it| it.ok().flatten().unwrap_or_default()),
        )
    }

    fn take(&mut self, secret: &Secret, [authority, chain, key]: &[String; 3]) {
        let certificates = |name| Certificate::parse_all(entry(secret, name)?).ok();
        for authority in certificates(authority).unwrap_or_default() {
            if !self.authorities.contains(&authority) {
                self.authorities.push(authority);
            }
        }
        let pair = || {
            Pair::new(
                &certificates(chain)?,
                &Key::parse(entry(secret, key)?).ok()?,
            )
        };
        if self.identity.is_none() {
            self.identity = pair().filter(|it| it.leaf().client_auth);
        }
    }

    async fn root_logins(&mut self, target: &Target<'_>) -> Vec<(String, Sensitive)> {
        let Some(asked) = target.cluster().ok().and_then(|it| it.root_secret()) else {
            return Vec::new();
        };
        let remembered = names::passwords_secret(&target.name);
        let secrets = self
            .read(target, [asked.as_str(), &remembered].into_iter())
            .await;
        // After a recovery, etcd has an earlier password until the operator has set it again.
        let entries = ["password".into()].into_iter();
        let entries = Vec::from_iter(entries.chain((1..16).map(|age| format!("previous-{age}"))));
        let mut logins = Vec::new();
        for secret in &secrets {
            for password in entries.iter().filter_map(|name| text(secret, name)) {
                let login = (ROOT.into(), Sensitive::new(password));
                if !logins.contains(&login) {
                    logins.push(login);
                }
            }
        }
        logins
    }
}

async fn given_logins(target: &Target<'_>, reference: &str) -> Result<Vec<(String, Sensitive)>> {
    let (namespace, name) = reference
        .split_once('/')
        .unwrap_or((&target.kube.namespace, reference));
    let secret = target.kube.within(namespace)?.get(name).await?;
    let password = text(&secret, "password").with_context(|| {
        format!(
            "Secret {namespace}/{name} has no key password; give --credentials-secret one that has"
        )
    })?;
    let user = text(&secret, "username").unwrap_or(ROOT);
    Ok(vec![(user.into(), Sensitive::new(password))])
}

fn sources(target: &Target, pod: &Pod) -> Vec<Source> {
    let name = &target.name;
    let own = ["client-ca.crt", "operator.crt", "operator.key"];
    let mut all = vec![
        source(names::certificates_secret(name), own),
        source(names::root_client_secret(name), USUAL),
    ];
    if let Some(tls) = target.cluster().ok().and_then(|it| it.spec.client_tls()) {
        let supplied = tls
            .operator_client_secret_ref
            .iter()
            .map(|it| it.name.clone());
        let issued = tls
            .cert_manager
            .iter()
            .map(|_| format!("{name}-operator-client-tls"));
        all.extend(supplied.chain(issued).map(|it| source(it, USUAL)));
    }
    all.push(source(names::connection_secret(name), USUAL));
    // A server's certificate may be good for a client too.
    if let Some((secret, chain)) = mounted(pod, "cert-file") {
        let key = mounted(pod, "key-file").unwrap_or_default().1;
        all.push(source(secret, ["ca.crt", &chain, &key]));
    }
    all.extend(mounted(pod, "trusted-ca-file").map(|(secret, ca)| source(secret, [&ca, "", ""])));
    all
}

fn entry<'a>(secret: &'a Secret, name: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(name)?.0)
}

/// Without the line ending that `echo` leaves.
fn text<'a>(secret: &'a Secret, name: &str) -> Option<&'a str> {
    let text = str::from_utf8(entry(secret, name)?).ok()?;
    Some(text.trim_end_matches(['\r', '\n'])).filter(|it| !it.is_empty())
}

pub fn etcd_container(pod: &Pod) -> Option<&Container> {
    let all = &pod.spec.as_ref()?.containers;
    all.iter().find(|it| it.name == "etcd").or(all.first())
}

/// The value of `--name=value` or `--name value`.
pub fn flag<'a>(container: &'a Container, name: &str) -> Option<&'a str> {
    let mut words = container.command.iter().chain(&container.args).flatten();
    while let Some(word) = words.next() {
        match word.strip_prefix("--").and_then(|it| it.strip_prefix(name)) {
            Some("") => return words.next().map(String::as_str),
            Some(rest) if rest.starts_with('=') => return rest.get(1..),
            _ => {}
        }
    }
    None
}

pub fn serves_tls(pod: &Pod) -> bool {
    etcd_container(pod).is_some_and(|etcd| flag(etcd, "cert-file").is_some())
}

/// The Secret and the entry behind the file that one of etcd's flags names.
fn mounted(pod: &Pod, name: &str) -> Option<(String, String)> {
    let etcd = etcd_container(pod)?;
    let path = flag(etcd, name)?;
    let below = etcd.volume_mounts.iter().flatten().filter_map(|mount| {
        let rest = path.strip_prefix(mount.mount_path.trim_end_matches('/'))?;
        let file = rest
            .strip_prefix('/')
            .or(mount.sub_path.as_deref().filter(|_| rest.is_empty()));
        Some((mount, file?))
    });
    let (mount, file) = below.max_by_key(|(mount, _)| mount.mount_path.len())?;
    let volumes = pod.spec.as_ref()?.volumes.as_ref()?;
    let volume = volumes.iter().find(|it| it.name == mount.name)?;
    let find = |secret: &String, items: &Option<Vec<KeyToPath>>| {
        let entry = match items {
            Some(items) => items.iter().find(|it| it.path == file)?.key.as_str(),
            None => file,
        };
        Some((secret.clone(), entry.into()))
    };
    if let Some(secret) = &volume.secret {
        return find(secret.secret_name.as_ref()?, &secret.items);
    }
    let projections = volume.projected.as_ref()?.sources.iter().flatten();
    let mut secrets = projections.filter_map(|it| it.secret.as_ref());
    secrets.find_map(|it| find(&it.name, &it.items))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flag_leads_to_the_secret_behind_its_file() {
        let pod = json!({"spec": {
            "containers": [{"name": "mesh"}, {
                "name": "etcd",
                "command": ["etcd", "--peer-cert-file=/no", "--cert-file=/tls/client/tls.crt"],
                "args": ["--trusted-ca-file", "/tls/ca.pem", "--key-file=/tls2/key"],
                "volumeMounts": [{"name": "ca", "mountPath": "/tls/"}, {"name": "own", "mountPath": "/tls/client"}],
            }],
            "volumes": [
                {"name": "own", "secret": {"secretName": "server"}},
                {"name": "ca", "projected": {"sources": [{"secret": {"name": "roots", "items": [{"key": "bundle", "path": "ca.pem"}]}}]}},
            ],
        }});
        let pod = serde_json::from_value(pod).unwrap();
        let found = |name| mounted(&pod, name).map(|(secret, entry)| format!("{secret}/{entry}"));
        assert_eq!(found("cert-file").unwrap(), "server/tls.crt");
        assert_eq!(found("trusted-ca-file").unwrap(), "roots/bundle");
        assert_eq!(found("key-file"), None);
    }
}
