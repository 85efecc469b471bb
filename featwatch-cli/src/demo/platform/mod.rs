//! A made-up feature platform. Its faults are planted in the figures, and the real checks find them.

mod pipelines;
mod profiles;
mod samples;
mod statistics;

use std::sync::Arc;

use anyhow::Result;
use featwatch::checks::{Checker, Config};
use featwatch::kvstore::backend::StoreUrl;
use featwatch::kvstore::{Clock, DAY_MILLIS, HOUR_MILLIS, ManualClock, StoreOptions, SystemClock};
use featwatch::{DEFAULT_STATS_DATASET, KVStore, Store};

use self::pipelines::PIPELINES;
use self::samples::{BROKEN_HOURS, HOURS, STREAM};

const CONFIG: &str = "
tables:
  - {name: 'user_*', owner: growth}
  - {name: 'item_*', owner: catalog}
  - {name: 'search_*', owner: search}
  - {name: 'payment_*', owner: risk}
  - {name: 'ad_*', owner: ads}
  - {name: user_activity, frequent_values: device.os}
  - name: item_catalog
    rules: [null_rate: {columns: brand, max: 0.15, severity: warn}]
streams:
  - {name: feed_ranking, owner: ranking}
";

pub(super) fn config() -> Result<Config> {
    Ok(Config::parse(CONFIG)?)
}

/// Replays the days on which something went wrong or came right, collecting and checking as on that day.
pub(super) async fn fill(url: &str, config: &Config) -> Result<()> {
    let now = SystemClock.now_millis();
    let clock = Arc::new(ManualClock::at(0));
    let go_back = |millis: i64| clock.advance(now - millis - clock.now_millis());
    go_back(0);
    let backend = featwatch::connect(&StoreUrl::parse(url)?, DEFAULT_STATS_DATASET).await?;
    let options = StoreOptions { clock: clock.clone(), ..StoreOptions::default() };
    let store: Arc<dyn KVStore> = Arc::new(Store::open(backend, options).await?);
    for pipeline in PIPELINES {
        for days in pipeline.eventful_days() {
            go_back(days * DAY_MILLIS);
            statistics::collect(&*store, pipeline, now).await?;
            check(&store, config, &[pipeline.name.to_owned()]).await?;
        }
    }
    for ages in [BROKEN_HOURS..=HOURS, 1..=BROKEN_HOURS - 1] {
        go_back((ages.start() - 1) * HOUR_MILLIS);
        samples::ingest(store.clone(), now, ages).await?;
        check(&store, config, &[STREAM.to_owned()]).await?;
    }
    check(&store, config, &[]).await
}

async fn check(store: &Arc<dyn KVStore>, config: &Config, names: &[String]) -> Result<()> {
    let report = Checker::new(store, config).run(names).await?;
    report.errors.into_iter().next().map_or(Ok(()), |error| Err(error.into()))
}
