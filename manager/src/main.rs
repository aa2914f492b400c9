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
    /// Store a verified snapshot of an etcd cluster in a bucket or on a volume
    #[command(alias = "snapshot-agent")]
    Snapshot(agent::SnapshotArgs),
    /// Follow every change of an etcd cluster into its backup folder, for restores to any point
    ChangeLog(agent::ChangeLogArgs),
    /// Build the data directory of a new cluster's first member from a backup or a survivor
    RestoreAgent(agent::RestoreArgs),
    /// Restore the latest backup to scratch space, boot it and read all of it
    Drill(agent::DrillArgs),
    /// Print what a backup folder can give back, as JSON
    Survey(agent::SurveyArgs),
    /// Print when keys were written and deleted, by the change log, as JSON
    KeyLog(agent::KeyLogArgs),
    /// Print which keys differ between a point of the backups and a serving cluster, as JSON
    Diff(agent::DiffArgs),
    /// Put the keys under one prefix back as they were, on a serving cluster
    Undo(agent::UndoArgs),
    /// Do nothing, so that kubectl etcd can run other subcommands in this container
    Idle(agent::IdleArgs),
    /// Report how far the raft log of a stopped member goes
    InspectVolume(agent::InspectVolumeArgs),
    /// Copy this program to a volume, for use inside the etcd image
    InstallTools(agent::InstallToolsArgs),
}

fn main() -> ExitCode {
    if let Some(code) = on_two_threads(plugin::run_if_named(std::env::args_os().collect())) {
        return code;
    }
    let line = Line::parse();
    line.logging.start();
    match line.command.unwrap_or(Command::Operator(line.operator)) {
        Command::Operator(args) => match on_two_threads(operator::run(args)) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                tracing::error!("{error:#}");
                ExitCode::FAILURE
            }
        },
        Command::Snapshot(args) => on_two_threads(agent::snapshot(args)),
        Command::ChangeLog(args) => on_two_threads(agent::change_log(args)),
        Command::RestoreAgent(args) => on_one_thread(agent::restore(args)),
        Command::Drill(args) => on_one_thread(agent::drill(args)),
        Command::Survey(args) => on_two_threads(agent::survey(args)),
        Command::KeyLog(args) => on_two_threads(agent::key_log(args)),
        Command::Diff(args) => on_two_threads(agent::diff(args)),
        Command::Undo(args) => on_two_threads(agent::undo(args)),
        Command::Idle(args) => on_one_thread(agent::idle(args)),
        Command::InspectVolume(args) => on_two_threads(agent::inspect_volume(args)),
        Command::InstallTools(args) => on_two_threads(agent::install_tools(args)),
    }
}

/// A thread for each core of a large node would cost memory, and find nothing to do.
#[tokio::main(worker_threads = 2)]
async fn on_two_threads<T>(work: impl Future<Output = T>) -> T {
    work.await
}

/// A replay is faster so: its calls leave together, and etcd then mostly keeps their order.
#[tokio::main(flavor = "current_thread")]
async fn on_one_thread<T>(work: impl Future<Output = T>) -> T {
    work.await
}
