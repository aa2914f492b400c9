//! Reads the end of etcd's log, to tell a bad disk from a bad flag or too little memory.

use k8s_openapi::api::core::v1::ContainerStateTerminated;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TerminationMessage {
    /// One line, without timestamps, so that a crash loop does not keep changing the status.
    pub summary: String,
    /// Set only on words that nothing but the data directory can cause.
    pub disk: Option<Disk>,
    /// It ended in a Go stack trace that blames nothing outside the data.
    pub panicked: bool,
    pub is_out_of_space: bool,
    /// It blames neither a flag nor its surroundings, so its data may be the cause.
    pub is_unexplained: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disk {
    Empty,
    Damaged,
    /// A read or a write has failed, as one also does while a network volume is briefly away.
    Failing,
    /// It differs from some peer's, which does not say whose is wrong.
    Inconsistent,
}

const EMPTY: &[&str] = &[
    "cannot fetch cluster info from peer urls",
    "has already been bootstrapped",
];

const DAMAGED: &[&str] = &[
    "tocommit(",
    "(*raftLog).commitTo",
    "crc mismatch",
    "wal: file not found",
    "wal: snapshot",
    "wal: slice bounds out of range",
    "proto: illegal",
    "proto: Record",
    "invalid database",
    "checksum error",
    "failed to find database snapshot file",
    "of the backend is missing",
    "freepages: failed to get all reachable pages",
    "but self identifies as",
    "cannot use none as id",
    "failed to recover v3 backend from snapshot",
    "invalid wire-format",
    "failed to repair WAL",
    "does not match with snapshot",
    "do not increase continuously",
    "max entry size",
];

const FAILING: &[&str] = &["input/output error", "read-only file system"];

const OUT_OF_SPACE: &[&str] = &["no space left", "disk quota exceeded"];

/// Where etcd panics if it cannot write a new file. The stack trace pushes the cause out of what
/// the kubelet keeps.
const WRITERS: &[&str] = &[
    "etcdserver.(*EtcdServer).snapshot(",
    "etcdserver.(*EtcdServer).snapshot.func",
    "etcdserver.bootstrapNewWAL(",
    "etcdserver.startNode(",
];

/// A new disk would not mend these.
const SURROUNDINGS: &[&str] = &[
    "permission denied",
    "cannot allocate memory",
    "out of memory",
    "too many open files",
];

#[derive(Deserialize)]
struct LogLine {
    level: String,
    msg: String,
    error: Option<String>,
}

impl TerminationMessage {
    pub fn of(end: &ContainerStateTerminated) -> Self {
        if end.reason.as_deref() == Some("OOMKilled") {
            return Self {
                summary: "it ran out of memory; raise spec.resources.limits.memory".into(),
                disk: None,
                panicked: false,
                is_out_of_space: false,
                is_unexplained: false,
            };
        }
        let log = end.message.as_deref().unwrap_or_default();
        let lines = || log.lines().rev();
        let fatal = lines().find_map(|line| {
            let line: LogLine = serde_json::from_str(line).ok()?;
            matches!(line.level.as_str(), "fatal" | "panic").then(|| match line.error {
                Some(error) => format!("{}: {error}", line.msg),
                None => line.msg,
            })
        });
        let panic = lines().find(|line| line.starts_with("panic: "));
        // The kubelet keeps 2 KB, so a stack trace may be all that is left, and a line may be cut.
        let plain = || lines().filter(|line| !line.contains("\"level\":") && !line.ends_with('}'));
        let says = |signs: &[&str]| {
            let mut evidence = fatal.as_deref().into_iter().chain(plain());
            evidence.any(|line| signs.iter().any(|sign| line.contains(sign)))
        };
        let disk = match (says(EMPTY), says(DAMAGED)) {
            _ if says(FAILING) => Some(Disk::Failing),
            (_, true) => (!says(SURROUNDINGS)).then_some(Disk::Damaged),
            (true, _) => Some(Disk::Empty),
            _ => says(&["found data inconsistency with peers"]).then_some(Disk::Inconsistent),
        };
        let bad_flag = || lines().find_map(about_flags);
        let mentions = |signs: &[&str]| signs.iter().any(|sign| log.contains(sign));
        let names_space = match &fatal {
            Some(_) => says(OUT_OF_SPACE),
            None => mentions(OUT_OF_SPACE),
        };
        let failed_to_write =
            fatal.is_none() && disk.is_none() && says(WRITERS) && !mentions(SURROUNDINGS);
        let summary = match fatal.clone().or(panic.map(Into::into)).or_else(bad_flag) {
            _ if names_space => "no space left on its volume; raise spec.storage.size".into(),
            _ if failed_to_write => {
                "it cannot write a file, probably with no space left on its volume; raise spec.storage.size, or see its log".into()
            }
            Some(words) => words.chars().take(300).collect(),
            None => format!("exit code {}; see its log", end.exit_code),
        };
        let is_out_of_space = names_space || failed_to_write;
        let blames_surroundings =
            is_out_of_space || mentions(OUT_OF_SPACE) || mentions(SURROUNDINGS);
        Self {
            summary,
            disk: disk.filter(|_| !is_out_of_space),
            panicked: end.exit_code == 2 && says(&[".go:"]) && !blames_surroundings,
            is_out_of_space,
            is_unexplained: fatal.is_some() && !blames_surroundings && bad_flag().is_none(),
        }
    }
}

/// Go's flag parser prints plain lines, and etcd's own check of them only a warning.
fn about_flags(line: &str) -> Option<String> {
    let starts = [
        "flag provided but not defined",
        "invalid value",
        "invalid boolean value",
    ];
    match serde_json::from_str::<LogLine>(line) {
        Ok(line) => line.error.filter(|_| line.msg == "failed to verify flags"),
        Err(_) => starts
            .iter()
            .any(|start| line.starts_with(start))
            .then(|| line.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(log: &str) -> TerminationMessage {
        TerminationMessage::of(&ContainerStateTerminated {
            exit_code: 2,
            message: Some(log.into()),
            ..ContainerStateTerminated::default()
        })
    }

    #[test]
    fn only_the_fatal_line_condemns_a_disk() {
        let warning = r#"{"level":"warn","msg":"x","error":"walpb: crc mismatch"}"#;
        let full = r#"{"level":"fatal","ts":"1","msg":"failed to save","error":"no space left on device"}"#;
        let heard = words(&format!("{warning}\n{full}\n"));
        assert_eq!(
            heard.summary,
            "no space left on its volume; raise spec.storage.size"
        );
        assert_eq!((heard.disk, heard.is_out_of_space), (None, true));
        let denied = words(&full.replace("no space left on device", "permission denied"));
        assert_eq!(denied.summary, "failed to save: permission denied");
        assert_eq!(
            words(&warning.replace("warn", "fatal")).disk,
            Some(Disk::Damaged)
        );
    }

    #[test]
    fn damage_that_a_passing_error_explains_is_none() {
        let fatal = |error| {
            words(&format!(
                r#"{{"level":"fatal","msg":"failed to repair WAL","error":"{error}"}}"#
            ))
            .disk
        };
        assert_eq!(fatal("unexpected EOF"), Some(Disk::Damaged));
        assert_eq!(fatal("read 0.wal: input/output error"), Some(Disk::Failing));
        assert_eq!(fatal("open 0.wal: permission denied"), None);
    }

    #[test]
    fn a_cut_stack_trace_still_tells() {
        let tail = "ntime/panic.go:787\ngo.etcd.io/raft/v3.(*raftLog).commitTo(0xc0001, 0x9)\n";
        assert_eq!(words(tail).disk, Some(Disk::Damaged));
        assert_eq!(words("").summary, "exit code 2; see its log");
        assert_eq!(words(r#"x","error":"walpb: crc mismatch"}"#).disk, None);
    }

    /// The frames are those of 3.5, 3.6 and 3.7 on a full tmpfs.
    #[test]
    fn a_stack_trace_from_a_full_disk_is_no_sign_of_damage() {
        for frame in [
            "(*EtcdServer).snapshot(0x395f2c818308, 0x395f2c64e990, 0x1)",
            "(*EtcdServer).snapshot.func1()",
            "bootstrapNewWAL({{0x12ced4e, 0x7}, {0x0, 0x0}})",
            "startNode({{0x1295e7b, 0x7}, {0x0, 0x0}})",
        ] {
            let heard = words(&format!(
                "go.etcd.io/etcd/server/v3/etcdserver.{frame}\n\tetcdserver/server.go:2584 +0x3f\n"
            ));
            assert!(heard.is_out_of_space && !heard.panicked, "{frame}");
        }
    }

    #[test]
    fn a_panic_counts_unless_it_blames_the_surroundings() {
        let trace = "runtime.gopark(0x0?)\n\truntime/proc.go:460 +0xce\n";
        assert!(words(trace).panicked);
        assert!(!words(&format!("panic: no space left on device\n{trace}")).panicked);
        let bad_flag = words("flag provided but not defined: -x\nUsage:\n");
        assert_eq!(
            (&*bad_flag.summary, bad_flag.panicked),
            ("flag provided but not defined: -x", false)
        );
    }
}
