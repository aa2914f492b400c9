//! Reads a store through a Pod that lasts as long as the command. Its answers come back through
//! `exec`, so nothing of them reaches a log or a status.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use api::{EtcdCluster, Restore, names};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{AttachParams, ListParams};
use plan::{PodView, Site, Trouble};
use serde::de::DeserializeOwned;
use tokio::io::AsyncReadExt;

use crate::kubernetes::{Kubernetes, call};
use crate::operator::Operator;
use crate::output;
use crate::terminal::tell;

/// A node may have to come first.
const START_DEADLINE: Duration = Duration::from_secs(600);

/// Dropping it deletes its Pod, also when the command is interrupted.
pub struct Reader<'a> {
    kube: &'a Kubernetes,
    pod: Pod,
}

impl<'a> Reader<'a> {
    pub async fn start(
        kube: &'a Kubernetes,
        cluster: Option<&EtcdCluster>,
        access: Option<&pod::EtcdAccess>,
        from: &Restore,
        image: Option<&str>,
    ) -> Result<Self> {
        let (found, site) = image_and_site(kube).await;
        let image = image.or(found.as_deref()).context(
            "the operator's image is unknown, since its Deployment cannot be read; name it with --agent-image",
        )?;
        remove_leftovers(kube).await;
        let owner = cluster.map_or("etcd".into(), ResourceExt::name_any);
        let name = format!(
            "{}-{}",
            output::stamped(&owner, "reader"),
            std::process::id()
        );
        let pod = pod::Reader {
            from,
            cluster,
            access,
            image,
            site: &site,
        };
        let pod = kube.create(&pod.idle(name)).await?;
        tell(format!("Reading {from} through Pod {}", pod.name_any()));
        let reader = Self { kube, pod };
        reader.until_running().await?;
        Ok(reader)
    }

    async fn until_running(&self) -> Result<()> {
        let (name, began, mut told) = (self.pod.name_any(), Instant::now(), String::new());
        loop {
            let pod: Pod = self.kube.get(&name).await?;
            let mut containers = pod
                .status
                .iter()
                .flat_map(|it| it.container_statuses.iter().flatten());
            if containers.any(|it| it.name == pod::AGENT_CONTAINER && it.ready) {
                return Ok(());
            }
            match PodView::from(&pod).trouble {
                Some(Trouble::CannotStart(why) | Trouble::Ended(why)) => {
                    bail!("Pod {name} cannot start: {why}")
                }
                Some(Trouble::Unschedulable(why)) if why != told => {
                    tell(format!("Waiting for a node: {why}"));
                    told = why;
                }
                _ => {}
            }
            ensure!(
                began.elapsed() < START_DEADLINE,
                "Pod {name} has not started in ten minutes; see the namespace's Events"
            );
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Runs a subcommand of `manager`, which answers with one line of JSON.
    pub async fn ask<T: DeserializeOwned>(&self, arguments: &[String]) -> Result<T> {
        let name = self.pod.name_any();
        let params = AttachParams::default()
            .container(pod::AGENT_CONTAINER)
            .stderr(false);
        let command = ["/manager".to_owned()]
            .into_iter()
            .chain(arguments.iter().cloned());
        let (api, command) = (self.kube.api::<Pod>(), Vec::from_iter(command));
        let process = call(api.exec(&name, command, &params)).await;
        let mut process = process.with_context(|| {
            format!("cannot run the agent in Pod {name}, which takes the right to pods/exec")
        })?;
        let mut line = Vec::new();
        if let Some(mut out) = process.stdout() {
            out.read_to_end(&mut line).await?;
        }
        let answer: Result<T, String> = serde_json::from_slice(&line).map_err(|_| {
            anyhow!("the agent in Pod {name} ended without an answer; check that the operator is as new as this plugin, and that the Pod has enough memory")
        })?;
        answer.map_err(|why| anyhow!(why))
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let runtime = tokio::runtime::Handle::current();
        if let Err(error) =
            tokio::task::block_in_place(|| runtime.block_on(self.kube.delete(&self.pod)))
        {
            tell(format!("{error:#}; it ends by itself within an hour"));
        }
    }
}

/// A tenant cannot read the operator's Deployment, but its backups' Pods have the same image.
async fn image_and_site(kube: &Kubernetes) -> (Option<String>, Site) {
    if let Some(operator) = Operator::find(kube).await {
        let (images, site) = operator.images_and_site();
        return (images.operator, site);
    }
    let agents = ListParams::default().labels(names::BACKUP_LABEL);
    let agents: Vec<Pod> = kube.list(&agents).await.unwrap_or_default();
    let of_agent = |agent: Pod| {
        let spec = agent.spec?;
        let mut all = spec
            .containers
            .into_iter()
            .chain(spec.init_containers.into_iter().flatten());
        let own = all.find(|it| it.command.iter().flatten().any(|word| word == "/manager"))?;
        let context = spec.security_context?;
        let site = Site {
            user: context.run_as_user,
            group: context.run_as_group,
            ..Site::default()
        };
        Some((own.image, site))
    };
    agents.into_iter().find_map(of_agent).unwrap_or_default()
}

async fn remove_leftovers(kube: &Kubernetes) {
    let ended = ListParams::default()
        .labels(pod::READER_LABEL)
        .fields("status.phase!=Pending,status.phase!=Running");
    for pod in kube.list::<Pod>(&ended).await.unwrap_or_default() {
        _ = kube.delete(&pod).await;
    }
}
