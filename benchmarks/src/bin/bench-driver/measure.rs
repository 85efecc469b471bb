//! Timing, and the Markdown tables that results are printed in.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// How long `work` takes. Its result is dropped after the clock has stopped.
pub(crate) async fn time<T, E>(work: impl Future<Output = Result<T, E>>) -> Result<Duration, E> {
    let started = Instant::now();
    let _result = black_box(work.await?);
    Ok(started.elapsed())
}

/// As [`time`], for work that blocks its thread.
pub(crate) fn time_blocking<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<Duration, E> {
    let started = Instant::now();
    let _result = black_box(work()?);
    Ok(started.elapsed())
}

/// The middle one of `times`, which must not be empty.
pub(crate) fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// Starts a table whose first column names a row and whose other columns hold figures.
pub(crate) fn print_header(title: &str, columns: &[&str]) {
    println!("\n{title}\n");
    println!("| {} |", columns.join(" | "));
    println!("|---|{}", "--:|".repeat(columns.len() - 1));
}
