//! The rules for TLS and auth.

use super::{Schema, duration};

fn has_tls(spec: &str, port: &str) -> String {
    format!("(has({spec}.tls) && has({spec}.tls.{port}))")
}

fn serves_both(spec: &str) -> String {
    let field = format!("{spec}.tls.client.allowPlaintext");
    format!("({} && has({field}) && {field})", has_tls(spec, "client"))
}

/// A port gains or loses TLS only in steps that cut no one off.
pub(super) fn changes(root: &mut Schema) {
    let [has, had] = ["self.spec", "oldSelf.spec"].map(|it| has_tls(it, "peer"));
    let is_in_use = format!(
        "(has(oldSelf.status) && {} && has(oldSelf.status.tls.peer.authorities))",
        has_tls("oldSelf.status", "peer")
    );
    root.rule(
        &format!("{has} || !{had} || !{is_in_use}"),
        "tls.peer cannot be removed once its CA is in use: give it another source, such as 'managed: {}'",
    );
    let accepts = format!(
        "(!has(oldSelf.status) || !has(oldSelf.status.clusterID) ? 'Both' : {} && has(oldSelf.status.tls.client.accepts) ? oldSelf.status.tls.client.accepts : 'Plaintext')",
        has_tls("oldSelf.status", "client")
    );
    let (has, both, had_both) = (
        has_tls("self.spec", "client"),
        serves_both("self.spec"),
        serves_both("oldSelf.spec"),
    );
    root.rule(
        &format!("!{had_both} || {both} || {accepts} != ({has} ? 'Plaintext' : 'TLS')"),
        "some members do not serve both TLS and plaintext yet: wait until status.tls.client.accepts is Both, and move the clients first",
    );
    let [has, had] = ["self", "oldSelf"].map(|it| has_tls(it, "client"));
    root.at("spec")
        .rule(
            &format!("{had} || !{has} || {}", serves_both("self")),
            "every client would be cut off: add tls.client with allowPlaintext: true, move the clients, and then remove allowPlaintext",
        )
        .rule(
            &format!("{has} || !{had} || {}", serves_both("oldSelf")),
            "every client would be cut off: set tls.client.allowPlaintext to true, move the clients, and then remove tls.client",
        );
}

pub(super) fn of_cluster(spec: &mut Schema) {
    let on =
        |spec| format!("(has({spec}.auth) && has({spec}.auth.enabled) && {spec}.auth.enabled)");
    let off = "!has(self.auth) || (has(self.auth.enabled) && !self.auth.enabled)";
    spec.rule(
        &format!("!{} || {}", on("oldSelf"), on("self")),
        "auth cannot be turned off: keep auth.enabled true",
    )
    .rule(
        &format!("{off} || ({} && !{}) || (has(self.auth.allowPlaintext) && self.auth.allowPlaintext)", has_tls("self", "client"), serves_both("self")),
        "auth would send passwords in the clear: set tls.client without allowPlaintext, or accept that with auth.allowPlaintext",
    )
    .rule(
        "!has(self.auth) || has(self.auth.enabled) || has(self.auth.rootCredentialsSecretRef)",
        "an empty auth turns nothing on: set auth.enabled to true or false",
    );
    let one_source = |secret| {
        (
            format!(
                "[has(self.{secret}), has(self.certManager), has(self.managed)].exists_one(it, it)"
            ),
            format!("set exactly one of {secret}, certManager and 'managed: {{}}'"),
        )
    };
    for (port, secret) in [("client", "serverSecretRef"), ("peer", "secretRef")] {
        let (rule, message) = one_source(secret);
        duration(
            &mut spec
                .at("tls")
                .at(port)
                .rule(&rule, &message)
                .at("managed.duration"),
        );
    }
    spec.at("tls.client")
        .rule(
            "!has(self.certManager) || !has(self.operatorClientSecretRef)",
            "with certManager, use certManager.operatorClientIssuerRef instead of operatorClientSecretRef",
        )
        .rule(
            "!has(self.managed) || !has(self.operatorClientSecretRef)",
            "with managed, the operator issues its own certificate: remove operatorClientSecretRef",
        );
    spec.at("tls.client.managed.extraNames.[]").rule(
        "isIP(self) || self.matches('^([*][.])?([-A-Za-z0-9_]{1,63}[.]?)+$')",
        "write a DNS name or an IP address, without a scheme, a port or spaces",
    );
    for issuer in [
        "client.certManager.serverIssuerRef",
        "client.certManager.operatorClientIssuerRef",
        "peer.certManager.issuerRef",
    ] {
        spec.at("tls").at(issuer).rule(
            "self.kind in ['Issuer', 'ClusterIssuer'] || (has(self.group) && !(self.group in ['', 'cert-manager.io']))",
            "kind must be Issuer or ClusterIssuer: correct it, or set the group of an external issuer",
        );
    }
}
