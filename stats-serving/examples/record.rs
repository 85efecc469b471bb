//! The least that a feature server needs.

use stats_serving::{Context, Metrics, Value};

fn main() -> Result<(), stats_serving::Error> {
    // Off unless FEATWATCH_METRICS_ENABLED=true.
    let metrics = Metrics::builder().sample_rate(0.01).start()?;
    let context = Context::join("ranking.v1").group_by("user.profile").team("search").production(true);

    metrics.record(&context, [("user_age", false), ("last_click", true)]); // (name, is null)
    metrics.record_values(&context, [("user_age", Value::from(31)), ("last_click", Value::from("shoes"))]);

    metrics.shutdown()?; // sends the last figures
    Ok(())
}
