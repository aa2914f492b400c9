//! One run of an agent, told through its environment as the operator tells it.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use backup::{Artifact, EXIT_PERMANENT, LogEnd, Report, env};
use tempfile::NamedTempFile;

use crate::etcd::{Seed, program};
use crate::minio::{ACCESS_KEY, BUCKET, Minio, SECRET_KEY, Temporary};
use crate::process::Process;

pub const MANAGER: &str = env!("CARGO_BIN_EXE_manager");

pub struct Run {
    pub command: Command,
    termination_log: NamedTempFile,
}

impl Run {
    pub fn of(manager: impl AsRef<OsStr>, subcommand: &str) -> Self {
        let termination_log = NamedTempFile::new().unwrap();
        fs::set_permissions(&termination_log, Permissions::from_mode(0o666)).unwrap();
        let mut command = Command::new(manager);
        command
            .args([subcommand, "--termination-log"])
            .arg(termination_log.path())
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true");
        Self {
            command,
            termination_log,
        }
    }

    pub fn snapshot(endpoints: &str) -> Self {
        Self::of(MANAGER, "snapshot").copying(endpoints)
    }

    pub fn copying(self, endpoints: &str) -> Self {
        self.with(env::ENDPOINTS, endpoints)
            .with(env::SNAPSHOT_NAME, "s")
            .with(env::SNAPSHOT_UID, "uid-1")
    }

    pub fn restore(seed: &Seed) -> Self {
        Self::of(MANAGER, "restore-agent").filling(seed)
    }

    pub fn filling(self, seed: &Seed) -> Self {
        self.with(env::DATA_DIR, seed.data_dir.path())
            .with(env::MEMBER_NAME, &seed.name)
            .with(env::PEER_URLS, &seed.peer_url)
            .with(env::INITIAL_CLUSTER, seed.as_peer())
            .with(env::INITIAL_CLUSTER_TOKEN, "restored")
            .with(env::INITIAL_CLUSTER_STATE, "new")
            .with("ETCDUTL_PATH", program(seed.minor, "etcdutl"))
    }

    pub fn inspect(data_dir: impl AsRef<Path>) -> Self {
        Self::of(MANAGER, "inspect-volume").with(env::DATA_DIR, data_dir.as_ref())
    }

    pub fn survivor(self, data_dir: impl AsRef<Path>) -> Self {
        self.with(env::KIND, "survivor")
            .with(env::SURVIVOR_DATA_DIR, data_dir.as_ref())
    }

    pub fn with(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(variable, value);
        self
    }

    pub fn without(mut self, variable: &str) -> Self {
        self.command.env_remove(variable);
        self
    }

    /// What it prints for `kubectl etcd`.
    #[track_caller]
    pub fn answer(subcommand: &str, set_up: impl FnOnce(Self) -> Self) -> serde_json::Value {
        let mut run = Self::of(MANAGER, subcommand);
        // Such an agent takes no termination log.
        run.command = Command::new(MANAGER);
        run.command.arg(subcommand).env_clear();
        let output = set_up(run).command.output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    pub fn s3(self, minio: &Minio, key: &str) -> Self {
        self.with(env::KIND, "s3")
            .with(env::S3_ENDPOINT, &minio.url)
            .with(env::S3_BUCKET, BUCKET)
            .with(env::S3_KEY, key)
            .with(env::S3_REGION, "")
            .with(env::S3_FORCE_PATH_STYLE, "true")
            .with(env::ACCESS_KEY_ID, ACCESS_KEY)
            .with(env::SECRET_ACCESS_KEY, SECRET_KEY)
    }

    pub fn signed_by(self, credentials: &Temporary) -> Self {
        self.with(env::ACCESS_KEY_ID, &credentials.access_key)
            .with(env::SECRET_ACCESS_KEY, &credentials.secret_key)
            .with(env::SESSION_TOKEN, &credentials.token)
    }

    pub fn volume(self, mount: impl AsRef<Path>, sub_path: &str) -> Self {
        self.with(env::KIND, "pvc")
            .with(env::PVC_MOUNT_PATH, mount.as_ref())
            .with(env::PVC_SUBPATH, sub_path)
    }

    pub fn spawn(mut self) -> Running {
        Running {
            process: Process::start(&mut self.command),
            termination_log: self.termination_log,
        }
    }

    #[track_caller]
    pub fn stores(self) -> Artifact {
        let (report, output) = self.spawn().exits_with(0);
        let Report::Stored(stored) = report else {
            panic!("{report:?}");
        };
        let line = format!(
            "snapshot uploaded: uri=\"{}\" size={} sha256={}",
            stored.uri, stored.size_bytes, stored.sha256
        );
        assert!(output.lines().any(|l| l == line), "{output}");
        stored
    }

    #[track_caller]
    pub fn succeeds(self) -> Report {
        self.spawn().exits_with(0).0
    }

    #[track_caller]
    pub fn finds(self) -> Option<LogEnd> {
        match self.succeeds() {
            Report::Inspected { log } => log,
            other => panic!("{other:?}"),
        }
    }

    /// Returns the reported revision.
    #[track_caller]
    pub fn restores(self) -> i64 {
        match self.succeeds() {
            Report::Restored { revision, time, .. } => {
                assert_eq!(time.is_some(), revision > 0);
                revision
            }
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    pub fn gets_refused(self, words: &str) {
        self.spawn().fails(EXIT_PERMANENT, words);
    }

    #[track_caller]
    pub fn may_be_retried(self, words: &str) {
        self.spawn().may_be_retried(words);
    }
}

pub struct Running {
    process: Process,
    termination_log: NamedTempFile,
}

impl Running {
    pub fn terminate(&self) {
        self.process.terminate();
    }

    /// The exit code, and all that it printed and reported.
    pub fn ends(mut self) -> (Option<i32>, String) {
        let status = self.process.child.wait().unwrap();
        let report = fs::read_to_string(&self.termination_log).unwrap();
        (status.code(), self.process.output() + &report)
    }

    /// It ends well on SIGTERM.
    #[track_caller]
    pub fn stops(mut self) {
        self.terminate();
        assert!(self.process.child.wait().unwrap().success());
    }

    #[track_caller]
    pub fn succeeds(self) -> Report {
        self.exits_with(0).0
    }

    #[track_caller]
    pub fn may_be_retried(self, words: &str) {
        self.fails(1, words);
    }

    #[track_caller]
    pub fn fails(self, code: u8, words: &str) {
        let (report, output) = self.exits_with(code);
        assert!(
            matches!(&report, Report::Failed { message } if message.contains(words)),
            "no {words:?} in {report:?}"
        );
        assert!(!output.contains("snapshot uploaded"), "{output}");
    }

    #[track_caller]
    fn exits_with(mut self, code: u8) -> (Report, String) {
        let status = self.process.child.wait().unwrap();
        let output = self.process.output();
        let report = fs::read_to_string(&self.termination_log).unwrap();
        assert_eq!(status.code(), Some(code.into()), "{output}");
        assert!(!output.contains(SECRET_KEY) && !report.contains(SECRET_KEY));
        (Report::parse(&report).unwrap(), output)
    }
}
