//! The command line. Completion goes by the value names, such as CLUSTER and MEMBER.

pub mod past;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use api::{Id, names};
use clap::{Arg, ArgAction, Args, CommandFactory, Parser, Subcommand, ValueEnum};
use k8s_openapi::jiff::Timestamp;

/// Looks after the etcd clusters that etcd-operator runs.
#[derive(Parser)]
#[command(name = "kubectl-etcd", bin_name = "kubectl etcd", version)]
pub struct Line {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = name)]
    pub namespace: Option<String>,
    /// The kubeconfig context
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(short, long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// The one member to talk to. It stands in for the cluster's name
    #[arg(short, long, global = true, value_name = "MEMBER", value_parser = name)]
    pub pod: Option<String>,
    /// Log in to etcd with this Secret's username (default root) and password
    #[arg(short = 's', long, global = true, value_name = "[NAMESPACE/]NAME")]
    pub credentials_secret: Option<String>,
    /// Print the result for programs
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// Do not ask before discarding anything
    #[arg(short, long, global = true)]
    pub yes: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the members, certificates and backups, and what the operator is doing
    Status {
        #[command(flatten)]
        named: Named,
        /// Show one line for each cluster of every namespace
        #[arg(short = 'A', long, conflicts_with = "cluster")]
        all_namespaces: bool,
    },
    /// Show what applying a manifest would do, step by step, without changing anything
    Plan(Plan),
    /// Run your etcdctl, connected to the cluster
    Ctl(Ctl),
    /// Store a verified snapshot now
    Backup(Backup),
    /// List the snapshots, and the ranges that can be restored
    Backups(Backups),
    /// Take the cluster back to a backup, or restore one into a new cluster
    Restore(Box<Restore>),
    /// Show when keys were written and deleted, by the change log
    History(past::History),
    /// Show which keys differ between an earlier time and now
    Diff(past::Diff),
    /// Put the keys under one prefix back as they were, while the cluster serves
    Undo(past::Undo),
    /// Make a standby serve
    Promote {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        wait: Wait,
    },
    /// Bring a cluster that has lost quorum back from a surviving member
    Recover(Recover),
    /// Restart the members one at a time, the leader last
    Restart {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        wait: Wait,
    },
    /// Let the work that waits for a maintenance window begin now
    Proceed {
        #[command(flatten)]
        named: Named,
        /// How long new steps may begin; 0 goes back to the windows
        #[arg(long = "for", default_value = "1h", value_name = "DURATION", value_parser = duration)]
        duration: Duration,
    },
    /// Replace a member with a new one on a new volume
    #[command(allow_missing_positional = true)]
    Replace {
        #[command(flatten)]
        named: Named,
        /// The member to replace
        #[arg(value_parser = name)]
        member: String,
        #[command(flatten)]
        wait: Wait,
    },
    /// Defragment the members one at a time, the leader last
    Defrag(Defrag),
    /// Hand leadership to another member
    MoveLeader {
        #[command(flatten)]
        named: Named,
        /// The new leader [default: any other]
        #[arg(long, value_name = "MEMBER", value_parser = name)]
        to: Option<String>,
        #[command(flatten)]
        wait: Wait,
    },
    /// Replace the CAs that the operator made, with no downtime
    RotateCa(RotateCa),
    /// Write a support bundle that holds no secret
    Report(Report),
    /// List etcd's own members
    Members(Named),
    /// Discard the history of all keys up to the current revision
    Compact(Named),
    /// List or disarm etcd's alarms
    #[command(subcommand)]
    Alarm(Alarm),
    /// Save a snapshot on this machine, and check its hash
    #[command(allow_missing_positional = true)]
    Snapshot {
        #[command(flatten)]
        named: Named,
        /// The file to write
        #[arg(value_name = "FILE")]
        path: PathBuf,
    },
    /// Hand leadership over, if the member of --pod has it
    ForfeitLeadership {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        wait: Wait,
    },
    /// Replace the member of --pod
    Leave {
        #[command(flatten)]
        wait: Wait,
    },
    /// Replace the member that has this ID
    #[command(allow_missing_positional = true)]
    RemoveMember {
        #[command(flatten)]
        named: Named,
        /// The member's ID, in hex
        #[arg(value_parser = id)]
        id: Id,
        #[command(flatten)]
        wait: Wait,
    },
    /// Name the command that adds a member
    #[command(allow_missing_positional = true)]
    AddMember {
        #[command(flatten)]
        named: Named,
        /// The peer URL
        url: String,
    },
    /// Print a shell's completion script for the command kubectl-etcd
    Completion { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum Alarm {
    /// List the alarms
    List(Named),
    /// Disarm every alarm
    Disarm(Named),
}

#[derive(Args, Default)]
pub struct Named {
    /// The EtcdCluster [default: that of --pod, or the only one in the namespace]
    #[arg(value_parser = cluster)]
    pub cluster: Option<String>,
}

#[derive(Args)]
pub struct Wait {
    /// Follow the operator until it is done; --wait=false only asks
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    pub wait: bool,
    /// How long to follow it, such as 90s or 2h; 0 is for ever. The request stands either way
    #[arg(long, default_value = "1h", value_name = "DURATION", value_parser = duration)]
    pub timeout: Duration,
}

#[derive(Args)]
pub struct Plan {
    /// The manifest, as YAML or JSON; - is standard input
    #[arg(short, long, value_name = "FILE")]
    pub filename: PathBuf,
    /// Merge as a server-side apply does
    #[arg(long)]
    pub server_side: bool,
    /// Who would apply it, such as helm or kustomize-controller
    #[arg(
        long,
        default_value = "kubectl",
        value_name = "NAME",
        requires = "server_side"
    )]
    pub field_manager: String,
    /// Take fields over from other managers
    #[arg(long, requires = "server_side")]
    pub force_conflicts: bool,
}

#[derive(Args)]
pub struct Ctl {
    #[command(flatten)]
    pub named: Named,
    /// Give etcdctl every member that answers, and not only the leader
    #[arg(long)]
    pub all: bool,
    /// The program to run
    #[arg(long, env = "ETCDCTL", default_value = "etcdctl", value_name = "FILE")]
    pub etcdctl: PathBuf,
    /// etcdctl's arguments
    #[arg(last = true, required = true, value_name = "ARGS")]
    pub arguments: Vec<OsString>,
}

#[derive(Args)]
pub struct Backup {
    #[command(flatten)]
    pub named: Named,
    /// The EtcdSnapshot's name [default: <cluster>-manual-<date>-<time>]
    #[arg(long, value_parser = name)]
    pub name: Option<String>,
    /// s3://BUCKET/FOLDER, gs://BUCKET/FOLDER, azure://ACCOUNT/CONTAINER/FOLDER or
    /// pvc://CLAIM/FOLDER [default: that of spec.backup]
    #[arg(long, value_name = "URL", group = "place")]
    pub to: Option<String>,
    #[command(flatten)]
    pub wait: Wait,
    #[command(flatten)]
    pub store: Store,
}

#[derive(Args)]
pub struct Backups {
    #[command(flatten)]
    pub named: Named,
    /// Read the store itself, through a Pod, for every snapshot and the ranges up to now
    #[arg(long)]
    pub scan: bool,
    /// Scan this backup folder, which needs no EtcdCluster: s3://BUCKET/FOLDER, gs://BUCKET/FOLDER,
    /// azure://ACCOUNT/CONTAINER/FOLDER or pvc://CLAIM/FOLDER
    #[arg(long, value_name = "URL", group = "place")]
    pub from: Option<String>,
    #[command(flatten)]
    pub agent: Agent,
    #[command(flatten)]
    pub store: Store,
}

#[derive(Args)]
pub struct Agent {
    /// The image of the Pod that reads the store [default: the operator's]
    #[arg(long, value_name = "IMAGE")]
    pub agent_image: Option<String>,
}

#[derive(Args, Default, PartialEq)]
#[command(
    next_help_heading = "For the cluster of --into (the defaults come from the original, or else from the backup)"
)]
#[group(requires = "into", multiple = true)]
pub struct NewCluster {
    /// Its etcd version
    #[arg(long, value_name = "VERSION")]
    pub etcd_version: Option<String>,
    /// The size of each volume, such as 20Gi
    #[arg(long, value_name = "SIZE")]
    pub storage_size: Option<String>,
    /// The Secret with root's password, if the backup has auth on
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub root_secret: Option<String>,
}

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    pub named: Named,
    /// The EtcdSnapshot to restore [default: the latest state in the cluster's backups]
    #[arg(long, value_parser = name, conflicts_with_all = ["from", "time", "revision", "cluster_id"])]
    pub snapshot: Option<String>,
    /// A snapshot file or a backup folder: s3://BUCKET/KEY, gs://BUCKET/KEY,
    /// azure://ACCOUNT/CONTAINER/KEY or pvc://CLAIM/PATH. With --into, it needs no EtcdCluster
    #[arg(long, value_name = "URL", group = "place")]
    pub from: Option<String>,
    /// Leave out every write after this time, such as 2026-12-25T09:00:00Z
    #[arg(long, value_parser = time, conflicts_with = "revision")]
    pub time: Option<Timestamp>,
    /// Leave out every write after this revision
    #[arg(long, value_parser = clap::value_parser!(i64).range(1..))]
    pub revision: Option<i64>,
    /// Use the backups of this earlier cluster ID
    #[arg(long, value_name = "ID", value_parser = id)]
    pub cluster_id: Option<Id>,
    /// The Secret with the age identity [default: that of spec.backup]
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub identity_secret: Option<String>,
    /// Restore into a new EtcdCluster of this name, and leave this one alone
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub into: Option<String>,
    /// Take a file without etcd's hash, such as a copy of a member's snap/db
    #[arg(long, requires = "from")]
    pub skip_hash_check: bool,
    #[command(flatten)]
    pub wait: Wait,
    #[command(flatten)]
    pub agent: Agent,
    #[command(flatten)]
    pub new: NewCluster,
    #[command(flatten)]
    pub store: Store,
}

#[derive(Args, Default)]
#[command(next_help_heading = "For a URL (the defaults come from spec.backup)")]
#[group(requires = "place", multiple = true)]
pub struct Store {
    /// The store's URL, if it is not the cloud's own
    #[arg(long, visible_alias = "store-endpoint", value_name = "URL")]
    pub s3_endpoint: Option<String>,
    /// The bucket's region
    #[arg(long, value_name = "REGION")]
    pub s3_region: Option<String>,
    /// The Secret with the store's credentials, as in credentialsSecretRef
    #[arg(long, visible_alias = "store-secret", value_name = "NAME", value_parser = name)]
    pub s3_secret: Option<String>,
    /// The Secret with the store's ca.crt
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub s3_ca_secret: Option<String>,
    /// The ServiceAccount, for workload identity
    #[arg(long, visible_alias = "store-service-account", value_name = "NAME", value_parser = name)]
    pub s3_service_account: Option<String>,
    /// Put the bucket in the path, as MinIO and Ceph need
    #[arg(long)]
    pub s3_path_style: bool,
}

#[derive(Args)]
pub struct Recover {
    #[command(flatten)]
    pub named: Named,
    /// The member whose data to go on from [default: the most advanced]
    #[arg(long, value_parser = name)]
    pub member: Option<String>,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub struct Defrag {
    #[command(flatten)]
    pub named: Named,
    /// Only the members that would give back more than this, such as 200Mi [default: all]
    #[arg(long, value_name = "SIZE")]
    pub free_space_above: Option<String>,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub struct RotateCa {
    #[command(flatten)]
    pub named: Named,
    /// The clients' CA [default: each that the operator made]
    #[arg(long)]
    pub client: bool,
    /// The peers' CA
    #[arg(long)]
    pub peer: bool,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    pub named: Named,
    /// The archive to write [default: <cluster>-report-<date>-<time>.tar.gz]
    #[arg(short, long)]
    pub file: Option<PathBuf>,
    /// The lines to take from the end of each log; 0 leaves the logs out
    #[arg(long, default_value_t = 5000, value_name = "LINES")]
    pub tail: u32,
}

impl Line {
    /// Where the first of two names is optional, clap takes no flag between them, and kubectl does.
    pub fn read(arguments: Vec<OsString>) -> Result<Self, clap::Error> {
        Self::try_parse_from(&arguments).or_else(|error| match error.use_stderr() {
            true => Self::try_parse_from(flags_last(arguments)).map_err(|_| error),
            false => Err(error),
        })
    }
}

fn flags_last(arguments: Vec<OsString>) -> Vec<OsString> {
    let mut root = Line::command();
    root.build();
    let (mut command, mut words, mut flags) = (&root, Vec::new(), Vec::new());
    let mut arguments = arguments.into_iter();
    while let Some(word) = arguments.next() {
        match word.to_str().filter(|it| it.starts_with('-')) {
            Some("--") => flags.extend([word].into_iter().chain(&mut arguments)),
            Some(flag) => {
                let has_value = option(command, flag).is_some_and(takes_next_word);
                flags.extend(
                    [word]
                        .into_iter()
                        .chain(arguments.by_ref().take(has_value.into())),
                );
            }
            None => {
                command = command.find_subcommand(&word).unwrap_or(command);
                words.push(word);
            }
        }
    }
    [words, flags].concat()
}

pub fn option<'a>(command: &'a clap::Command, word: &str) -> Option<&'a Arg> {
    command
        .get_arguments()
        .find(|it| match word.strip_prefix("--") {
            Some(long) => it.get_long() == Some(long),
            None => it
                .get_short()
                .is_some_and(|short| word == format!("-{short}")),
        })
}

pub fn takes_next_word(option: &Arg) -> bool {
    option.get_action().takes_values() && !option.is_require_equals_set()
}

/// Names go into URLs and selectors.
pub fn name(text: &str) -> Result<String, String> {
    match names::is_object_name(text) {
        true => Ok(text.into()),
        false => Err("a name has only lower-case letters, digits, '-' and '.'".into()),
    }
}

/// Also as `kubectl get --output name` prints it.
fn cluster(text: &str) -> Result<String, String> {
    match text.split_once('/') {
        Some((kind, rest)) if kind.to_lowercase().starts_with("etcdcluster") => name(rest),
        _ => name(text),
    }
}

fn id(text: &str) -> Result<Id, &'static str> {
    Id::typed(text).ok_or("an ID has up to 16 hex digits")
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    text.parse()
        .map_err(|_| "write it with a zone, such as 2026-12-25T09:00:00Z")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    match text {
        "0" => Ok(Duration::ZERO),
        _ => api::parse_duration(text).ok_or("write it like 90s, 10m or 1h30m"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Line, clap::Error> {
        Line::read(
            ["kubectl-etcd"]
                .into_iter()
                .chain(line.split(' '))
                .map(Into::into)
                .collect(),
        )
    }

    #[test]
    fn the_go_plugins_lines_parse() {
        Line::command().debug_assert();
        let commands = "status,members,defrag,compact,alarm list,alarm disarm,forfeit-leadership,\
            leave,remove-member 8e9e05c52164694d,add-member http://a:2380,snapshot /tmp/A.db";
        for command in commands.split(',') {
            for line in [
                format!("{command} -p a-x -n ns -k config -s ns/root"),
                format!("--pod=a-x --credentials-secret root {command}"),
            ] {
                assert_eq!(parse(&line).unwrap().global.pod.unwrap(), "a-x", "{line}");
            }
        }
    }

    #[test]
    fn a_flag_may_stand_between_two_names() {
        for line in [
            "snapshot demo -n x a.db",
            "replace demo --wait -n x -y m",
            "remove-member demo -n x ab",
        ] {
            let (Command::Snapshot { named, .. }
            | Command::Replace { named, .. }
            | Command::RemoveMember { named, .. }) = parse(line).unwrap().command
            else {
                panic!("{line}");
            };
            assert_eq!(named.cluster.unwrap(), "demo");
        }
    }

    #[test]
    fn bad_values_are_refused_before_any_request() {
        for line in [
            "status a/../b",
            "status -n a?b",
            "restore a --time yesterday",
            "restore a --snapshot s --revision 4",
            "backup a --s3-secret s",
            "restart a --timeout 5",
            "remove-member a xyz",
            "history a",
            "history a /k --prefix /p",
            "diff a --prefix /p",
            "undo a --prefix= --time 5m",
            "undo a --prefix /p --time 5m --mode all",
        ] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
