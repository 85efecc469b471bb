//! Column profiles of a table of any format, read from the files of the periods that lack them.
//!
//! The work is cut into jobs of some periods and some columns. One thread does a whole job, so no profile is shared,
//! and each job's profiles are stored as it ends, so memory follows neither the rows nor the periods.

mod chunk;
mod job;
mod options;
mod page;
mod plan;
mod runs;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join;
use kvstore_api::KVStore;
use stats_core::wording::counted;
use stats_core::{PeriodProfiles, ProfileWriter, Result};
use stats_lake::work::{Abandoned, cancelled, cores, detached, for_each};
use tokio::sync::mpsc::{Receiver, Sender, channel};

pub use self::options::{ProfileOptions, ProfileReport};
use self::plan::{Column, Lacking, Plan};
use crate::scan::Contents;

/// How many jobs' profiles may wait for the store. They are written together.
const WAITING_JOBS: usize = 4;
/// Threads for each core when files are fetched over a network.
const REMOTE_THREADS: usize = 4;

/// Withdraws the profiles of periods whose files have changed and, given `options`, makes those that are lacking.
/// The periods' counts must be stored already.
pub(crate) async fn collect(
    store: &dyn KVStore,
    name: &str,
    contents: Arc<Contents>,
    options: Option<&ProfileOptions>,
) -> Result<Option<ProfileReport>> {
    if options.is_none() && !ProfileWriter::is_in_use(store, name).await? {
        return Ok(None);
    }
    let mut writer = ProfileWriter::open(store, name).await?;
    writer.confirm(contents.periods.iter().map(|period| (period.start, period.fingerprint))).await?;
    let Some(options) = options else { return Ok(None) };

    let columns = Column::all(contents.fields(), options);
    let mut report = ProfileReport { columns: columns.len(), ..ProfileReport::default() };
    let named = || columns.iter().filter(|column| column.frequent_values);
    report.frequent_values = named().map(|column| contents.fields()[column.field].name.clone()).collect();
    if report.frequent_values.is_empty() && options.frequent_values.as_ref().is_some_and(|named| !named.is_empty()) {
        report.notes.push("None of the names under frequent_values is a column that can have a profile.".into());
    }

    let mut lacking = BTreeMap::new();
    for period in contents.periods.iter().filter(|period| writer.has_period(period.start)) {
        let lacks = |column: &&Column| !writer.has_profile(period.start, column.id, column.frequent_values);
        match columns.iter().filter(lacks).copied().collect::<Vec<_>>() {
            columns if columns.is_empty() => report.unchanged += 1,
            columns => drop(lacking.insert(period.start, Lacking { stamp: period.fingerprint, columns })),
        }
    }
    if lacking.is_empty() {
        return Ok(Some(report));
    }

    let (starts, grain): (Vec<_>, _) = (lacking.keys().copied().collect(), contents.grain);
    let (sender, receiver) = channel(WAITING_JOBS);
    let reading = detached(move |abandoned| read(&contents, &lacking, &sender, abandoned));
    let (files, profiled) = try_join(reading, write(&mut writer, receiver)).await?;
    let unreadable: Vec<_> = starts.into_iter().filter(|start| !profiled.contains(start)).collect();
    if let Some(first) = unreadable.first() {
        report.notes.push(format!(
            "Not profiled: {} (from {}) with files that are unfinished, are not Parquet, or have no field ids.",
            counted(unreadable.len(), "period"),
            grain.label(*first),
        ));
    }
    Ok(Some(ProfileReport { files, profiled: profiled.into_iter().collect(), ..report }))
}

/// Gives the number of files.
fn read(
    contents: &Contents,
    lacking: &BTreeMap<i64, Lacking>,
    results: &Sender<Vec<PeriodProfiles>>,
    abandoned: &Abandoned,
) -> Result<usize> {
    let files = contents.files(&lacking.keys().copied().collect(), abandoned)?;
    let plan = Plan::new(lacking, &files);
    let threads = cores() * if contents.is_remote() { REMOTE_THREADS } else { 1 };
    let jobs = plan.jobs(threads);
    contents.progress().expect(jobs.iter().map(|job| job.files.len()).sum());
    for_each(
        jobs.iter(),
        threads,
        || (),
        |(), job| {
            let profiles = job.run(contents, abandoned)?;
            results.blocking_send(profiles).map_err(|_| cancelled())
        },
    )?;
    Ok(files.len())
}

/// Gives the periods that got profiles.
async fn write(writer: &mut ProfileWriter<'_>, mut results: Receiver<Vec<PeriodProfiles>>) -> Result<BTreeSet<i64>> {
    let (mut profiled, mut jobs) = (BTreeSet::new(), Vec::new());
    while results.recv_many(&mut jobs, WAITING_JOBS).await > 0 {
        let periods: Vec<_> = jobs.drain(..).flatten().collect();
        profiled.extend(periods.iter().map(|period| period.start));
        writer.write(periods).await?;
    }
    Ok(profiled)
}
