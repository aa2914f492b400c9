//! Log flags, also under the names that Go operators give them.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct Logging {
    /// How log lines are written
    #[arg(
        long,
        alias = "zap-encoder",
        global = true,
        value_enum,
        default_value = "text"
    )]
    log_format: Format,
    /// error, warn, info or debug. RUST_LOG overrides it
    #[arg(long, alias = "zap-log-level", global = true, value_parser = level, default_value = "info")]
    log_level: Level,
    // Accepted so that existing Deployments start. They have nothing to configure here.
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true)]
    zap_devel: Option<Option<bool>>,
    #[arg(long, global = true, hide = true)]
    zap_stacktrace_level: Option<String>,
    #[arg(long, global = true, hide = true)]
    zap_time_encoding: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "console")]
    Text,
    Json,
}

/// zap also takes "panic", and a number for ever more detail.
fn level(text: &str) -> Result<Level, &'static str> {
    match text {
        "panic" => Ok(Level::ERROR),
        _ if text.parse::<u8>().is_ok() => Ok(Level::DEBUG),
        _ => text.parse().map_err(|_| "use error, warn, info or debug"),
    }
}

impl Logging {
    pub fn start(&self) {
        // Libraries' debug lines would drown ours, and may hold credentials.
        let (ours, theirs) = (self.log_level, self.log_level.min(Level::WARN));
        let crates = ["manager", "operator", "observe", "agent", "transport"]
            .map(|name| format!("{name}={ours}"));
        // It would print a refusal of a token as it came. `transport` reports that without the
        // token.
        let theirs = format!("{theirs},aws_config=off");
        let filter = EnvFilter::try_from_default_env()
            .unwrap_or_else(|_| EnvFilter::new(format!("{theirs},{}", crates.join(","))));
        let logger = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_target(false)
            .with_writer(stderr);
        match self.log_format {
            Format::Text => logger.with_ansi(stderr().is_terminal()).init(),
            Format::Json => logger
                .json()
                .flatten_event(true)
                .with_span_list(false)
                .init(),
        }
    }
}
