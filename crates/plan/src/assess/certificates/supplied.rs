//! Checks the certificates in Secrets that a user or cert-manager has written.

use tls::{Certificate, Pair};

use crate::facts::{Bundle, Facts, Leaves, Material, Named, Sources};
use crate::input::{Fault, Port};
use crate::output::Problem;

pub fn offer(
    cluster: &Facts,
    port: Port,
    [server, client]: Sources,
    current: &Material,
) -> Result<Material, Problem> {
    let objects = &cluster.seen.objects;
    let server = server.unwrap_or(Named {
        name: "",
        field: "spec.tls",
    });
    let (served, mut authorities) = server.read(objects, |secret| {
        let (pair, authorities) = (
            secret.pair("tls")?,
            Bundle::from(secret.certificates("ca.crt")?),
        );
        check_trust(cluster, &pair, &authorities)?;
        check_server(cluster, port, &pair, client.is_some())?;
        if let (Port::Client, Some(old)) = (port, &current.leaves) {
            check_loss(cluster, old.served.leaf(), pair.leaf())?;
        }
        // Peers prove it in a handshake. Clients cannot be asked.
        match secret.objection.clone().filter(|_| port == Port::Client) {
            Some(why) => Err(Fault::CertificateUnverifiable(why)),
            None => Ok((pair, authorities)),
        }
    })?;
    let dialling = match client {
        Some(client) => Some(client.read(objects, |secret| {
            let pair = secret.pair("tls")?;
            if cluster.trusted_until(&pair, &authorities).is_none() {
                authorities.extend(
                    secret
                        .certificates("ca.crt")
                        .unwrap_or_default()
                        .iter()
                        .cloned(),
                );
            }
            check_trust(cluster, &pair, &authorities)?;
            match pair.leaf().client_auth {
                true => Ok(pair),
                false => Err(Fault::CertificateUsageMissing("clientAuth")),
            }
        })?),
        None => (port == Port::Peer).then(|| served.clone()),
    };
    Ok(Material {
        authorities,
        leaves: Some(Leaves { served, dialling }),
    })
}

pub fn check_dates(cluster: &Facts, pair: &Pair) -> Result<(), Fault> {
    let (leaf, now) = (pair.leaf(), cluster.seen.now);
    if now < leaf.not_before {
        Err(Fault::CertificateNotYetValid(leaf.not_before))
    } else if now > leaf.not_after {
        Err(Fault::CertificateExpired(leaf.not_after))
    } else {
        Ok(())
    }
}

fn check_trust(cluster: &Facts, pair: &Pair, authorities: &Bundle) -> Result<(), Fault> {
    check_dates(cluster, pair)?;
    match cluster.trusted_until(pair, authorities) {
        None => Err(Fault::CertificateUntrusted),
        Some(end) if end < cluster.seen.now => Err(Fault::AuthorityExpired(end)),
        Some(_) => Ok(()),
    }
}

/// Refuses only what members could not run on. [`gaps`] warns of the rest.
fn check_server(cluster: &Facts, port: Port, pair: &Pair, has_client: bool) -> Result<(), Fault> {
    let (leaf, headless) = (pair.leaf(), cluster.headless_name());
    let mut names = vec![format!("*.{headless}")];
    let dials_peers = port == Port::Peer && !has_client;
    // etcd finds a peer's address under one of its names, or one of its names by reverse DNS. That
    // answers with the full name.
    let full = format!("{headless}.{}", cluster.seen.site.domain);
    let flags = pod::flags::extra(&cluster.spec.settings.options);
    let skips_check = flags.iter().any(|(name, value)| {
        name.ends_with("peer-skip-client-san-verification") && value != "false"
    });
    if dials_peers && !skips_check && !leaf.names.contains(&headless) && !leaf.names.contains(&full)
    {
        names.push(format!("*.{full}"));
    }
    // A cluster that has run on its certificate under the Go operator must go on.
    if cluster
        .members
        .iter()
        .any(|it| it.identity.adopted_at.is_some())
    {
        names = cluster
            .members
            .iter()
            .map(|it| it.identity.host().into())
            .collect();
    }
    names.extend(cluster.unusual_names(port));
    names.sort();
    names.dedup();
    names.retain(|name| !leaf.covers(name));
    if !names.is_empty() {
        Err(Fault::CertificateNameMissing(names.join(" and ")))
    } else if !leaf.server_auth {
        Err(Fault::CertificateUsageMissing("serverAuth"))
    } else if !leaf.client_auth && dials_peers {
        Err(Fault::CertificateUsageMissing("clientAuth"))
    } else {
        Ok(())
    }
}

/// Clients may depend on what the certificate in use has.
fn check_loss(cluster: &Facts, old: &Certificate, new: &Certificate) -> Result<(), Fault> {
    let name = cluster.client_name();
    if !old.is_valid_at(cluster.seen.now) {
        Ok(())
    } else if old.covers(&name) && !new.covers(&name) {
        Err(Fault::CertificateNameMissing(name))
    } else if breaks_gateway(cluster, new) && !breaks_gateway(cluster, old) {
        Err(Fault::CertificateUsageMissing("clientAuth"))
    } else {
        Ok(())
    }
}

/// etcd's HTTP gateway dials its own member, with the server's certificate.
fn breaks_gateway(cluster: &Facts, server: &Certificate) -> bool {
    !server.client_auth
        && cluster
            .spec
            .client_tls()
            .is_some_and(|it| it.requires_certificates())
}

/// What some clients would miss in the server's certificate.
pub fn gaps(cluster: &Facts, server: &Certificate) -> Vec<String> {
    let name = cluster.client_name();
    let lacks_name = (!server.covers(&name))
        .then(|| format!("it lacks the name {name}, so clients must dial one that it has"));
    let lacks_usage = breaks_gateway(cluster, server)
        .then(|| "it lacks the usage clientAuth, so etcd's HTTP gateway does not work".into());
    lacks_name.into_iter().chain(lacks_usage).collect()
}
