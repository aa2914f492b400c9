//! The one binary: subcommands and wiring only.

mod logging;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs etcd clusters on Kubernetes. Without a subcommand, it is the operator. Under the name
/// kubectl-etcd, it is the plugin `kubectl etcd`.
#[derive(Parser)]
#[command(name = "manager", version, args_conflicts_with_subcommands = true)]
struct Line {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    operator: operator::Args,
    #[command(flatten)]
    logging: logging::Logging,
}

#[derive(Subcommand)]
enum Command {
    /// Create, scale, heal, back up and restore etcd clusters
    Operator(operator::Args),
    /// Store a verified snapshot of an etcd cluster in S3 or on a volume
    #[command(alias = "snapshot-agent")]
    Snapshot(agent::SnapshotArgs),
    /// Follow every change of an etcd cluster into its backup folder, for restores to any point
    ChangeLog(agent::ChangeLogArgs),
    /// Build the data directory of a new cluster's first member from a backup or a survivor
    RestoreAgent(agent::RestoreArgs),
    /// Restore the latest backup to scratch space, boot it and read all of it
    Drill(agent::DrillArgs),
    /// Report how far the raft log of a stopped member goes
    InspectVolume(agent::InspectVolumeArgs),
    /// Copy this program to a volume, for use inside the etcd image
    InstallTools(agent::InstallToolsArgs),
}

// A thread for each core of a large node would cost memory, and find nothing to do.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    if let Some(code) = plugin::run_if_named(std::env::args_os().collect()).await {
        return code;
    }
    let line = Line::parse();
    line.logging.start();
    match line.command.unwrap_or(Command::Operator(line.operator)) {
        Command::Operator(args) => match operator::run(args).await {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                tracing::error!("{error:#}");
                ExitCode::FAILURE
            }
        },
        Command::Snapshot(args) => agent::snapshot(args).await,
        Command::ChangeLog(args) => agent::change_log(args).await,
        Command::RestoreAgent(args) => agent::restore(args).await,
        Command::Drill(args) => agent::drill(args).await,
        Command::InspectVolume(args) => agent::inspect_volume(args).await,
        Command::InstallTools(args) => agent::install_tools(args).await,
    }
}
