//! How a run ends: a report in the termination log, and an exit code.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use backup::{Artifact, EXIT_PERMANENT, Report};
use transport::{Error, Result};

/// The kubelet cuts a longer termination message, which would break its JSON.
const MAX_REPORT_BYTES: usize = 4095;

#[derive(clap::Args)]
pub struct ReportArgs {
    /// File that receives the result as JSON
    #[arg(long, default_value = "/dev/termination-log")]
    termination_log: PathBuf,
}

impl ReportArgs {
    pub fn conclude(&self, outcome: Result<Report>) -> ExitCode {
        let (report, code) = match outcome {
            Ok(report) => (fitted(report), ExitCode::SUCCESS),
            Err(error) => (failure_report(error.to_string()), log_failure(&error)),
        };
        if let Err(error) = std::fs::write(&self.termination_log, json(&report)) {
            tracing::warn!("cannot write {}: {error}", self.termination_log.display());
        }
        code
    }
}

/// For an agent that `kubectl etcd` runs and listens to: one line of JSON on standard output.
pub fn answer(outcome: Result<serde_json::Value>) -> ExitCode {
    let (line, code) = match outcome {
        Ok(value) => (serde_json::json!({"Ok": value}), ExitCode::SUCCESS),
        Err(error) => (
            serde_json::json!({"Err": error.to_string()}),
            ExitCode::FAILURE,
        ),
    };
    writeln!(std::io::stdout(), "{line}").map_or(ExitCode::FAILURE, |()| code)
}

/// Leaves out the oldest ranges for which there is no room.
fn fitted(mut report: Report) -> Report {
    while json(&report).len() > MAX_REPORT_BYTES
        && let Report::Stored(Artifact {
            folder: Some(folder),
            ..
        }) = &mut report
        && !folder.ranges.is_empty()
    {
        folder.ranges.remove(0);
        folder.has_more_ranges = true;
    }
    report
}

pub fn log_failure(error: &Error) -> ExitCode {
    tracing::error!("{error}");
    match error {
        Error::Permanent(_) => ExitCode::from(EXIT_PERMANENT),
        Error::Retryable(_) => ExitCode::FAILURE,
    }
}

fn json(report: &Report) -> String {
    serde_json::to_string(report).unwrap_or_default()
}

/// Cuts the middle out of a long message, since the object comes first and the fix last.
fn failure_report(mut message: String) -> Report {
    loop {
        let report = Report::Failed {
            message: message.clone(),
        };
        if json(&report).len() <= MAX_REPORT_BYTES {
            return report;
        }
        let keep = message.len() / 3;
        let middle =
            message.floor_char_boundary(keep)..message.ceil_char_boundary(message.len() - keep);
        message.replace_range(middle, "...");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_failure_fits_and_keeps_both_ends() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let middle: String = (0..rng.usize(..6_000))
                .map(|_| rng.choice(['a', '"', '\u{1}', 'é', '🦀']).unwrap())
                .collect();
            let written = json(&failure_report(format!("object {middle} fix")));
            assert!(written.len() < 4096);
            assert!(matches!(
                Report::parse(&written),
                Some(Report::Failed { message })
                    if message.starts_with("object") && message.ends_with("fix")
            ));
        }
    }
}
