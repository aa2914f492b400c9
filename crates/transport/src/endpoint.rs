//! An endpoint as users write it.

use std::net::IpAddr;

use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    /// With a scheme, and without a trailing slash.
    pub url: String,
    pub host: String,
}

impl Endpoint {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let scheme = scheme.to_ascii_lowercase();
        let rest = rest.trim_end_matches('/');
        let plain = |c: char| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c);
        match rest.split('/').next().and_then(host_of) {
            Some(host) if matches!(&*scheme, "http" | "https") && rest.chars().all(plain) => {
                Ok(Self {
                    url: format!("{scheme}://{rest}"),
                    host: host.into(),
                })
            }
            // The text is not repeated, as it may hold a password.
            _ => Err(Error::Permanent(
                "the store's endpoint is not a plain URL; write it as https://host or \
                 http://host:port, without a user, password or query"
                    .into(),
            )),
        }
    }

    pub fn is_ip_address(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }
}

fn host_of(authority: &str) -> Option<&str> {
    let (host, port) = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None => authority.split_at(authority.find(':').unwrap_or(authority.len())),
    };
    let port_is_valid = port.is_empty() || port.strip_prefix(':')?.parse::<u16>().is_ok();
    (port_is_valid && !host.is_empty()).then_some(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scheme_and_trailing_slash_are_optional() {
        for (text, url, host) in [
            ("s3.example", "https://s3.example", "s3.example"),
            ("minio:9000/", "https://minio:9000", "minio"),
            (" HTTP://minio:9000//\n", "http://minio:9000", "minio"),
            ("http://[::1]:9000/s3/", "http://[::1]:9000/s3", "::1"),
        ] {
            let endpoint = Endpoint::parse(text).unwrap();
            assert_eq!((&*endpoint.url, &*endpoint.host), (url, host));
        }
    }

    #[test]
    fn anything_else_is_refused_without_an_echo() {
        for text in [
            "http://",
            "s3://hunter2",
            "https://me:hunter2@host",
            "host/?token=hunter2",
            "host:99999",
            "two words",
        ] {
            let message = Endpoint::parse(text).unwrap_err().to_string();
            assert!(!message.contains("hunter2"));
        }
    }
}
