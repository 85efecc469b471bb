//! Collecting: computes what has changed in a table, and stores it.

use std::collections::BTreeSet;

use kvstore_api::KVStore;
use stats_core::{
    Column, Error, Patterns, ProfileWriter, RecordEditor, Result, TableRecord, TableSettings, Update, Writer,
    redact_table,
};
use stats_lake::work::detached;

use crate::collection::Collection;
use crate::given_period::fit_among_stored;
use crate::options::{Depth, ScanOptions};
use crate::profile::{self, ProfileOptions};
use crate::request::ScanRequest;
use crate::scan::{FoundPeriod, LivePeriod, Scan, scan};
use crate::table::Table;
use crate::unpublished::fit_staged;

/// How to compute and store a table's statistics.
///
/// What these options ask for is stored with the table, and what they leave out is taken from there. So the default
/// collects a table as it was collected before. Only [`Depth::Metadata`] holds for this one run.
#[derive(Clone, Debug, Default)]
pub struct CollectOptions {
    /// The name to store them under, in place of [`Table::name`].
    pub name: Option<String>,
    /// Whether to take the name from another table that has it. That table's statistics are set aside.
    pub replace: bool,
    /// How to compute them.
    pub scan: ScanOptions,
    /// Also profile the columns of the periods that are new or changed.
    pub profile: Option<ProfileOptions>,
    /// Further settings, as a configuration file gives them. `scan` and `profile` override these.
    pub settings: TableSettings,
}

impl CollectOptions {
    /// Every setting that the options mention.
    fn mentioned(&self) -> TableSettings {
        self.settings.clone().overridden_by(&TableSettings {
            time_column: self.scan.time_column.clone(),
            grain: self.scan.grain,
            exact_ranges: (self.scan.depth == Depth::ExactRanges).then_some(true),
            profile: self.profile.is_some().then_some(true),
            frequent_values: self.profile.as_ref().and_then(|profile| profile.frequent_values.clone()),
            ..TableSettings::default()
        })
    }
}

impl ScanOptions {
    /// These options, with `settings` for what they leave at its default.
    #[must_use]
    pub fn or(&self, settings: &TableSettings) -> Self {
        let depth = match self.depth {
            Depth::Counts if settings.metadata_only == Some(true) => Depth::Metadata,
            Depth::Counts if settings.exact_ranges == Some(true) => Depth::ExactRanges,
            asked => asked,
        };
        let time_column = self.time_column.clone().or_else(|| settings.time_column.clone());
        Self { time_column, grain: self.grain.or(settings.grain), depth, progress: self.progress.clone() }
    }
}

impl Table {
    /// Computes what has changed since the last collection, and stores it. If the table cannot be read, the store is
    /// left as it was. A damaged data file only makes its period unknown: see [`Collection::failure`].
    pub async fn collect(&self, store: &dyn KVStore, options: &CollectOptions) -> Result<Collection> {
        Ok(self.collect_periods(store, options).await?.0)
    }

    /// As [`Self::collect`]. It also gives the table's periods, as far as the store keeps them.
    pub(crate) async fn collect_periods(
        &self,
        store: &dyn KVStore,
        options: &CollectOptions,
    ) -> Result<(Collection, Vec<LivePeriod>)> {
        if options.profile.is_some() && options.scan.depth == Depth::Metadata {
            return Err(Error::invalid("profiles are made from the rows, so they cannot come from metadata only"));
        }
        self.refuse_two_times(options.mentioned().time_column.as_deref())?;
        let name = options.name.as_deref().unwrap_or(self.name());
        let data = self.published.as_ref().unwrap_or(&self.data).clone();
        let description = detached(move |_| data.describe()).await?;
        let mut writer = Writer::open(store, name, description, options.replace).await?;
        let settings = writer.mention(TableSettings { source: self.source.clone(), ..options.mentioned() });
        tracing::debug!(table = name, ?settings, "collecting");

        // A checkpoint speaks for all periods, which staged files and batches that are given one period do not.
        let is_whole = self.period.is_none() && self.published.is_none();
        let request = ScanRequest {
            options: self.adapt(options.scan.or(&settings)),
            stored_with: Some(settings.clone()),
            period: self.period,
            window: writer.window(),
            checkpoint: writer.checkpoint().filter(|_| is_whole),
            had_no_time_column: writer.record().is_some_and(|record| record.time_column.is_none()),
            last_time_column: writer.record().and_then(TableRecord::main_time_column),
        };
        let may_read_rows = request.options.depth != Depth::Metadata;
        let data = self.data.clone();
        let recorded_schema = writer.record().and_then(|record| record.schema_id);
        let (schemas, scan) = detached(move |abandoned| {
            let scan = scan(&data, &request, abandoned)?;
            Ok((data.schemas_since(recorded_schema, scan.contents.listing())?, scan))
        })
        .await?;

        let Scan { columns, periods: found, other_periods, checkpoint, report, contents } = scan;
        let complete = |found: FoundPeriod| found.complete(|start| writer.stored_period(start, &columns));
        let periods = found.into_iter().map(complete).collect::<Result<_>>()?;
        let column_count = columns.iter().filter(|column| !Column::is_pandas_index(&column.name)).count();
        let mut update = Update {
            columns,
            schemas,
            snapshot_id: report.snapshot_id,
            time_column: report.time_column.clone(),
            grain: report.grain,
            periods,
            other_periods,
            checkpoint: checkpoint.filter(|_| is_whole),
        };
        if self.data.is_in_memory() {
            fit_among_stored(&mut update, self.period, name, &writer)?;
        }
        if self.published.is_some() {
            fit_staged(&mut update, &writer)?;
        }
        let live = contents.periods.clone();
        writer.note_partitions(contents.partition_signs(store.now_millis()));
        // Before the new settings are stored, so that an interrupted run is followed by another try.
        if let Some(record) = writer.record().filter(|record| has_lost_slices(&record.settings, &settings)) {
            ProfileWriter::open(store, name).await?.delete_row_traits(record.set_aside.len()).await?;
        }
        let periods = writer.commit(update).await?;

        let mut collection = Collection {
            name: name.to_owned(),
            columns: column_count,
            scan: report,
            periods,
            profile: None,
            frequent_values_deleted: 0,
        };
        if collection.periods.outdated {
            return Ok((collection, live));
        }
        // A change to the named columns brings a full scan. The periods that it does not write may still hold their text.
        if !collection.scan.incremental && (settings.text_extremes.is_some() || settings.frequent_values.is_some()) {
            redact_table(store, name).await?;
        }
        if let Some(named) = &settings.frequent_values {
            collection.frequent_values_deleted = delete_other_frequent_values(store, name, named).await?;
        }
        collection.profile = profile::collect(store, name, contents.into(), &settings, may_read_rows).await?;
        Ok((collection, live))
    }
}

fn has_lost_slices(before: &TableSettings, now: &TableSettings) -> bool {
    let has_none = |settings: &TableSettings| settings.slices.as_ref().is_some_and(Vec::is_empty);
    has_none(now) && !has_none(before)
        || before.slices.iter().flatten().any(|column| !now.slices.iter().flatten().any(|kept| kept == column))
}

/// Deletes the frequent values of the columns that are not `named`, and says how many columns had any.
async fn delete_other_frequent_values(store: &dyn KVStore, table: &str, named: &Patterns) -> Result<usize> {
    let editor = RecordEditor::open(store, table).await?;
    let Some(record) = editor.record() else { return Ok(0) };
    // A column that has left the table goes by its last name, since it may be back in the next run.
    let is_named = |(id, name): (i32, &str)| named.matches(name).then_some(id);
    let kept: BTreeSet<_> = record.last_names().into_iter().filter_map(is_named).collect();
    ProfileWriter::open(store, table).await?.keep_frequent_values_of(&kept, record.set_aside.len()).await
}
