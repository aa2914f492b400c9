//! A relay to a server on loopback, which a test can cut, slow or silence.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::process::free_address;

#[derive(Default)]
struct State {
    is_closed: AtomicBool,
    is_slow: AtomicBool,
    connections: AtomicUsize,
    /// Connections with a lower number stay open and carry nothing.
    silenced: AtomicUsize,
}

pub struct Gate {
    pub url: String,
    state: Arc<State>,
}

impl Gate {
    pub fn to(url: &str) -> Self {
        let server: SocketAddr = url.trim_start_matches("http://").parse().unwrap();
        let listener = TcpListener::bind(free_address()).unwrap();
        let gate = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = gate.state.clone();
        thread::spawn(move || -> io::Result<()> {
            loop {
                let (client, server) = (listener.accept()?.0, TcpStream::connect(server)?);
                let number = state.connections.fetch_add(1, SeqCst);
                for (from, to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
                    let state = state.clone();
                    thread::spawn(move || carry(from, to, number, &state));
                }
            }
        });
        gate
    }

    pub fn set_closed(&self, is_closed: bool) {
        self.state.is_closed.store(is_closed, SeqCst);
    }

    /// To at most 1.3 MB a second.
    pub fn slow_down(&self) {
        self.state.is_slow.store(true, SeqCst);
    }

    /// As a node that vanishes does. New connections work.
    pub fn silence(&self) {
        let so_far = self.state.connections.load(SeqCst);
        self.state.silenced.store(so_far, SeqCst);
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, number: usize, state: &State) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = from.read(&mut buffer)
        && !state.is_closed.load(SeqCst)
    {
        if state.is_slow.load(SeqCst) {
            thread::sleep(Duration::from_millis(50));
        }
        if number >= state.silenced.load(SeqCst) {
            to.write_all(&buffer[..count])?;
        }
    }
    to.shutdown(Shutdown::Both)
}
