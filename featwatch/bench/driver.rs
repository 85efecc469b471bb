//! The library's side of `interfaces.py`. Each line of input is a job, a store and an argument, and is answered with the
//! milliseconds that the job took on the open store.

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use featwatch::KVStore;
use featwatch::checks::{Checker, Config};
use featwatch::coverage::{self, IngestOptions, Stream};
use featwatch::kvstore::{GetRequest, KVStoreExt};
use featwatch::stats::{Query, Reader};
use featwatch::tables::{CollectOptions, Table};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main]
async fn main() -> Result<()> {
    let mut open: Option<(String, Arc<dyn KVStore>)> = None;
    for line in std::io::stdin().lines() {
        let line = line?;
        let [job, url, argument] = line.split('\t').collect::<Vec<_>>()[..] else { return Err("bad line".into()) };
        let (_, store) = match open.take().filter(|(other, _)| other == url) {
            Some(same) => open.insert(same),
            None => open.insert((url.to_owned(), Arc::new(featwatch::open(url).await?))),
        };
        let started = Instant::now();
        if run(job, store, argument).await? == 0 {
            return Err(format!("{job} gave nothing").into());
        }
        println!("{}", started.elapsed().as_secs_f64() * 1000.0);
    }
    Ok(())
}

/// Gives how many periods, records or results there were.
async fn run(job: &str, store: &Arc<dyn KVStore>, argument: &str) -> Result<usize> {
    let stream = Stream::new(store.clone(), "s")?;
    Ok(match job {
        "collect" | "profile" => {
            let options = CollectOptions { profile: (job == "profile").then(Default::default), ..Default::default() };
            Table::open(argument).await?.collect(&**store, &options).await?.periods.written.len()
        }
        "ingest" => {
            let mut ingest = stream.ingest(IngestOptions::default())?;
            ingest.files(&ingest.files_at(argument.as_ref())?, |outcome| outcome).await?;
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
            let (config, names) = (Config::default(), [argument.to_owned()]);
            Checker::new(store, &config).dry_run(true).run(&names).await?.results().count()
        }
        _ => return Err(format!("there is no job {job}").into()),
    })
}
