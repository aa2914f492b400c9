//! `ctl`: runs the user's etcdctl against tunnels to the members.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::args::Ctl;
use crate::etcd::{Etcd, Link};
use crate::target::Target;
use crate::terminal;

/// The flags that say where to connect and as whom. The caller's variables for them are meant for
/// another cluster.
const OURS: [&str; 8] = [
    "endpoints",
    "discovery-srv",
    "cacert",
    "cert",
    "key",
    "user",
    "password",
    "insecure-skip-tls-verify",
];
const GRACE: Duration = Duration::from_secs(3);

fn variable(flag: &str) -> String {
    format!("ETCDCTL_{}", flag.to_uppercase().replace('-', "_"))
}

/// etcdctl refuses a setting that comes both as a flag and as a variable, so the user's flag wins,
/// and takes the other half of its pair with it.
fn is_overridden(flag: &str, arguments: &[OsString]) -> bool {
    let rivals = match flag {
        "cert" | "key" => &["cert", "key"][..],
        "user" | "password" => &["user", "password"],
        "insecure-skip-tls-verify" => &[flag, "cacert"],
        _ => &[flag],
    };
    let words = arguments.iter().filter_map(|it| it.to_str());
    let given = words
        .take_while(|it| *it != "--")
        .filter_map(|it| it.strip_prefix("--"));
    given
        .filter_map(|it| it.split('=').next())
        // No credential of this cluster goes to another.
        .any(|it| rivals.contains(&it) || ["endpoints", "discovery-srv"].contains(&it))
}

pub async fn run(target: &Target<'_>, args: &Ctl) -> Result<ExitCode> {
    let etcd = Etcd::of(target).await?;
    let best = etcd.best(target)?;
    let is_chosen = |it: &&Link| it.name == best.name || (args.all && it.answers());
    let links = Vec::from_iter(etcd.links.iter().filter(is_chosen));
    let covers = |host| {
        links
            .iter()
            .all(|it| it.served.as_ref().is_some_and(|it| it.covers(host)))
    };
    let host = ["127.0.0.1", "localhost"]
        .into_iter()
        .find(|host| covers(host));
    let url = |link: &&Link| {
        let url = format!(
            "http://{}:{}",
            host.unwrap_or("127.0.0.1"),
            link.tunnel.address.port()
        );
        api::names::with_tls(url, link.has_tls)
    };
    let endpoints = Vec::from_iter(links.iter().map(url)).join(",");
    let mut settings: Vec<(_, OsString)> = vec![("endpoints", endpoints.into())];

    // From here on a signal must not end us before the key's file is removed.
    let interruption = terminal::interruption();
    let mut files = Vec::new();
    if best.has_tls {
        let mut texts = vec![("cacert", tls::to_pem(&etcd.keys.authorities))];
        if let Some(pair) = &etcd.keys.identity {
            texts.push(("cert", tls::to_pem(pair.chain())));
            texts.push(("key", pair.key.pem.expose().into()));
        }
        for (flag, text) in texts {
            let file =
                private_file(&text).context("cannot write etcdctl's certificates; check TMPDIR")?;
            settings.push((flag, file.path().into()));
            files.push(file);
        }
        // etcdctl cannot be told which name to expect. We have just checked the certificate
        // ourselves, through this same tunnel.
        if host.is_none() {
            settings.push(("insecure-skip-tls-verify", "true".into()));
        }
    }
    if let Some((user, password)) = &etcd.login {
        settings.extend([
            ("user", user.into()),
            ("password", password.expose().into()),
        ]);
    }
    settings.retain(|(flag, _)| !is_overridden(flag, &args.arguments));

    let mut command = Command::new(&args.etcdctl);
    for flag in OURS {
        command.env_remove(variable(flag));
    }
    // It would warn of a variable with its prefix that it does not know.
    command.env_remove("ETCDCTL");
    command.envs(
        settings
            .into_iter()
            .map(|(flag, value)| (variable(flag), value)),
    );
    let child = command.args(&args.arguments).kill_on_drop(true).spawn();
    let mut child = child.with_context(|| {
        format!(
            "cannot run {}; install etcdctl, or name it with --etcdctl",
            args.etcdctl.display()
        )
    })?;
    tokio::select! {
        status = child.wait() => {
            let status = status?;
            let code = status.code();
            #[cfg(unix)]
            let code = code.or(std::os::unix::process::ExitStatusExt::signal(&status).map(|it| 128 + it));
            Ok(ExitCode::from(code.unwrap_or(1) as u8))
        }
        code = interruption => {
            _ = tokio::time::timeout(GRACE, child.wait()).await;
            Ok(code)
        }
    }
}

/// Only its owner can read it. The runtime folder, where there is one, is in memory.
fn private_file(text: &str) -> std::io::Result<NamedTempFile> {
    let in_memory =
        std::env::var_os("XDG_RUNTIME_DIR").and_then(|it| NamedTempFile::new_in(it).ok());
    let mut file = in_memory.map_or_else(NamedTempFile::new, Ok)?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_flags_displace_ours_in_pairs() {
        let displaced = |line: &str| {
            let arguments = Vec::from_iter(line.split(' ').map(OsString::from));
            Vec::from_iter(
                OURS.into_iter()
                    .filter(|flag| is_overridden(flag, &arguments)),
            )
        };
        assert_eq!(displaced("--user=app:secret get a"), ["user", "password"]);
        assert_eq!(displaced("get --cert c"), ["cert", "key"]);
        assert_eq!(displaced("--endpoints=other:2379 get a"), OURS);
        assert!(displaced("get --keys-only -- --endpoints").is_empty());
    }
}
