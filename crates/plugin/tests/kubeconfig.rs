//! The plugin reaches the API server as its kubeconfig says. The servers here are stand-ins.
#![cfg(test)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, mpsc};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

/// Up to the empty line. The body is read too, and dropped.
fn read_request(stream: impl Read) -> String {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap_or(0) > 2 {}
    let length = head
        .lines()
        .find_map(|it| it.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    head
}

fn answer(mut stream: impl Write, body: &Value) {
    let length = body.to_string().len();
    _ = write!(
        stream,
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
    );
}

fn serve(handle: impl Fn(TcpStream) + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().flatten().for_each(handle));
    address
}

/// Has no clusters, and tells of each request. It is also a proxy that leads to itself.
fn api_server() -> (SocketAddr, mpsc::Receiver<String>) {
    let (noted, requests) = mpsc::channel();
    let address = serve(move |mut stream| {
        let mut request = read_request(&stream);
        if request.starts_with("CONNECT") {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            request += &read_request(&stream);
        }
        _ = noted.send(request);
        answer(stream, &json!({"metadata": {}, "items": []}));
    });
    (address, requests)
}

/// Runs `status -A` with these parts of a kubeconfig, and with these certificates to trust.
fn list_clusters(cluster: Value, user: Value, authorities: &str) {
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    });
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-etcd"));
    plugin.args(["status", "-A"]).env_clear();
    for (variable, text) in [
        ("KUBECONFIG", &*kubeconfig.to_string()),
        ("SSL_CERT_FILE", authorities),
    ] {
        std::fs::write(folder.path().join(variable), text).unwrap();
        plugin.env(variable, folder.path().join(variable));
    }
    let output = plugin.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn certificate() -> rcgen::CertifiedKey<rcgen::KeyPair> {
    rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap()
}

#[test]
fn it_goes_through_the_kubeconfigs_proxy() {
    let (proxy, requests) = api_server();
    let cluster = json!({"server": "http://127.0.0.1:1", "proxy-url": format!("http://{proxy}")});
    list_clusters(cluster, json!({"token": "a"}), &certificate().cert.pem());
    let first = requests.try_recv().unwrap();
    assert!(
        first.starts_with("CONNECT 127.0.0.1:1 ") && first.contains("GET /apis/"),
        "{first}"
    );
}

#[test]
fn it_refreshes_an_expired_oidc_token() {
    let token = |expiry: i64| {
        let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string());
        format!("e30.{claims}.signature")
    };
    let (expired, fresh, issued) = (token(1), token(1 << 33), certificate());
    let key = issued.signing_key.serialize_der().try_into().unwrap();
    #[expect(deprecated, reason = "ring is the one provider in this workspace")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ServerConfig::builder_with_provider(provider);
    let tls = tls
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let tls = Arc::new(
        tls.with_single_cert(vec![issued.cert.der().clone()], key)
            .unwrap(),
    );
    let given = fresh.clone();
    let issuer = serve(move |stream| {
        let endpoint = format!("https://{}/token", stream.local_addr().unwrap());
        let session = rustls::ServerConnection::new(tls.clone()).unwrap();
        let mut stream = rustls::StreamOwned::new(session, stream);
        match read_request(&mut stream).starts_with("POST /token") {
            true => answer(&mut stream, &json!({"id_token": given})),
            false => answer(&mut stream, &json!({"token_endpoint": endpoint})),
        }
    });

    let (server, requests) = api_server();
    let config = json!({"idp-issuer-url": format!("https://{issuer}"), "id-token": expired, "refresh-token": "r", "client-id": "c", "client-secret": "s"});
    let user = json!({"auth-provider": {"name": "oidc", "config": config}});
    list_clusters(
        json!({"server": format!("http://{server}")}),
        user,
        &issued.cert.pem(),
    );
    let first = requests.try_recv().unwrap();
    assert!(first.contains(&format!("Bearer {fresh}")), "{first}");
}
