//! What Linux says about a process. All of the lab's are visible from here.

use std::collections::BTreeSet;

pub struct Process(pub String);

impl Process {
    pub fn read(&self, file: &str) -> Option<String> {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.0)).ok()
    }

    /// A line of its status, such as VmRSS. None once it has ended.
    pub fn mebibytes(&self, field: &str) -> Option<f64> {
        let status = self.read("status")?;
        let line = status.lines().find_map(|it| it.strip_prefix(field))?;
        Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
    }

    pub fn cpu_seconds(&self) -> f64 {
        let stat = self.read("stat").unwrap();
        let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
        let ticks = fields.skip(11).take(2).map(|it| it.parse::<f64>().unwrap());
        ticks.sum::<f64>() / 100.0
    }

    /// Both ends of each connection from its network namespace to one of etcd's ports.
    pub fn etcd_connections(&self) -> BTreeSet<String> {
        let ports = [2379, 2380, 2381].map(|it| format!(":{it:04X}"));
        let to_etcd = |line: &str| {
            let ends = Vec::from_iter(line.split_whitespace().skip(1).take(2));
            ports
                .iter()
                .any(|it| ends[1].ends_with(it))
                .then(|| ends.join(" "))
        };
        self.read("net/tcp")
            .unwrap()
            .lines()
            .filter_map(to_etcd)
            .collect()
    }
}
