//! `rotate-ca`: deletes a CA that the operator made, and follows the change to its successor.

use anyhow::{Result, bail, ensure};
use api::{EtcdCluster, EtcdClusterSpec, Phase, PortStatus, RetiredCas, names};
use k8s_openapi::api::core::v1::Secret;
use plan::Port;

use crate::args::RotateCa;
use crate::follow::Follower;
use crate::output;
use crate::target::{Target, message, phase, reported, voters};
use crate::terminal::confirm;

/// Why the operator cannot replace this port's CA by itself.
fn obstacle(spec: &EtcdClusterSpec, port: Port) -> Option<String> {
    let managed = match port {
        Port::Client => spec
            .client_tls()
            .map(|it| it.managed.as_ref().map(|it| &it.issuance)),
        Port::Peer => spec.peer_tls().map(|it| it.managed.as_ref()),
    };
    match managed {
        None => Some(format!("the {port} port has no TLS")),
        Some(None) => Some(format!(
            "the {port} certificates are not the operator's, so change their issuer or their Secret"
        )),
        Some(Some(managed)) => {
            let secret = &managed.ca_secret_ref.as_ref()?.name;
            Some(format!(
                "the {port} CA is yours, so put the new one into Secret {secret}"
            ))
        }
    }
}

fn status(cluster: &EtcdCluster, port: Port) -> PortStatus {
    let tls = reported(cluster).tls.unwrap_or_default();
    if port == Port::Client {
        tls.client
    } else {
        tls.peer
    }
    .unwrap_or_default()
}

/// The old clients' CA may stay trusted, as a retired one. The old peers' CA must be gone.
fn has_rotated(before: &PortStatus, now: &PortStatus, port: Port) -> bool {
    let is_new = |id| before.authorities.iter().all(|it| it.sha256 != id);
    let mut all = now.authorities.iter();
    all.clone().any(|it| is_new(it.sha256.clone()))
        && all.all(|it| is_new(it.sha256.clone()) || (port == Port::Client && it.retired))
}

pub async fn run(target: &Target<'_>, args: &RotateCa) -> Result<()> {
    let (cluster, name, global) = (target.active()?, &target.name, target.global());
    let named = [(Port::Client, args.client), (Port::Peer, args.peer)];
    let is_choice_ours = !args.client && !args.peer;
    let (mut ports, mut obstacles) = (Vec::new(), Vec::new());
    for (port, _) in named
        .into_iter()
        .filter(|(_, is_named)| *is_named || is_choice_ours)
    {
        match obstacle(&cluster.spec, port) {
            Some(why) => obstacles.push(why),
            None => ports.push(port),
        }
    }
    if ports.is_empty() || (!is_choice_ours && !obstacles.is_empty()) {
        bail!("cannot rotate a CA of {name}: {}", obstacles.join("; "));
    }
    ensure!(
        phase(cluster) == Some(Phase::Running),
        "a CA changes through restarts, so wait until {name} is Running; it says: {}",
        message(&reported(cluster).conditions)
    );
    let mut secrets: Vec<Secret> = Vec::new();
    for port in &ports {
        secrets.push(
            target
                .kube
                .get(&names::ca_secret(name, (*port).into()))
                .await?,
        );
    }
    let which = Vec::from_iter(ports.iter().map(Port::to_string)).join(" and the ");
    let mut stakes = format!(
        "This discards the key of the {which} CA of {name}, and restarts the members in turn."
    );
    if voters(cluster) < 3 {
        stakes += "\nWith fewer than three members, it may serve no one at each restart.";
    }
    if ports.contains(&Port::Client) {
        let secret = names::connection_secret(name);
        stakes += &format!(
            "\nApplications get 90 s to load the new CA from Secret {secret}. Restart those that read it only once."
        );
        if cluster.spec.client_tls().is_some_and(|it| {
            it.requires_certificates() && it.retired_cas != Some(RetiredCas::Drop)
        }) {
            stakes += "\nThe old CA's client certificates keep working until spec.tls.client.retiredCAs is Drop.";
        }
    }
    confirm(global, &stakes).await?;
    let mut follower = Follower::start(target, &args.wait).await;
    for secret in &secrets {
        target.kube.delete(secret).await?;
    }
    if !args.wait.wait {
        return output::result(
            global,
            cluster,
            format!("Asked for a new CA in place of the {which} CA"),
        );
    }
    let has_arrived = async |now: &EtcdCluster| {
        Ok(ports
            .iter()
            .all(|&port| has_rotated(&status(cluster, port), &status(now, port), port)))
    };
    let done = follower.until_running(has_arrived).await?;
    output::result(global, &done, format!("Rotated the {which} CA of {name}"))
}
