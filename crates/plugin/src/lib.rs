//! `kubectl etcd`. It changes a cluster only by asking the operator, and reads from both
//! Kubernetes and etcd itself, so that it stays useful when the operator is down.

mod args;
mod backups;
mod complete;
mod ctl;
mod direct;
mod etcd;
mod fleet;
mod follow;
mod forecast;
mod keys;
mod kubernetes;
mod location;
mod maintenance;
mod members;
mod new_cluster;
mod operator;
mod output;
mod past;
mod promote;
mod reader;
mod recovery;
mod report;
mod rotation;
mod scan;
mod snapshot;
mod status;
mod target;
mod terminal;
mod tunnel;
mod undo;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use args::{Alarm, Command, Line, Named};
use kubernetes::Kubernetes;
use target::Target;

/// Runs the plugin if the program was started under one of its names.
pub async fn run_if_named(arguments: Vec<OsString>) -> Option<ExitCode> {
    let (program, rest) = arguments.split_first()?;
    match (Path::new(program).file_stem()?.to_str()?, rest) {
        ("kubectl_complete-etcd", words) => Some(complete::answer(words).await),
        ("kubectl-etcd", [first, words @ ..]) if first == "__complete" => {
            Some(complete::answer(words).await)
        }
        ("kubectl-etcd", _) => Some(run(arguments).await),
        _ => None,
    }
}

pub async fn run(arguments: Vec<OsString>) -> ExitCode {
    let line = match Line::read(arguments) {
        Ok(line) => line,
        Err(error) => {
            _ = error.print();
            return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
        }
    };
    // etcdctl gets the signal too, and needs its tunnel to give up a lock.
    let outcome = if matches!(line.command, Command::Ctl(_)) {
        dispatch(line).await
    } else {
        // Dropping the command removes its unfinished files.
        let interruption = terminal::interruption();
        tokio::select! {
            outcome = dispatch(line) => outcome,
            code = interruption => Ok(code),
        }
    };
    outcome.unwrap_or_else(|error| {
        terminal::tell(format!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

async fn dispatch(Line { global, command }: Line) -> Result<ExitCode> {
    if let Command::Completion { shell } = command {
        return complete::script(shell).map(|()| ExitCode::SUCCESS);
    }
    let kube = &Kubernetes::connect(global).await?;
    let find = async |named: &Named| Target::find(kube, named.cluster.as_deref()).await;
    match command {
        Command::Plan(args) => return forecast::run(kube, &args).await,
        Command::Ctl(args) => return ctl::run(&find(&args.named).await?, &args).await,
        Command::Status {
            all_namespaces: true,
            ..
        } => fleet::run(kube).await,
        Command::Proceed { named, duration } => {
            maintenance::proceed(&find(&named).await?, duration).await
        }
        Command::Status { named, .. } => status::run(&find(&named).await?).await,
        Command::Members(named) => direct::members(&find(&named).await?).await,
        Command::Report(args) => report::run(&find(&args.named).await?, &args).await,
        Command::Backup(args) => backups::take(&find(&args.named).await?, &args).await,
        Command::Backups(args) if args.scan || args.from.is_some() => scan::run(kube, &args).await,
        Command::Backups(args) => backups::list(&find(&args.named).await?).await,
        Command::Restore(args) if args.into.is_some() && args.from.is_some() => {
            match Target::find_if_any(kube, args.named.cluster.as_deref()).await? {
                Some(target) => recovery::restore(&target, &args).await,
                None => new_cluster::from_backup_alone(kube, &args).await,
            }
        }
        Command::Restore(args) => recovery::restore(&find(&args.named).await?, &args).await,
        Command::History(args) => past::history(&find(&args.named).await?, &args).await,
        Command::Diff(args) => past::diff(&find(&args.named).await?, &args).await,
        Command::Undo(args) => undo::run(&find(&args.named).await?, &args).await,
        Command::Promote { named, wait } => promote::run(&find(&named).await?, &wait).await,
        Command::Recover(args) => recovery::recover(&find(&args.named).await?, &args).await,
        Command::Restart { named, wait } => maintenance::restart(&find(&named).await?, &wait).await,
        Command::Defrag(args) => maintenance::defrag(&find(&args.named).await?, &args).await,
        Command::RotateCa(args) => rotation::run(&find(&args.named).await?, &args).await,
        Command::Replace {
            named,
            member,
            wait,
        } => {
            let target = match named.cluster {
                Some(_) => find(&named).await?,
                None => Target::of_member(kube, &member).await?,
            };
            members::replace(&target, &member, &wait).await
        }
        Command::MoveLeader { named, to, wait } => {
            members::move_leader(&find(&named).await?, to.as_deref(), &wait).await
        }
        Command::ForfeitLeadership { named, wait } => {
            members::forfeit(&find(&named).await?, &wait).await
        }
        Command::Leave { wait } => members::leave(&find(&Named::default()).await?, &wait).await,
        Command::RemoveMember { named, id, wait } => {
            members::remove(&find(&named).await?, id, &wait).await
        }
        Command::AddMember { named, url } => members::add(&find(&named).await?, &url),
        Command::Compact(named) => direct::compact(&find(&named).await?).await,
        Command::Alarm(Alarm::List(named)) => direct::list_alarms(&find(&named).await?).await,
        Command::Alarm(Alarm::Disarm(named)) => direct::disarm(&find(&named).await?).await,
        Command::Snapshot { named, path } => snapshot::save(&find(&named).await?, &path).await,
        Command::Completion { .. } => Ok(()),
    }
    .map(|()| ExitCode::SUCCESS)
}
