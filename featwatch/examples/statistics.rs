//! Collects and checks a table, ingests samples, and reads both back.

use std::error::Error;
use std::sync::Arc;

use featwatch::KVStore;
use featwatch::kvstore::{Clock, DAY_MILLIS, SystemClock};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let now = SystemClock.now_millis();
    let [store_url, location, samples] =
        ["store", "user_features", "samples.jsonl"].map(|name| folder.path().join(name).display().to_string());
    featwatch::tables::write_sample_table(location.as_ref(), now)?;
    std::fs::write(&samples, format!("{{\"ts\": {now}, \"age\": 31, \"zip\": null}}\n"))?;

    service(&store_url, &location).await?;
    tables(&store_url, &location).await?;
    coverage(&store_url, &samples).await
}

async fn service(store_url: &str, location: &str) -> Result<(), Box<dyn Error>> {
    use featwatch::tables::CollectOptions;
    use featwatch::{CheckOptions, Config, Service};

    let config = Config::parse("tables: [{name: user_features, profile: true}]")?;
    let service = Service::open(store_url).await?.with_config(config);
    println!("{}", service.collect(&location.into(), &CollectOptions::default()).await?);

    let report = service.check(&CheckOptions::default()).await?;
    for problem in report.results().filter(|result| result.is_problem()) {
        println!("{}: {}", problem.table, problem.message());
    }
    Ok(())
}

async fn tables(store_url: &str, location: &str) -> Result<(), Box<dyn Error>> {
    use featwatch::stats::{Query, Reader};
    use featwatch::tables::{CollectOptions, Table};

    let store = featwatch::open(store_url).await?;
    let table = Table::open(location).await?; // or Catalog::connect(url).await?.table(name)
    println!("{}", table.collect(&store, &CollectOptions::default()).await?);

    let last_week = Query { from: Some(store.now_millis() - 7 * DAY_MILLIS), ..Query::default() };
    let stats = Reader::new(&store).read("user_features", last_week).await?.ok_or("no such table")?;
    let column = stats.column_index("churn_score").ok_or("no such column")?;
    for period in &stats.periods {
        println!("{}: {:?} rows, {:?}", period.grain.label(period.start), period.rows, period.null_rate(column));
    }
    Ok(())
}

async fn coverage(store_url: &str, samples: &str) -> Result<(), Box<dyn Error>> {
    use featwatch::coverage::{IngestOptions, Query, Rollup, Stream};

    let stream = Stream::new(Arc::new(featwatch::open(store_url).await?), "clicks")?;
    let mut ingest = stream.ingest(IngestOptions::default())?;
    ingest.file(samples.as_ref()).await?;
    ingest.finish().await?;

    let query = Query { rollup: Rollup::Day, ..Query::parse(["age & !zip"])? };
    for row in stream.query(&query).await? {
        println!("{} {} {:?}", row.experiment, row.hour, row.coverage());
    }
    Ok(())
}
