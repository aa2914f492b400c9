//! What the status says about certificates.

use api::{AuthorityStatus, PortStatus, Reason, TlsStatus, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::assess::certificates::rotation::proof::handshake;
use crate::assess::certificates::supplied;
use crate::assess::{Assessment, Record};
use crate::facts::{Leaves, plaintext, sources};
use crate::input::Port;
use crate::output::Verdict;

/// A warning comes in the last fifth of a certificate's life, and no sooner than this.
const MAX_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);

fn served_until(cluster: &Assessment, port: Port) -> Option<Timestamp> {
    let pods = cluster
        .members
        .iter()
        .filter_map(|member| member.lasting_pod());
    pods.filter_map(|pod| Some(handshake(cluster, pod, port)?.served.as_ref()?.not_after))
        .min()
}

/// When the first stored leaf, or the CA behind it, expires, and from when to warn of that.
fn stored_until(cluster: &Assessment, port: Port) -> Option<(Timestamp, SignedDuration)> {
    let material = cluster.certificates.of(port);
    let ends = material.leaves.iter().flat_map(Leaves::all).map(|pair| {
        let leaf = pair.leaf();
        // An expired CA is soon dropped from the bundle.
        let end = cluster
            .trusted_until(pair, &material.authorities)
            .unwrap_or(leaf.not_before);
        (
            end,
            MAX_WARNING.min(leaf.not_after.duration_since(leaf.not_before) / 5),
        )
    });
    ends.min()
}

/// New connections to this port fail.
pub fn has_expired(cluster: &Assessment, port: Port) -> Option<String> {
    let ends = [
        served_until(cluster, port),
        stored_until(cluster, port).map(|(end, _)| end),
    ];
    let has_expired = ends.into_iter().flatten().any(|end| end < cluster.seen.now);
    has_expired
        .then(|| format!("a {port} certificate or its CA has expired, so new connections fail"))
}

pub fn status(cluster: &Assessment, old: Option<&TlsStatus>) -> Option<TlsStatus> {
    Port::in_use(cluster.spec).next()?;
    let record = Record::of(
        cluster
            .seen
            .objects
            .secret(&names::certificates_secret(cluster.parent.name)),
    );
    let of = |port, old: Option<&PortStatus>| {
        Port::in_use(cluster.spec).find(|it| *it == port)?;
        let authorities =
            cluster
                .certificates
                .of(port)
                .authorities
                .iter()
                .map(|it| AuthorityStatus {
                    subject: it.subject.clone(),
                    sha256: it.id.to_string(),
                    not_after: Some(Time(it.not_after)),
                    retired: record.retired.contains(&it.id.to_string()),
                });
        Some(PortStatus {
            accepts: plaintext::accepts(cluster, port).to_string(),
            not_after: served_until(cluster, port)
                .map(Time)
                .or(old.and_then(|it| it.not_after.clone())),
            authorities: authorities.collect(),
        })
    };
    Some(TlsStatus {
        client: of(Port::Client, old.and_then(|it| it.client.as_ref())),
        peer: of(Port::Peer, old.and_then(|it| it.peer.as_ref())),
    })
}

/// The CertificatesValid condition. None until there is something to say.
pub fn verdict(cluster: &Assessment) -> Option<Verdict> {
    let ports = || Port::in_use(cluster.spec);
    if let Some(problem) = &cluster.certificates.problem {
        return Some(Verdict(false, problem.reason(), problem.to_string()));
    }
    if let Some(message) = ports().find_map(|port| has_expired(cluster, port)) {
        return Some(Verdict(false, Reason::CertificateExpired, message));
    }
    let ends =
        Vec::from_iter(ports().filter_map(|port| Some((stored_until(cluster, port)?, port))));
    let is_near = |((end, warning), _): &&((Timestamp, SignedDuration), Port)| {
        end.duration_since(cluster.seen.now) < *warning
    };
    if let Some(((end, _), port)) = ends.iter().find(is_near) {
        let secrets = sources::source_secrets(cluster.parent.name, cluster.spec).join(", ");
        let advice = match &cluster.certificates.awaited {
            Some(wait) => wait.to_string(),
            None if secrets.is_empty() => "the operator is renewing it".into(),
            None => format!("renew it in its Secret ({secrets})"),
        };
        return Some(Verdict(
            false,
            Reason::CertificateExpiring,
            format!("a {port} certificate or its CA expires at {end}; {advice}"),
        ));
    }
    let ((end, _), _) = ends.iter().min()?;
    let message = format!("the first certificate to expire does so at {end}");
    let server = cluster
        .certificates
        .client
        .leaves
        .as_ref()
        .map(|it| it.served.leaf());
    Some(
        match server
            .map(|it| supplied::gaps(cluster, it))
            .filter(|it| !it.is_empty())
        {
            Some(gaps) => Verdict(
                true,
                Reason::CertificateIncomplete,
                format!(
                    "the server certificate works, but {}; {message}",
                    gaps.join(", and ")
                ),
            ),
            None => Verdict(true, Reason::Valid, message),
        },
    )
}
