//! Standard output for results, and standard error for progress and questions. Unlike `println!`,
//! nothing here panics on a closed pipe.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use futures::future::pending;

use crate::args::Global;

/// A reader that has had enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn tell(text: impl AsRef<str>) {
    _ = writeln!(io::stderr(), "{}", printable(text.as_ref()));
}

/// Messages quote etcd's and containers' words, which must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

pub fn has_colour() -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    io::stdout().is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}

/// Says what is at stake, and fails unless the user agrees.
pub async fn confirm(global: &Global, stakes: &str) -> Result<()> {
    tell(stakes);
    if global.yes {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        bail!("there is no terminal to ask on, so nothing was done; add --yes to go ahead");
    }
    _ = write!(io::stderr(), "Go ahead? [y/N] ");
    let answer = read(|| io::stdin().lines().next().unwrap_or(Ok(String::new()))).await;
    let answer = answer.unwrap_or_default().trim().to_lowercase();
    ensure!(answer == "y" || answer == "yes", "nothing was done");
    Ok(())
}

/// On a thread of its own, since the runtime would wait for one of its threads after Ctrl-C.
pub async fn read(read: fn() -> io::Result<String>) -> io::Result<String> {
    let (sender, text) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(read()));
    text.await.map_err(io::Error::other)?
}

/// Takes over the signals that end a program, and gives a shell's exit code for the first to come.
#[cfg(unix)]
pub fn interruption() -> impl Future<Output = ExitCode> {
    use tokio::signal::unix::{SignalKind, signal};

    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    let each = kinds.map(|kind| {
        let listener = signal(kind);
        Box::pin(async move {
            match listener {
                Ok(mut listener) => _ = listener.recv().await,
                Err(_) => pending().await,
            }
            ExitCode::from(128 + kind.as_raw_value() as u8)
        })
    });
    async { futures::future::select_all(each).await.0 }
}

/// Takes over Ctrl-C, and gives the exit code that it has on other systems.
#[cfg(windows)]
pub fn interruption() -> impl Future<Output = ExitCode> {
    let listener = tokio::signal::windows::ctrl_c();
    async {
        match listener {
            Ok(mut listener) => _ = listener.recv().await,
            Err(_) => pending().await,
        }
        ExitCode::from(130)
    }
}
