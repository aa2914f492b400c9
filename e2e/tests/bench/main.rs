//! Benchmarks. They print figures and judge none.

mod backup;
mod create;
mod heal;
mod stall;

use std::time::Duration;

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    println!("  {times:.2?}");
    times[times.len() / 2].as_secs_f64()
}
