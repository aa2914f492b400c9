//! The plugin without the operator and its agents.

use std::process::ExitCode;

#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args_os());
    match plugin::run_if_named(arguments.clone()).await {
        Some(code) => code,
        None => plugin::run(arguments).await,
    }
}
