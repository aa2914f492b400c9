//! The certificates that the members' Secret holds, and the names that they must have.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use api::names;
use k8s_openapi::jiff::Timestamp;
use tls::{Certificate, Pair};

use crate::facts::{Facts, slots};
use crate::input::{Port, SecretView};

pub type Bundle = Vec<Arc<Certificate>>;

/// The certificates of one port.
#[derive(Clone, Debug, Default)]
pub struct Material {
    pub authorities: Bundle,
    /// None until there is a complete set.
    pub leaves: Option<Leaves>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Leaves {
    pub served: Pair,
    /// None if clients need no certificate.
    pub dialling: Option<Pair>,
}

impl Leaves {
    pub fn all(&self) -> impl Iterator<Item = &Pair> {
        std::iter::once(&self.served).chain(&self.dialling)
    }
}

impl Material {
    pub fn stored(secret: Option<&SecretView>, port: Port) -> Self {
        let Some(secret) = secret else {
            return Self::default();
        };
        let [served, dialling] = port.slots().map(|slot| secret.pair(slot.stem()).ok());
        let is_complete = port == Port::Client || dialling.is_some();
        Self {
            authorities: secret
                .certificates(port.bundle_key())
                .unwrap_or_default()
                .into(),
            leaves: served
                .filter(|_| is_complete)
                .map(|served| Leaves { served, dialling }),
        }
    }
}

impl Facts<'_> {
    /// Until when one who trusts `authorities` takes the pair. None if they never would.
    pub fn trusted_until<'c>(
        &self,
        pair: &Pair,
        authorities: impl IntoIterator<Item = &'c Arc<Certificate>>,
    ) -> Option<Timestamp> {
        let each = authorities.into_iter();
        each.filter_map(|it| self.seen.signatures.trusted_until(pair, it))
            .max()
    }

    pub fn is_trusted<'c>(
        &self,
        pair: &Pair,
        authorities: impl IntoIterator<Item = &'c Arc<Certificate>>,
    ) -> bool {
        self.trusted_until(pair, authorities) >= Some(self.seen.now)
    }

    /// The advertised names and addresses, and the names of members under an inherited Service.
    pub fn unusual_names(&self, port: Port) -> Vec<String> {
        let taken = self
            .members
            .iter()
            .filter_map(|it| it.identity.slot.as_deref().cloned());
        let urls = slots::all(self).chain(taken).map(|slot| match port {
            Port::Client => slot.client_url,
            Port::Peer => slot.peer_url,
        });
        let inherited = self
            .members
            .iter()
            .map(|it| &it.identity)
            .filter(|it| it.host.is_some() && it.subdomain() != self.parent.name);
        let hosts = urls
            .map(|url| canonical(api::host_of(&url)))
            .chain(inherited.map(|it| it.host().into()));
        Vec::from_iter(BTreeSet::from_iter(hosts))
    }

    /// The headless Service's name. Each member's is one label longer.
    pub fn headless_name(&self) -> String {
        format!("{}.{}.svc", self.parent.name, self.parent.namespace)
    }

    pub fn client_name(&self) -> String {
        format!(
            "{}.{}.svc",
            names::client_service(self.parent.name),
            self.parent.namespace
        )
    }

    /// The names in a certificate that the operator issues or requests, loopback addresses aside.
    pub fn usual_names(&self, port: Port) -> Vec<String> {
        let mut all = vec![format!("*.{}", self.headless_name())];
        if port == Port::Client {
            all.extend([self.client_name(), self.headless_name()]);
        }
        all.extend(
            all.clone()
                .iter()
                .map(|name| format!("{name}.{}", self.seen.site.domain)),
        );
        all.extend((port == Port::Client).then(|| "localhost".into()));
        all.extend(self.unusual_names(port));
        all
    }
}

/// As it will be read back from the certificate.
pub fn canonical(name: &str) -> String {
    let name = name.trim_end_matches('.').to_ascii_lowercase();
    name.parse::<IpAddr>()
        .map_or(name, |address| address.to_string())
}
