//! Keeps a Pod alive, for `kubectl etcd` to run other agents in.

use std::process::ExitCode;

use crate::stop::Stop;

#[derive(clap::Args)]
pub struct IdleArgs {
    /// When to end, if no one has stopped it
    #[arg(long, default_value_t = 60)]
    minutes: u16,
}

pub async fn idle(args: IdleArgs) -> ExitCode {
    if let Ok(mut stop) = Stop::after_minutes("wait", args.minutes.into()) {
        _ = stop.guard::<()>(std::future::pending()).await;
    }
    ExitCode::SUCCESS
}
