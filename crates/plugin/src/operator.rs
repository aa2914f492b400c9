//! Finds the operator's Deployment. Many users may not read it, so nothing depends on that.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Container;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use plan::{Images, Site};

use crate::keys::flag;
use crate::kubernetes::{Kubernetes, call};

pub const DEFAULT_REPOSITORY: &str = "quay.io/coreos/etcd";

pub struct Operator(pub Deployment);

impl Operator {
    /// The one that serves this namespace.
    pub async fn find(kube: &Kubernetes) -> Option<Self> {
        let params = ListParams::default().labels("app.kubernetes.io/name=etcd-operator");
        let all = match call(Api::all(kube.client.clone()).list(&params)).await {
            Ok(list) => list.items,
            Err(_) => kube.list(&params).await.ok()?,
        };
        let serving = all
            .into_iter()
            .map(Self)
            .filter(|it| it.serves(&kube.namespace));
        serving.max_by_key(Self::is_running)
    }

    fn serves(&self, namespace: &str) -> bool {
        self.setting("watch-namespace")
            .is_none_or(|list| list.split(',').any(|it| it.trim() == namespace))
    }

    pub fn name(&self) -> String {
        format!(
            "{}/{}",
            self.0.namespace().unwrap_or_default(),
            self.0.name_any()
        )
    }

    pub fn is_running(&self) -> bool {
        self.0.status.as_ref().and_then(|it| it.ready_replicas) > Some(0)
    }

    pub fn container(&self) -> Option<&Container> {
        let all = &self.0.spec.as_ref()?.template.spec.as_ref()?.containers;
        all.iter().find(|it| it.name == "manager").or(all.first())
    }

    /// What it builds Pods from.
    pub fn images_and_site(&self) -> (Images, Site) {
        let text = |flag| self.setting(flag).map(String::from);
        let repository = self
            .setting("etcd-image-repository")
            .unwrap_or(DEFAULT_REPOSITORY);
        let images = Images {
            etcd_repository: repository.trim_end_matches('/').into(),
            operator: text("operator-image"),
        };
        let usual = Site::default();
        let site = Site {
            user: text("pod-user").map_or(usual.user, |it| it.parse().ok()),
            group: text("pod-group").map_or(usual.group, |it| it.parse().ok()),
            priority_class: text("pod-priority-class"),
            service_account: text("pod-service-account"),
            when_deleted: text("default-when-deleted")
                .and_then(|it| it.parse().ok())
                .unwrap_or(usual.when_deleted),
            ..usual
        };
        (images, site)
    }

    /// A flag that is not empty, or else the variable of that name.
    pub fn setting(&self, name: &str) -> Option<&str> {
        let (container, variable) = (self.container()?, name.to_uppercase().replace('-', "_"));
        let mut variables = container.env.iter().flatten();
        let value = flag(container, name)
            .or_else(|| variables.find(|it| it.name == variable)?.value.as_deref());
        value.map(str::trim).filter(|it| !it.is_empty())
    }
}
