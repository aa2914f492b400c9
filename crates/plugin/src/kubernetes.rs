//! The API server, as kubectl would reach it. Every call has a deadline, and every error names
//! its object.

use std::fmt::Debug;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::NamespaceResourceScope;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::DeserializeGuard;
use kube::{Api, Client, Config, Resource, ResourceExt};
use observe::bounded;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::args::{self, Global};

const FIELD_MANAGER: &str = "kubectl-etcd";

pub trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Serialize
{
}

impl<K> Object for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Serialize
{
}

#[derive(Clone)]
pub struct Kubernetes {
    pub client: Client,
    pub namespace: String,
    pub global: Global,
}

/// A YAML error goes on to quote its file, which may hold a secret.
pub fn first_line(error: impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}

pub fn kubeconfig(global: &Global) -> Result<Kubeconfig> {
    let read = match &global.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };
    read.map_err(|error| {
        anyhow!(
            "{}; mend it, or name another with --kubeconfig",
            first_line(error)
        )
    })
}

async fn config(global: &Global) -> Result<Config> {
    let file = match kubeconfig(global) {
        Ok(file) => file,
        Err(error) if global.kubeconfig.is_some() || global.context.is_some() => return Err(error),
        Err(error) => return Config::incluster().map_err(|_| error),
    };
    let options = KubeConfigOptions {
        context: global.context.clone(),
        ..KubeConfigOptions::default()
    };
    let config = Config::from_custom_kubeconfig(file, &options).await;
    config.map_err(|error| anyhow!("{error}; see: kubectl config get-contexts"))
}

/// The API server's own words, where there are any.
pub fn words(error: &observe::Error) -> String {
    match error {
        observe::Error::Api(kube::Error::Api(status)) => status.message.trim().into(),
        observe::Error::Api(error) => {
            let mut cause: &dyn std::error::Error = error;
            while let Some(deeper) = cause.source() {
                cause = deeper;
            }
            format!("no answer from the API server ({cause})")
        }
        error => error.to_string(),
    }
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    bounded(request).await.map_err(|it| anyhow!(words(&it)))
}

impl Kubernetes {
    pub async fn connect(global: Global) -> Result<Self> {
        let mut config = config(&global).await?;
        // Its retries would outlast our deadline, and hide the cause.
        config.default_retry = false;
        if let Some(user) = &global.impersonate {
            config.auth_info.impersonate = Some(user.clone());
        }
        let namespace = global.namespace.as_ref();
        let namespace = namespace.unwrap_or(&config.default_namespace).clone();
        Ok(Self {
            client: Client::try_from(config).context("cannot use the kubeconfig")?,
            namespace,
            global,
        })
    }

    pub fn within(&self, namespace: &str) -> Result<Self> {
        let namespace =
            args::name(namespace).map_err(|why| anyhow!("namespace {namespace:?}: {why}"))?;
        Ok(Self {
            namespace,
            ..self.clone()
        })
    }

    /// For a command that is suggested, so that it acts on the same place.
    pub fn flags(&self) -> String {
        let quoted = |text: &str| match text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c))
        {
            true => text.to_owned(),
            false => format!("'{}'", text.replace('\'', r"'\''")),
        };
        let mut flags = format!("-n {}", self.namespace);
        if let Some(context) = &self.global.context {
            flags += &format!(" --context {}", quoted(context));
        }
        if let Some(path) = &self.global.kubeconfig {
            flags += &format!(" --kubeconfig {}", quoted(&path.to_string_lossy()));
        }
        flags
    }

    pub fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub fn describe<K: Object>(&self, name: &str) -> String {
        format!("{} {}/{name}", K::kind(&()), self.namespace)
    }

    pub async fn find<K: Object>(&self, name: &str) -> Result<Option<K>> {
        ensure!(
            api::names::is_object_name(name),
            "{name:?} cannot be the name of a {}",
            K::kind(&())
        );
        let found = call(self.api().get_opt(name)).await;
        found.with_context(|| format!("cannot read {}", self.describe::<K>(name)))
    }

    pub async fn get<K: Object>(&self, name: &str) -> Result<K> {
        let found = self.find(name).await?;
        found.with_context(|| format!("{} does not exist", self.describe::<K>(name)))
    }

    /// One object that does not decode hides no other.
    pub async fn list<K: Object>(&self, params: &ListParams) -> Result<Vec<K>> {
        let list = call(self.api::<DeserializeGuard<K>>().list(params)).await;
        let (kind, namespace) = (K::plural(&()), &self.namespace);
        let list = list.with_context(|| format!("cannot list the {kind} in {namespace}"))?;
        Ok(list.into_iter().filter_map(|it| it.0.ok()).collect())
    }

    pub async fn create<K: Object>(&self, object: &K) -> Result<K> {
        let params = PostParams {
            dry_run: false,
            field_manager: Some(FIELD_MANAGER.into()),
        };
        let created = call(self.api().create(&params, object)).await;
        created.with_context(|| format!("cannot create {}", self.describe::<K>(&object.name_any())))
    }

    /// Like `delete`, it acts only on the object that was read, and on no successor of that name.
    pub async fn patch<K: Object>(&self, object: &K, mut patch: Value) -> Result<K> {
        let params = PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PatchParams::default()
        };
        patch["metadata"]["uid"] = object.uid().into();
        let name = object.name_any();
        let patched = call(self.api().patch(&name, &params, &Patch::Merge(patch))).await;
        patched.with_context(|| format!("cannot change {}", self.describe::<K>(&name)))
    }

    pub async fn delete<K: Object>(&self, object: &K) -> Result<()> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: object.uid(),
            resource_version: None,
        });
        let name = object.name_any();
        let deleted = call(self.api::<K>().delete(&name, &params)).await.map(drop);
        deleted.with_context(|| format!("cannot delete {}", self.describe::<K>(&name)))
    }
}
