//! Finds the profiles that a table lacks, has them built, and stores them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join;
use kvstore_api::KVStore;
use parking_lot::Mutex;
use stats_core::wording::counted;
use stats_core::{Error, ProfileWriter, Result, TableSettings};
use stats_lake::threads::for_each_on_demand;
use stats_lake::work::{Abandoned, cancelled, detached};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::column::ProfiledColumn;
use super::job::JobOutput;
use super::options::ProfileReport;
use super::partitions;
use super::plan::{MissingProfiles, ProfilePlan};
use super::recipe::RowRecipe;
use crate::scan::{Contents, LivePeriod};

/// How many jobs' profiles may wait for the store. They are written together.
const WAITING_JOBS: usize = 4;
/// Limits the periods times the columns whose slices are in memory together.
const SLICED_COLUMNS_AT_ONCE: usize = 20_000;

/// Withdraws the profiles and row traits of periods whose files have changed, and makes those that are missing. The
/// periods' counts must be stored already.
pub(crate) async fn collect(
    store: &dyn KVStore,
    name: &str,
    contents: Arc<Contents>,
    settings: &TableSettings,
    may_read_rows: bool,
) -> Result<Option<ProfileReport>> {
    let makes_profiles = may_read_rows && settings.profile == Some(true);
    let (recipe, misnamed) =
        RowRecipe::new(contents.listing().outline(), contents.dimensions(), settings, settings.profile == Some(true));
    let recipe_id = recipe.id().filter(|_| may_read_rows || !recipe.reads_rows);
    let mut report = None;
    if makes_profiles || recipe_id.is_some() || ProfileWriter::is_in_use(store, name).await? {
        let mut writer = ProfileWriter::open(store, name).await?;
        writer.confirm(contents.periods.iter().map(|period| (period.start, period.fingerprint))).await?;
        match recipe_id {
            Some(id) if !recipe.reads_rows => slice_partitions(&mut writer, contents, recipe, id).await?,
            None if !makes_profiles => {}
            _ => report = Some(fill_in(&mut writer, contents, settings, recipe).await?),
        }
    }
    misnamed.map_or(Ok(report), Err)
}

async fn slice_partitions(
    writer: &mut ProfileWriter<'_>,
    contents: Arc<Contents>,
    recipe: RowRecipe,
    id: u64,
) -> Result<()> {
    let lacks = |period: &&LivePeriod| writer.has_period(period.start) && !writer.has_row_traits(period.start, id);
    let missing: Vec<_> = contents.periods.iter().filter(lacks).copied().collect();
    let at_once = (SLICED_COLUMNS_AT_ONCE / contents.fields().len().max(1)).max(1);
    for periods in missing.rchunks(at_once) {
        let (contents, by) = (contents.clone(), recipe.slices.clone());
        let starts = periods.iter().map(|period| period.start).collect();
        let traits = detached(move |abandoned| partitions::slice(&contents, &by, &starts, abandoned)).await?;
        let traits = periods.iter().zip(traits).map(|(period, traits)| (period.start, period.fingerprint, traits));
        writer.write_row_traits(traits.collect(), id).await?;
    }
    Ok(())
}

async fn fill_in(
    writer: &mut ProfileWriter<'_>,
    contents: Arc<Contents>,
    settings: &TableSettings,
    recipe: RowRecipe,
) -> Result<ProfileReport> {
    let recipe_id = recipe.id();
    let mut columns = ProfiledColumn::all(contents.fields(), &recipe.key, settings);
    columns.retain(|_| settings.profile == Some(true));
    let mut report = ProfileReport { columns: columns.len(), ..ProfileReport::default() };
    let named = || columns.iter().filter(|column| column.frequent_values);
    report.frequent_values = named().map(|column| contents.fields()[column.field].name.clone()).collect();
    if report.frequent_values.is_empty() && settings.frequent_values.as_ref().is_some_and(|named| !named.is_empty()) {
        report.notes.push("None of the names under frequent_values is a column that can have a profile.".into());
    }

    let mut missing = BTreeMap::new();
    for period in contents.periods.iter().filter(|period| writer.has_period(period.start)) {
        let lacks_row_traits = recipe_id.is_some_and(|id| !writer.has_row_traits(period.start, id));
        // A profile from before its column was a key holds some of its numbers.
        let lacks = |column: &&ProfiledColumn| {
            column.is_key && lacks_row_traits || !writer.has_profile(period.start, column.id, column.frequent_values)
        };
        let fingerprint = period.fingerprint;
        match columns.iter().filter(lacks).copied().collect::<Vec<_>>() {
            columns if columns.is_empty() && !lacks_row_traits => report.unchanged += 1,
            columns => drop(missing.insert(period.start, MissingProfiles { fingerprint, columns, lacks_row_traits })),
        }
    }
    if missing.is_empty() {
        return Ok(report);
    }

    let starts: Vec<_> = missing.keys().copied().collect();
    let grain = contents.grain;
    let (sender, receiver) = channel(WAITING_JOBS);
    let reading = detached(move |abandoned| read(&contents, &missing, &recipe, &sender, abandoned));
    let ((files, unreadable_files), profiled) =
        try_join(reading, write(writer, recipe_id.unwrap_or_default(), receiver)).await?;
    let unreadable: Vec<_> = starts.into_iter().filter(|start| !profiled.contains(start)).collect();
    if let Some(first) = unreadable.first() {
        report.notes.push(format!(
            "Not profiled: {} (from {}) with files that are damaged or unfinished, are not Parquet, or have no field ids.",
            counted(unreadable.len(), "period"),
            grain.label(*first),
        ));
    }
    Ok(ProfileReport { files, unreadable_files, profiled: profiled.into_iter().collect(), ..report })
}

/// Builds the missing profiles and sends each job's to `results`. Returns the number of files that it read, and
/// the error of each damaged one.
fn read(
    contents: &Contents,
    missing: &BTreeMap<i64, MissingProfiles>,
    recipe: &RowRecipe,
    results: &Sender<JobOutput>,
    abandoned: &Abandoned,
) -> Result<(usize, Vec<Error>)> {
    let files = contents.files(&missing.keys().copied().collect(), abandoned)?;
    let plan = ProfilePlan::new(missing, &files);
    let threads = contents.reading_threads();
    let jobs = plan.jobs(threads);
    contents.progress().expect(jobs.iter().map(|job| job.files.len()).sum());
    // Several jobs may read one file.
    let damage = Mutex::new(BTreeMap::new());
    for_each_on_demand(
        jobs.iter(),
        threads,
        || (),
        |(), job| {
            let (profiles, errors) = job.run(contents, recipe, abandoned)?;
            damage.lock().extend(errors.into_iter().map(|error| (error.to_string(), error)));
            results.blocking_send(profiles).map_err(|_| cancelled())
        },
    )?;
    Ok((files.len(), damage.into_inner().into_values().collect()))
}

/// Stores profiles as they arrive. Returns the starts of the periods that got any.
async fn write(writer: &mut ProfileWriter<'_>, recipe: u64, mut results: Receiver<JobOutput>) -> Result<BTreeSet<i64>> {
    let mut profiled = BTreeSet::new();
    let mut jobs = Vec::new();
    while results.recv_many(&mut jobs, WAITING_JOBS).await > 0 {
        let mut periods = Vec::new();
        let mut rows = Vec::new();
        for output in jobs.drain(..) {
            match output {
                JobOutput::Profiles(more) => periods.extend(more),
                JobOutput::RowTraits(more) => rows.extend(more),
            }
        }
        profiled.extend(periods.iter().map(|period| period.start).chain(rows.iter().map(|(start, ..)| *start)));
        writer.write(periods).await?;
        writer.write_row_traits(rows, recipe).await?;
    }
    Ok(profiled)
}
