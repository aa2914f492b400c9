//! The one binary: subcommands and wiring only.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;

/// Runs etcd clusters on Kubernetes.
#[derive(Parser)]
#[command(name = "manager", version)]
enum Command {
    /// Store a verified snapshot of an etcd cluster in S3 or on a volume
    #[command(alias = "snapshot-agent")]
    Snapshot(agent::SnapshotArgs),
    /// Build the data directory of a new cluster's first member from a snapshot
    RestoreAgent(agent::RestoreArgs),
    /// Copy this program to a volume, for use inside the etcd image
    InstallTools(agent::InstallToolsArgs),
}

#[tokio::main]
async fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    match command {
        Command::Snapshot(args) => agent::snapshot(args).await,
        Command::RestoreAgent(args) => agent::restore(args).await,
        Command::InstallTools(args) => agent::install_tools(args).await,
    }
}
