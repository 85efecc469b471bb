//! Plans a scan of the current snapshot, runs it, and turns its sums into periods.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Mutex;

use foldhash::HashMap;
use kvstore_api::{Error, Result};
use stats_core::{Column, Grain, Period};
use xxhash_rust::xxh3::xxh3_64;

use super::IcebergTable;
use super::checkpoint::{Checkpoint, PeriodState, Reach, Selection};
use super::delete_index::{DeleteIndex, FILE_PATH_ID};
use super::fold::{Findings, Fold, Task};
use super::manifest::{Entry, ManifestReader, Share};
use super::manifest_list::ManifestFile;
use super::metadata::{NAME_MAPPING, Transform};
use super::metrics::Slots;
use super::partition::{Placement, Spec, Specs};
use super::totals::{Periods, merge};
use crate::field::{Field, Kind};
use crate::options::Meter;
use crate::parquet::MappedField;
use crate::storage::path;
use crate::timeline::{Moment, Timeline};
use crate::work::{Abandoned, cores, for_each, lock};
use crate::{Depth, ScanOptions, ScanReport};

/// About how many bytes of manifests are being downloaded at once.
const BYTES_IN_FLIGHT: u64 = 48 << 20;
/// A table without a time partition is summed under this key, whatever the hour of its snapshot.
const WHOLE_TABLE: Moment = Moment { millis: 0, grain: Grain::Snapshot };

pub(crate) struct ScanRequest {
    pub(crate) options: ScanOptions,
    /// The period starts whose figures are wanted.
    pub(crate) window: RangeInclusive<i64>,
    /// What an earlier scan returned, whose periods within the window are still at hand.
    pub(crate) checkpoint: Option<Vec<u8>>,
}

pub(crate) struct Scan {
    pub(crate) columns: Vec<Column>,
    /// The figures found, oldest first, each with the start of the earlier period that it adds to, if any.
    pub(crate) periods: Vec<(Period, Option<i64>)>,
    /// The starts of the periods that are unchanged or outside the window.
    pub(crate) other_periods: Vec<i64>,
    pub(crate) checkpoint: Option<Vec<u8>>,
    pub(crate) report: ScanReport,
}

/// What every step of a scan needs to know.
pub(super) struct Plan<'a> {
    pub(super) table: &'a IcebergTable,
    pub(super) depth: Depth,
    /// The monitored columns, and their kinds packed closely.
    pub(super) fields: Vec<Field>,
    pub(super) kinds: Vec<Kind>,
    /// The monitored columns, then the time columns that are not among them.
    pub(super) slots: Slots,
    /// Every column that deletes or partition specs may name, also if it was dropped.
    pub(super) all_fields: HashMap<i32, Field>,
    pub(super) mapping: Vec<MappedField>,
    pub(super) timeline: Option<Timeline>,
    pub(super) specs: Specs,
    pub(super) is_remote: bool,
    pub(super) progress: Meter,
    pub(super) abandoned: &'a Abandoned,
    manifests: Vec<ManifestFile>,
    /// The hour of the snapshot.
    hour: i64,
    window: RangeInclusive<i64>,
    notes: Vec<String>,
}

impl IcebergTable {
    pub(crate) fn scan(&self, request: &ScanRequest, abandoned: &Abandoned) -> Result<Scan> {
        let plan = Plan::new(self, request, abandoned)?;
        let previous = request.checkpoint.as_deref().and_then(Checkpoint::decode);
        let usable = |previous: &Checkpoint| {
            previous.settings == plan.settings() && (plan.timeline.is_some() || request.window.contains(&previous.hour))
        };
        if let Some(previous) = previous.filter(usable)
            && let Some(scan) = plan.run(Some(&previous))?
        {
            return Ok(scan);
        }
        plan.run(None)?.ok_or_else(|| Error::invalid("the table's periods could not be determined"))
    }
}

impl<'a> Plan<'a> {
    fn new(table: &'a IcebergTable, request: &ScanRequest, abandoned: &'a Abandoned) -> Result<Self> {
        let (metadata, mut notes) = (&table.metadata, Vec::new());
        let snapshot = metadata.current_snapshot();
        let manifests = snapshot.map(|snapshot| table.manifests(snapshot, &mut notes)).transpose()?.unwrap_or_default();
        let mut fields = metadata.current_schema()?.fields()?;
        let timeline = table.timeline(&fields, &manifests, request.options.time_column.as_deref())?;

        let keys = || metadata.partition_specs.iter().flat_map(|spec| &spec.fields).filter_map(|key| key.source_id);
        let has_deletes = manifests.iter().any(|manifest| manifest.has_deletes);
        let named = |field: &Field| has_deletes || keys().any(|id| id == field.id);
        let mut all_fields: HashMap<_, _> = fields.iter().filter(|f| named(f)).map(|f| (f.id, f.clone())).collect();
        if has_deletes || keys().any(|id| !all_fields.contains_key(&id)) {
            for schema in metadata.schemas.iter().rev() {
                schema.fields()?.into_iter().filter(named).for_each(|f| _ = all_fields.entry(f.id).or_insert(f));
            }
        }
        let spec = metadata.current_spec()?.fields.iter();
        let identities: Vec<_> =
            spec.filter(|key| key.transform == Transform::Identity).map(|key| key.source_id).collect();
        fields.retain(|field| !identities.contains(&Some(field.id)));
        let time_only = timeline.iter().flat_map(|t| &t.fields).filter(|field| identities.contains(&Some(field.id)));
        let ids: Vec<_> = fields.iter().chain(time_only).map(|field| field.id).collect();

        let hour = Grain::Hour.floor(snapshot.map_or(0, |snapshot| snapshot.timestamp_ms));
        Ok(Self {
            table,
            depth: request.options.depth,
            kinds: fields.iter().map(|field| field.kind).collect(),
            fields,
            slots: Slots::new(ids.into_iter()),
            specs: Specs::new(metadata, &all_fields, timeline.as_ref()),
            all_fields,
            mapping: metadata.name_mapping()?,
            is_remote: manifests.first().is_some_and(|manifest| path::is_remote(&table.location(&manifest.path))),
            progress: Meter::new(request.options.progress.clone()),
            abandoned,
            manifests,
            window: match timeline {
                Some(_) => request.window.clone(),
                None if request.window.contains(&hour) => 0..=0,
                None => NO_PERIODS,
            },
            timeline,
            hour,
            notes,
        })
    }

    /// Names are left out: a renamed column has the same figures.
    fn settings(&self) -> u64 {
        let fields = self.fields.iter().chain(self.timeline.iter().flat_map(|timeline| &timeline.fields));
        let mut text = String::new();
        for field in fields {
            text += &field.id.to_string();
            text += if field.kind == Kind::Opaque { "?" } else { &field.data_type };
            text.push(if field.never_null { '!' } else { ',' });
            text.extend(field.default.as_ref().map(|default| format!("{default:?}{:?}", field.parents)));
        }
        let time = self.timeline.as_ref().map(|timeline| (timeline.fields.len(), timeline.in_parts, timeline.grain));
        let rest = (env!("CARGO_PKG_VERSION"), self.depth, time, self.table.metadata.property(NAME_MAPPING));
        xxh3_64(format!("{text}{rest:?}").as_bytes())
    }

    pub(super) fn place(&self, entry: &Entry, spec: &Spec) -> Placement {
        self.timeline.as_ref().map_or(Placement::At(WHOLE_TABLE), |timeline| spec.place(entry, timeline))
    }

    /// In an object store, small manifests need more requests in flight than large ones to use the bandwidth.
    pub(super) fn manifest_threads<'m>(&self, manifests: impl ExactSizeIterator<Item = &'m ManifestFile>) -> usize {
        let count = manifests.len().max(1) as u64;
        let average = manifests.map(|manifest| manifest.length / count).fold(1, u64::saturating_add);
        if self.is_remote { (BYTES_IN_FLIGHT / average).clamp(16, 192) as usize } else { cores() }
    }

    /// `None` if the figures of `previous` turn out to be of no use.
    fn run(&self, previous: Option<&Checkpoint>) -> Result<Option<Scan>> {
        let known = |manifest: &ManifestFile| previous.and_then(|previous| previous.reach(manifest.identity()));
        let mut reaches: Vec<_> = self.manifests.iter().map(known).map(Option::<&Reach>::cloned).collect();
        let mut selection = Selection { previous, ..Selection::default() };
        if let Some(previous) = previous.filter(|previous| previous.manifests.len() != reaches.iter().flatten().count())
        {
            let current: HashSet<_> = self.manifests.iter().map(ManifestFile::identity).collect();
            let removed = previous.manifests.iter().filter(|(identity, _)| !current.contains(identity));
            removed.for_each(|(_, reach)| selection.invalidate(reach));
        }
        let (deletes, delete_manifests) = self.read_deletes(&mut reaches, &mut selection)?;

        let is_needed = |index: &usize| reaches[*index].as_ref().is_none_or(|reach| selection.needs(reach));
        let needed: Vec<_> = self.positions(false).filter(is_needed).collect();
        let task = |index: &usize| Task { manifest: &self.manifests[*index], is_new: reaches[*index].is_none() };
        let tasks: Vec<_> = needed.iter().map(task).collect();
        let fold = |selection: &Selection, window| {
            let (periods, findings) = Default::default();
            Fold { plan: self, tasks: &tasks, selection, deletes: &deletes, window, periods, findings }.run()
        };
        if let Some(previous) = previous.filter(|previous| previous.was_costly && !selection.dirty.is_empty()) {
            // Reading the manifests twice is cheaper than opening again the files of a period that has only grown.
            let (_, survey) = fold(&selection, NO_PERIODS)?;
            let all = previous
                .manifests
                .iter()
                .map(|(_, reach)| reach)
                .chain(survey.manifests.iter().map(|(reach, _)| reach));
            if !all.into_iter().any(|reach| reach.has_unplaced_data) {
                let is_intact = |start: &&i64| {
                    survey.fingerprints.get(start).map(|sum| sum.old) == Some(previous.periods[start].files)
                };
                selection.grown = selection.dirty.iter().filter(is_intact).copied().collect();
            }
        }
        let (periods, mut findings) = fold(&selection, self.window.clone())?;
        let read = std::mem::take(&mut findings.manifests);
        needed.iter().zip(read).for_each(|(index, (reach, _))| reaches[*index] = Some(reach));
        let reaches = reaches.into_iter().map(Option::unwrap_or_default).collect();
        self.conclude(&selection, reaches, periods, findings, needed.len() + delete_manifests)
    }

    /// The positions of the delete manifests, or of the data manifests.
    fn positions(&self, of_deletes: bool) -> impl Iterator<Item = usize> {
        (0..self.manifests.len()).filter(move |index| self.manifests[*index].has_deletes == of_deletes)
    }

    /// Reads the new delete manifests, which make periods dirty, and then the others that may apply to what will be
    /// read. Also returns how many that were.
    fn read_deletes(&self, reaches: &mut [Option<Reach>], selection: &mut Selection) -> Result<(DeleteIndex, usize)> {
        let (index, slots) = (Mutex::new(DeleteIndex::default()), Slots::new([FILE_PATH_ID].into_iter()));
        let read = |positions: &[usize]| {
            let found = Mutex::new(Vec::new());
            let threads = self.manifest_threads(positions.iter().map(|position| &self.manifests[*position]));
            self.progress.expect(positions.len());
            for_each(
                positions.iter(),
                threads,
                || ManifestReader::new(self.table, &slots),
                |reader, position| {
                    self.abandoned.check()?;
                    let (manifest, mut reach) = (&self.manifests[*position], Reach::default());
                    let spec = self.specs.get(manifest.spec_id)?;
                    let entries = reader.read(manifest, Share::ALL, |entry| {
                        lock(&index).add(entry, spec)?;
                        match self.place(entry, spec) {
                            Placement::At(moment) => reach.include(moment),
                            Placement::ByRows => reach.deletes_anywhere = true,
                            Placement::Undated(_) => {}
                        }
                        Ok(())
                    })?;
                    self.table.check_entries(manifest, entries)?;
                    lock(&found).push((*position, reach));
                    self.progress.advance();
                    Ok(())
                },
            )
            .map(|()| std::mem::take(&mut *lock(&found)))
        };
        let (new, mut old): (Vec<_>, Vec<_>) = self.positions(true).partition(|position| reaches[*position].is_none());
        for (position, reach) in read(&new)? {
            selection.invalidate(&reach);
            reaches[position] = Some(reach);
        }
        let new_data = self.positions(false).filter(|position| reaches[*position].is_none());
        let oldest_new = new_data.map(|position| self.manifests[position].min_sequence_number).min();
        old.retain(|position| {
            oldest_new.is_some_and(|oldest| self.manifests[*position].sequence_number >= oldest)
                || reaches[*position].as_ref().is_some_and(|reach| selection.needs(reach))
        });
        read(&old)?;
        Ok((std::mem::take(&mut lock(&index)), new.len() + old.len()))
    }

    fn conclude(
        &self,
        selection: &Selection,
        reaches: Vec<Reach>,
        sums: Periods,
        findings: Findings,
        manifests_read: usize,
    ) -> Result<Option<Scan>> {
        let previous = selection.previous;
        let mut whole = Reach::default();
        self.positions(false).for_each(|position| whole.merge(&reaches[position]));
        let least = self.timeline.as_ref().map_or(Grain::Snapshot, |timeline| timeline.grain.max(Grain::Day));
        let grain = whole.span.map_or(least, |(_, _, grain)| grain);
        if previous.is_some_and(|previous| previous.grain != grain || !findings.uncertain.is_empty()) {
            return Ok(None);
        }

        let kept = previous
            .iter()
            .flat_map(|previous| &previous.periods)
            .filter(|(start, _)| !selection.dirty.contains(start));
        let mut states: BTreeMap<i64, PeriodState> = kept.map(|(start, state)| (*start, *state)).collect();
        for (start, fingerprint) in &findings.fingerprints {
            let state = states.entry(grain.floor(*start)).or_default();
            state.files = state.files.wrapping_add(fingerprint.all);
        }
        let mut found = Periods::new();
        sums.into_iter().for_each(|(start, period)| merge(&mut found, grain.floor(start), period));
        let snapshot = self.table.metadata.current_snapshot();
        if self.timeline.is_none() && snapshot.is_some() {
            states.entry(0).or_default();
            found.entry(0).or_insert_with(|| Period::empty(0, grain, self.fields.len()));
        }

        let (mut periods, mut other_periods) = (Vec::new(), Vec::new());
        let date = |start, hour| if self.timeline.is_some() { start } else { hour };
        for (start, state) in &mut states {
            let earlier = previous.filter(|_| selection.builds_on_stored(*start));
            let base =
                earlier.filter(|earlier| !earlier.periods[start].is_empty).map(|earlier| date(*start, earlier.hour));
            let mut period = found.remove(start).filter(|_| self.window.contains(start));
            if findings.uncertain.iter().any(|times| *start <= *times.end() && *times.start() < grain.next(*start)) {
                period.iter_mut().for_each(Period::forget);
            }
            let has_no_more = period.as_ref().map_or(earlier.is_some(), |period| period.rows == Some(0));
            state.is_empty = self.timeline.is_some() && base.is_none() && has_no_more;
            match period {
                _ if state.is_empty => {}
                Some(period) => periods.push((Period { start: date(*start, self.hour), ..period }, base)),
                None => other_periods.push(date(*start, self.hour)),
            }
        }
        let starts = periods.iter().map(|(period, _)| period.start).chain(other_periods.iter().copied());
        let shown = self.timeline.as_ref().map_or(grain, |timeline| timeline.shown_grain(grain, starts));
        periods.iter_mut().for_each(|(period, _)| period.grain = shown);

        let report = ScanReport {
            snapshot_id: snapshot.map(|snapshot| snapshot.snapshot_id),
            time_column: self.timeline.as_ref().map(Timeline::name),
            grain: shown,
            incremental: previous.is_some(),
            manifests: self.manifests.len(),
            manifests_read,
            files: findings.steps,
            undated_rows: whole.undated.as_ref().map_or(0, |(rows, _)| *rows),
            notes: self.explain(&whole, &findings)?,
        };
        let mut manifests: Vec<_> = self.manifests.iter().map(ManifestFile::identity).zip(reaches).collect();
        manifests.sort_unstable_by_key(|(identity, _)| *identity);
        let checkpoint = findings.uncertain.is_empty().then(|| Checkpoint {
            settings: self.settings(),
            grain,
            hour: date(0, self.hour),
            sequence_number: self.manifests.iter().map(|manifest| manifest.sequence_number).max().unwrap_or(0),
            was_costly: previous.is_some_and(|previous| previous.was_costly)
                || report.files.footers + report.files.data > 0,
            manifests,
            periods: states,
        });
        let columns = self.fields.iter().map(Field::column).collect();
        Ok(Some(Scan { columns, periods, other_periods, checkpoint: checkpoint.and_then(|c| c.encode()), report }))
    }

    /// What a user should know about the scan. It is an error if no row at all has a readable time.
    fn explain(&self, whole: &Reach, findings: &Findings) -> Result<Vec<String>> {
        let mut notes = self.notes.clone();
        if let (Some((rows, value)), Some(timeline)) = (&whole.undated, &self.timeline) {
            let problem = format!("{rows} rows have no readable time in {} (such as {value})", timeline.name());
            let remedy = "Write dates with the year first, as in 2025-08-01 or 20250801, or pass another \
                          --time-column; `none` counts the whole table";
            if whole.span.is_none() && findings.uncertain.is_empty() {
                return Err(Error::invalid(format!("all {problem}. {remedy}")));
            }
            notes.push(format!("{problem} and are in no period. {remedy}."));
        }
        notes.extend(
            findings.causes.explain(&self.table.metadata, self.table.metadata.current_schema()?.fields()?.len()),
        );
        if !findings.uncertain.is_empty() {
            notes.push("Files that were not opened could not be placed in time. The periods that they may have rows in are unknown or missing.".into());
        }
        Ok(notes)
    }
}

#[expect(clippy::reversed_empty_ranges, reason = "it is meant to be empty")]
const NO_PERIODS: RangeInclusive<i64> = 0..=-1;
