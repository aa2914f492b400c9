//! A small HTTP server that answers by itself, or passes a request on to a real store.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use crate::process::free_address;

pub struct Request {
    /// The request line and the headers.
    pub head: String,
    pub body: Vec<u8>,
}

impl Request {
    pub fn is(&self, method: &str, in_target: &str) -> bool {
        let line = self.head.lines().next().unwrap();
        line.starts_with(method) && line.contains(in_target)
    }

    /// The whole answer of the server at `url`.
    pub fn pass_to(&self, url: &str) -> Vec<u8> {
        let mut server = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
        write!(server, "{}connection: close\r\n\r\n", self.head).unwrap();
        // A server may refuse before it has read the body.
        let _ = server.write_all(&self.body);
        let mut answer = Vec::new();
        let _ = server.read_to_end(&mut answer);
        answer
    }

    fn read(client: &TcpStream) -> io::Result<Self> {
        let (mut client, mut head, mut length) = (BufReader::new(client), String::new(), 0);
        loop {
            let mut line = String::new();
            if client.read_line(&mut line)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            } else if line == "\r\n" {
                let mut body = vec![0; length];
                client.read_exact(&mut body)?;
                return Ok(Self { head, body });
            } else if let Some(value) = line.to_lowercase().strip_prefix("content-length:") {
                length = value.trim().parse().unwrap();
            }
            head.push_str(&line);
        }
    }
}

pub fn answer(status: u16, body: &str) -> Vec<u8> {
    let headers = format!("content-length: {}\r\nconnection: close", body.len());
    format!("HTTP/1.1 {status} Answer\r\n{headers}\r\n\r\n{body}").into()
}

pub fn s3_error(status: u16, code: &str) -> Vec<u8> {
    answer(status, &format!("<Error><Code>{code}</Code></Error>"))
}

/// Returns the server's URL.
pub fn serve(handle: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind(free_address()).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let handle = Arc::new(handle);
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let handle = handle.clone();
            thread::spawn(move || client.write_all(&handle(&Request::read(&client)?)));
        }
    });
    url
}

/// Stands before the store at `url`, and passes on whatever `intercept` does not answer.
pub fn before(
    url: &str,
    intercept: impl Fn(&Request) -> Option<Vec<u8>> + Send + Sync + 'static,
) -> String {
    let url = url.to_owned();
    serve(move |request| intercept(request).unwrap_or_else(|| request.pass_to(&url)))
}

/// A proxy that answers CONNECT with a tunnel to `server`, whatever it is asked for.
pub fn tunnel(server: SocketAddr) -> String {
    let listener = TcpListener::bind(free_address()).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            assert!(Request::read(&client).unwrap().is("CONNECT", ""));
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(server).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    url
}
