//! Stands in for every member's etcd, each at a loopback address of its own. It answers only what
//! is asked of a healthy cluster at rest.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Mutex};

use api::names;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use prost::encoding::{bytes as nested, uint64};
use tokio::net::{TcpSocket, TcpStream};

#[derive(Clone)]
struct Member {
    cluster: String,
    name: String,
    peer_url: String,
    client_url: String,
}

#[derive(Default)]
struct State {
    members: BTreeMap<Ipv4Addr, Member>,
    /// By cluster and member.
    addresses: BTreeMap<String, BTreeMap<String, Ipv4Addr>>,
    silent: BTreeSet<String>,
}

#[derive(Clone, Default)]
pub struct Members(Arc<Mutex<State>>);

fn id(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

/// A protobuf message, from its fields by number.
fn message(numbers: &[(u32, u64)], parts: &[(u32, &[u8])]) -> Vec<u8> {
    let mut message = Vec::new();
    numbers
        .iter()
        .for_each(|(tag, value)| uint64::encode(*tag, value, &mut message));
    parts
        .iter()
        .for_each(|(tag, value)| nested::encode(*tag, &value.to_vec(), &mut message));
    message
}

impl Members {
    /// Returns the Pod's address.
    pub fn start(&self, pod: &Pod) -> Ipv4Addr {
        let command = pod.spec.as_ref().unwrap().containers[0]
            .command
            .iter()
            .flatten();
        let flag = |name| {
            command
                .clone()
                .find_map(|it| it.strip_prefix(name))
                .unwrap()
                .to_owned()
        };
        let member = Member {
            cluster: pod.labels()[names::CLUSTER_LABEL].clone(),
            name: pod.name_any(),
            peer_url: flag("--initial-advertise-peer-urls="),
            client_url: flag("--advertise-client-urls="),
        };
        // From its name alone, so that no order of events matters.
        let [a, b, c, ..] = id(&member.name).to_le_bytes();
        let mut state = self.0.lock().unwrap();
        let is_free = |it: &Ipv4Addr| {
            state
                .members
                .get(it)
                .is_none_or(|it| it.name == member.name)
        };
        let candidates = Ipv4Addr::new(127, a % 200 + 1, b, c)..;
        let address = candidates.into_iter().find(is_free).unwrap();
        let cluster = state.addresses.entry(member.cluster.clone()).or_default();
        cluster.insert(member.name.clone(), address);
        state.members.insert(address, member);
        address
    }

    /// Its members take calls and never answer them, which costs a caller the most.
    pub fn silence(&self, cluster: &str) {
        self.0.lock().unwrap().silent.insert(cluster.into());
    }

    fn is_silent(&self, address: Ipv4Addr) -> bool {
        let state = self.0.lock().unwrap();
        state.silent.contains(&state.members[&address].cluster)
    }

    /// None for a call that fails, as all do until the third member has started.
    fn answer(&self, address: Ipv4Addr, method: &str) -> Option<Vec<u8>> {
        let state = self.0.lock().unwrap();
        let own = &state.members[&address];
        let all = Vec::from_iter(
            state.addresses[&own.cluster]
                .values()
                .map(|it| &state.members[it]),
        );
        let header = message(
            &[(1, id(&own.cluster)), (2, id(&own.name)), (3, 1), (4, 2)],
            &[],
        );
        let listed = |it: &&Member| {
            let texts = [(2, &it.name), (3, &it.peer_url), (4, &it.client_url)];
            message(
                &[(1, id(&it.name))],
                &texts.map(|(tag, text)| (tag, text.as_bytes())),
            )
        };
        let body = match method {
            _ if all.len() < 3 => return None,
            "Status" => {
                let numbers = [
                    (3, 20480),
                    (4, id(&all[0].name)),
                    (5, 8),
                    (6, 2),
                    (7, 8),
                    (9, 16384),
                ];
                message(
                    &numbers,
                    &[(2, e2e::lab::version("3.6").as_bytes()), (11, b"3.6.0")],
                )
            }
            "MemberList" => all
                .iter()
                .flat_map(|it| message(&[], &[(2, &listed(it))]))
                .collect(),
            "Range" | "AuthStatus" | "HashKV" => Vec::new(),
            _ => return None,
        };
        Some([message(&[], &[(1, &header)]), body].concat())
    }

    pub async fn serve_clients(self) {
        accept(names::CLIENT_PORT, |stream, address| {
            let members = self.clone();
            let call = move |request: Request<_>| {
                let members = members.clone();
                async move {
                    let method = request.uri().path().rsplit('/').next().unwrap().to_owned();
                    _ = BodyExt::collect(request).await;
                    if members.is_silent(address) {
                        std::future::pending::<()>().await;
                    }
                    let answer = members.answer(address, &method);
                    let status = HeaderValue::from(if answer.is_some() { 0 } else { 14 });
                    let trailers =
                        HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), status)]);
                    let frame =
                        answer.map(|it| [&[0][..], &(it.len() as u32).to_be_bytes(), &it].concat());
                    let body = Full::<Bytes>::from(frame.unwrap_or_default());
                    let body = body.with_trailers(std::future::ready(Some(Ok(trailers))));
                    Response::builder()
                        .header("content-type", "application/grpc")
                        .body(body)
                }
            };
            let server = http2::Builder::new(TokioExecutor::new());
            tokio::spawn(server.serve_connection(TokioIo::new(stream), service_fn(call)));
        })
        .await;
    }

    /// `text` is a real etcd's, so that it has a real length.
    pub async fn serve_metrics(self, text: Bytes) {
        accept(names::METRICS_PORT, |stream, address| {
            let (members, text) = (self.clone(), text.clone());
            let call = move |_| {
                let (is_silent, text) = (members.is_silent(address), text.clone());
                async move {
                    if is_silent {
                        std::future::pending::<()>().await;
                    }
                    Ok::<_, Infallible>(Response::new(Full::new(text)))
                }
            };
            let mut server = http1::Builder::new();
            let server = server.header_read_timeout(None);
            tokio::spawn(server.serve_connection(TokioIo::new(stream), service_fn(call)));
        })
        .await;
    }
}

async fn accept(port: u16, serve: impl Fn(TcpStream, Ipv4Addr)) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::UNSPECIFIED, port).into()).unwrap();
    let listener = socket.listen(4096).unwrap();
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        stream.set_nodelay(true).unwrap();
        if let IpAddr::V4(address) = stream.local_addr().unwrap().ip() {
            serve(stream, address);
        }
    }
}
