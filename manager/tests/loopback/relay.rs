//! Sits before a real etcd, so that a fault strikes at a known point.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::process::free_address;

/// Far enough for a multipart upload to have begun.
const FAULT_AFTER_BYTES: usize = 7 << 20;

/// Carries one connection.
pub struct Relay {
    pub url: String,
    _hold: Sender<()>,
}

impl Relay {
    /// Holds the stream until the relay is dropped.
    pub fn pausing(etcd: SocketAddr) -> Self {
        Self::start(etcd, |_, hold| hold.recv().is_err())
    }

    /// Flips a bit inside a long value, where gRPC cannot notice.
    pub fn corrupting(etcd: SocketAddr) -> Self {
        Self::start(etcd, |data, _| {
            let is_value = |run: &&mut [u8]| run.len() == 64 && run.iter().all(|b| *b == run[0]);
            let run = data.chunks_mut(64).find(is_value);
            run.map(|run| run[32] ^= 1).is_some()
        })
    }

    /// `fault` is offered each piece until it says that it has struck.
    fn start(etcd: SocketAddr, fault: fn(&mut [u8], &Receiver<()>) -> bool) -> Self {
        let listener = TcpListener::bind(free_address()).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (hold, held) = mpsc::channel();
        thread::spawn(move || -> io::Result<()> {
            let (mut agent, _) = listener.accept()?;
            let mut etcd = TcpStream::connect(etcd)?;
            let (mut from_agent, mut to_etcd) = (agent.try_clone()?, etcd.try_clone()?);
            thread::spawn(move || io::copy(&mut from_agent, &mut to_etcd));

            let (mut buffer, mut passed, mut struck) = (vec![0; 64 << 10], 0, false);
            while let Ok(count @ 1..) = etcd.read(&mut buffer) {
                passed += count;
                if passed > FAULT_AFTER_BYTES && !struck {
                    struck = fault(&mut buffer[..count], &held);
                }
                agent.write_all(&buffer[..count])?;
            }
            agent.shutdown(Shutdown::Both)
        });
        Self { url, _hold: hold }
    }
}

/// Stands before a member's peer port. It passes raft's streams, and holds each single message
/// until it is dropped. From then on it turns those away.
pub fn holding_messages(front: SocketAddr, member: SocketAddr) -> Sender<()> {
    let listener = TcpListener::bind(front).unwrap();
    let (hold, held) = mpsc::channel();
    let held = Arc::new(Mutex::new(held));
    thread::spawn(move || {
        for mut peer in listener.incoming().flatten() {
            let held = held.clone();
            thread::spawn(move || -> io::Result<()> {
                let is_message = |peer: &TcpStream| {
                    let mut start = [0; 11];
                    peer.peek(&mut start).is_ok() && &start == b"POST /raft "
                };
                let hold = |peer: TcpStream| {
                    _ = held.lock().unwrap().recv();
                    peer.shutdown(Shutdown::Both)
                };
                if is_message(&peer) {
                    return hold(peer);
                }
                let mut member = TcpStream::connect(member)?;
                let (mut from_member, mut to_peer) = (member.try_clone()?, peer.try_clone()?);
                thread::spawn(move || {
                    _ = io::copy(&mut from_member, &mut to_peer);
                    to_peer.shutdown(Shutdown::Both)
                });
                // A message may also come on a connection that a probe has opened.
                let mut buffer = [0; 4096];
                while !is_message(&peer) {
                    match peer.read(&mut buffer)? {
                        0 => return member.shutdown(Shutdown::Both),
                        length => member.write_all(&buffer[..length])?,
                    }
                }
                hold(peer)
            });
        }
    });
    hold
}
