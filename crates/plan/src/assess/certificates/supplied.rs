//! Checks the certificates in Secrets that a user or cert-manager has written.

use tls::Pair;

use crate::facts::{Bundle, Facts, Leaves, Material, Named, Sources};
use crate::input::{Fault, Port};
use crate::output::Problem;

pub fn offer(cluster: &Facts, port: Port, [server, client]: Sources) -> Result<Material, Problem> {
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

fn check_server(cluster: &Facts, port: Port, pair: &Pair, has_client: bool) -> Result<(), Fault> {
    let leaf = pair.leaf();
    let mut names = cluster.essential_names(port);
    let dials_peers = port == Port::Peer && !has_client;
    if dials_peers {
        // etcd holds a peer's names against reverse DNS, which answers with the full name.
        names.push(format!("{}.{}", names[0], cluster.seen.site.domain));
    }
    // The Go operator asks for less, and a cluster that has run on its certificate must go on.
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
    // etcd's HTTP gateway dials its own member, with the server's certificate.
    let dials_itself = port == Port::Client && has_client;
    if !names.is_empty() {
        Err(Fault::CertificateNameMissing(names.join(" and ")))
    } else if !leaf.server_auth {
        Err(Fault::CertificateUsageMissing("serverAuth"))
    } else if !leaf.client_auth && (dials_peers || dials_itself) {
        Err(Fault::CertificateUsageMissing("clientAuth"))
    } else {
        Ok(())
    }
}
