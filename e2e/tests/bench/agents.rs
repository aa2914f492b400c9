//! Watches the agents' processes, since Kubernetes gives their times only to the second.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::process::Process;

/// A container's process is runc's for at most this long.
const STARTING: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Of its longest run.
    pub seconds: f64,
    /// Its peak resident size, without the etcd programs that it starts.
    pub mebibytes: f64,
}

/// By subcommand.
pub struct Agents(Arc<Mutex<BTreeMap<String, Usage>>>);

impl Agents {
    pub fn watch() -> Self {
        let all = Arc::<Mutex<BTreeMap<String, Usage>>>::default();
        let noted = Arc::clone(&all);
        std::thread::spawn(move || {
            let (mut first_seen, mut agents) = (HashMap::new(), HashMap::new());
            while Arc::strong_count(&noted) > 1 {
                for entry in std::fs::read_dir("/proc").unwrap().flatten() {
                    let process = Process(entry.file_name().into_string().unwrap());
                    let since = *first_seen
                        .entry(process.0.clone())
                        .or_insert_with(Instant::now);
                    if since.elapsed() < STARTING
                        && let Some(name) = subcommand(&process)
                    {
                        agents.entry(process.0).or_insert((name, Instant::now()));
                    }
                }
                for (id, (name, since)) in &agents {
                    let process = Process(id.clone());
                    // A child passes for its parent until it has started its own program.
                    if let Some(peak) = process.mebibytes("VmHWM")
                        && subcommand(&process).is_some()
                    {
                        let mut noted = noted.lock().unwrap();
                        let usage = noted.entry(name.clone()).or_default();
                        usage.seconds = usage.seconds.max(since.elapsed().as_secs_f64());
                        usage.mebibytes = usage.mebibytes.max(peak);
                    }
                }
                std::thread::sleep(Duration::from_millis(50));
            }
        });
        Self(all)
    }

    pub fn usage(&self, agent: &str) -> Usage {
        self.0.lock().unwrap()[agent]
    }
}

fn subcommand(process: &Process) -> Option<String> {
    let line = process.read("cmdline")?;
    let mut words = line.split('\0');
    words.next().filter(|it| it.ends_with("/manager"))?;
    words.next().map(Into::into)
}
