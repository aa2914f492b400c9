//! Completion. kubectl runs `kubectl_complete-etcd` with the words so far, and expects a candidate
//! on each line and then a directive.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use api::{EtcdMember, EtcdSnapshot};
use clap::{Arg, CommandFactory};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::args::{Global, Line, option, takes_next_word};
use crate::kubernetes::{Kubernetes, call, kubeconfig};
use crate::target::cluster_names;
use crate::terminal;

const FILES: &str = ":0\n";
const NO_FILES: &str = ":4\n";
const PATIENCE: Duration = Duration::from_secs(3);

pub fn script(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    let mut command = Line::command().bin_name("kubectl-etcd");
    clap_complete::generate(shell, &mut command, "kubectl-etcd", &mut script);
    // clap_complete spells a name with a dash in two ways in its script for bash.
    let script = String::from_utf8_lossy(&script).replace("kubectl__subcmd__etcd", "kubectl__etcd");
    terminal::print(&script)
}

/// What the words so far say, and what may follow them.
#[derive(Default)]
struct Position {
    global: Global,
    cluster: Option<String>,
    /// Each may have a description after a tab.
    words: Vec<String>,
    /// The name of a value that has to be looked up.
    value: String,
}

impl Position {
    fn note(&mut self, argument: &Arg, value: &str) {
        match argument.get_id().as_str() {
            "namespace" => self.global.namespace = crate::args::name(value).ok(),
            "context" => self.global.context = Some(value.into()),
            "kubeconfig" => self.global.kubeconfig = Some(value.into()),
            "cluster" => self.cluster = Some(value.into()),
            _ => {}
        }
    }

    fn expect(&mut self, argument: &Arg) {
        let choices = argument.get_possible_values();
        self.words = choices.iter().map(|it| it.get_name().into()).collect();
        let name = argument.get_value_names().and_then(|it| it.first());
        self.value = name.map(ToString::to_string).unwrap_or_default();
    }
}

/// `last` is the word under the cursor.
fn locate(before: &[String], last: &str) -> Position {
    let mut root = Line::command();
    root.build();
    let (mut command, mut position) = (&root, Position::default());
    let (mut pending, mut filled) = (None, 0);
    for word in before {
        if let Some(argument) = pending.take() {
            position.note(argument, word);
        } else if word == "--" {
            return Position::default();
        } else if let Some((name, value)) = word.split_once('=').filter(|_| word.starts_with('-')) {
            option(command, name).inspect(|it| position.note(it, value));
        } else if word.starts_with('-') {
            pending = option(command, word).filter(|it| takes_next_word(it));
        } else if let Some(inner) = command.find_subcommand(word) {
            command = inner;
        } else {
            command
                .get_positionals()
                .nth(filled)
                .inspect(|it| position.note(it, word));
            filled += 1;
        }
    }
    let described =
        |name: String, help: Option<_>| format!("{name}\t{}", crate::output::or_blank(help));
    let joined = last
        .split_once('=')
        .and_then(|(name, _)| option(command, name));
    if let Some(argument) = pending.or(joined) {
        position.expect(argument);
    } else if last.starts_with('-') {
        let long = |it: &Arg| {
            Some(described(
                format!("--{}", it.get_long()?),
                it.get_help().cloned(),
            ))
        };
        position.words = command.get_arguments().filter_map(long).collect();
    } else if let Some(argument) = command.get_positionals().nth(filled) {
        position.expect(argument);
    } else {
        let each = command.get_subcommands();
        position.words = each
            .map(|it| described(it.get_name().into(), it.get_about().cloned()))
            .collect();
    }
    position
}

async fn look_up(position: &Position) -> Result<Vec<String>> {
    let connect = || Kubernetes::connect(position.global.clone());
    let is_of_cluster = |name: &String| position.cluster.as_ref().is_none_or(|it| it == name);
    let all = ListParams::default();
    Ok(match position.value.as_str() {
        "CONTEXT" => kubeconfig(&position.global)?
            .contexts
            .into_iter()
            .map(|it| it.name)
            .collect(),
        "NAMESPACE" => {
            let list = call(Api::<Namespace>::all(connect().await?.client).list(&all)).await?;
            list.iter().map(ResourceExt::name_any).collect()
        }
        "CLUSTER" => cluster_names(&connect().await?).await?,
        "MEMBER" => {
            let mut list: Vec<EtcdMember> = connect().await?.list(&all).await?;
            list.retain(|it| is_of_cluster(&it.spec.cluster_name));
            list.iter().map(ResourceExt::name_any).collect()
        }
        "SNAPSHOT" => {
            let mut list: Vec<EtcdSnapshot> = connect().await?.list(&all).await?;
            list.retain(|it| is_of_cluster(&it.spec.cluster_ref.name));
            list.iter().map(ResourceExt::name_any).collect()
        }
        _ => Vec::new(),
    })
}

/// It never fails, since its words would land in the middle of the user's line.
pub async fn answer(words: &[OsString]) -> ExitCode {
    let mut words = Vec::from_iter(words.iter().map(|it| it.to_string_lossy().into_owned()));
    let last = words.pop().unwrap_or_default();
    let position = locate(&words, &last);
    let found = tokio::time::timeout(PATIENCE, look_up(&position)).await;
    let found = found.ok().and_then(Result::ok).unwrap_or_default();
    let typed = last
        .split_once('=')
        .map_or(last.as_str(), |(_, value)| value);
    let fitting = position
        .words
        .iter()
        .chain(&found)
        .filter(|it| it.starts_with(typed));
    let lines: String = fitting.map(|it| format!("{it}\n")).collect();
    _ = terminal::print(
        &(lines
            + if position.value == "FILE" {
                FILES
            } else {
                NO_FILES
            }),
    );
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(line: &str) -> Position {
        let mut words = Vec::from_iter(line.split(' ').map(String::from));
        let last = words.pop().unwrap();
        locate(&words, &last)
    }

    #[test]
    fn each_place_in_a_line_has_its_own_candidates() {
        let offers = |line, word: &str| {
            at(line)
                .words
                .iter()
                .any(|it| it.split('\t').next() == Some(word))
        };
        assert!(offers("", "rotate-ca") && offers("-n a alarm ", "disarm"));
        assert!(offers("restore --", "--into") && offers("restore --", "--namespace"));
        assert!(offers("status -o ", "yaml") && offers("status --output=", "json"));
        for (line, value) in [
            ("restart --wait ", "CLUSTER"),
            ("status -n ", "NAMESPACE"),
            ("status --context ", "CONTEXT"),
            ("restore a --snapshot ", "SNAPSHOT"),
            ("plan -f ", "FILE"),
            ("ctl a -- ", ""),
        ] {
            assert_eq!(at(line).value, value, "{line}");
        }
        let position = at("replace --namespace=ns demo ");
        assert_eq!(position.value, "MEMBER");
        assert_eq!(position.global.namespace.unwrap(), "ns");
        assert_eq!(position.cluster.unwrap(), "demo");
    }
}
