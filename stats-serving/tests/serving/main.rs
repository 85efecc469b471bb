//! stats-serving, from recording to what a backend receives.

mod counting;
mod fetcher;
mod otlp;
mod prometheus;
mod provider;
mod receiver;
mod sampling;

use stats_serving::{Builder, Context, Metrics};

const RANKING: Context<'static> = Context::join("ranking");

fn enabled() -> Builder {
    Metrics::builder().enabled(true).no_exporter()
}

/// Records 250 joins of 200 features, of which the first of each join is null.
fn record_50_000_series(metrics: &Metrics) {
    let names: Vec<_> = (0..200).map(|n| format!("merchant_profile_refund_amount_average_{n}")).collect();
    for join in 0..250 {
        let features = names.iter().enumerate().map(|(n, name)| (name, n == 0));
        metrics.record(&Context::join(&format!("join_{join}")).group_by("merchant").team("risk"), features);
    }
}
