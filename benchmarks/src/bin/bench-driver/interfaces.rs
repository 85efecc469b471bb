//! The library's side of `interfaces/compare.py`.
//!
//! Each line of input holds a job, a store and an argument, with tabs between them. It is answered with the
//! milliseconds that the job took once the store was open.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use featwatch::KVStore;
use featwatch::checks::{Checker, Config};
use featwatch::coverage::{self, IngestOptions, Stream};
use featwatch::kvstore::{GetRequest, KVStoreExt};
use featwatch::stats::{Query, Reader};
use featwatch::tables::{CollectOptions, Table};

use crate::measure::{millis, time};

pub(crate) async fn run() -> Result<()> {
    let mut open: Option<(String, Arc<dyn KVStore>)> = None;
    for line in std::io::stdin().lines() {
        let line = line?;
        let [job, url, argument] = line.split('\t').collect::<Vec<_>>()[..] else { bail!("{line:?} is not a job") };
        let (_, store) = match open.take().filter(|(other, _)| other == url) {
            Some(same) => open.insert(same),
            None => open.insert((url.to_owned(), Arc::new(featwatch::open(url).await?))),
        };
        let job = async {
            ensure!(do_job(job, store, argument).await? > 0, "{job} gave nothing");
            Ok(())
        };
        println!("{}", millis(time(job).await?));
    }
    Ok(())
}

/// Returns how many periods, records or results there were.
async fn do_job(job: &str, store: &Arc<dyn KVStore>, argument: &str) -> Result<usize> {
    let stream = Stream::new(store.clone(), "s")?;
    Ok(match job {
        "collect" | "profile" => {
            let options = CollectOptions { profile: (job == "profile").then(Default::default), ..Default::default() };
            Table::open(argument).await?.collect(&**store, &options).await?.periods.written.len()
        }
        "ingest" => {
            let mut ingest = stream.ingest(IngestOptions::default())?;
            ingest.file(argument.as_ref()).await?;
            ingest.finish().await?.records as usize
        }
        "query" => stream.query(&coverage::Query::parse([argument])?).await?.len(),
        "get" => {
            store.get(GetRequest::new(format!("{argument}_BATCH"), format!("{argument}#NULL_COUNTS"))).await?.len()
        }
        "show" => {
            let stats = Reader::new(&**store).read(argument, Query { ranges: true, ..Query::default() }).await?;
            stats.map_or(0, |stats| stats.periods.len())
        }
        "check" => {
            let config = Config::default();
            let names = [argument.to_owned()];
            Checker::new(store, &config).dry_run(true).run(&names).await?.results().count()
        }
        _ => bail!("there is no job {job}"),
    })
}
