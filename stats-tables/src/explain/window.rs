//! The period that is explained, those that it is compared with, and the reading of their rows.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, RangeInclusive};

use kvstore_api::{Clock, SystemClock};
use parquet::file::metadata::RowGroupMetaData;
use stats_core::cpu::cores;
use stats_core::time::DAY;
use stats_core::{Column, Error, Grain, Period, Result, names};
use stats_lake::field::Field;
use stats_lake::threads::for_each_on_demand;
use stats_lake::work::Abandoned;

use super::ExplainOptions;
use super::tally::{MOST_PERIODS, NOW};
use crate::options::{Depth, ScanOptions};
use crate::request::ScanRequest;
use crate::scan::{Contents, FoundPeriod, OpenFile, PlacedFile, scan};
use crate::table::Table;

/// Stands for the period of a row that is deleted, or in none of the window's.
pub(super) const NO_PERIOD: u8 = u8::MAX;
/// Once the earlier periods have this many rows, and are at least this many, no more are taken.
const ENOUGH_ROWS: u64 = 30_000_000;
const ENOUGH_PERIODS: usize = 4;
/// How far back the versions of a table without a time column are searched.
const MOST_VERSIONS: usize = 100;

pub(super) struct Window<'a> {
    /// The one that is explained, then the earlier ones from the newest to the oldest.
    pub(super) periods: Vec<Period>,
    /// Every column, those that the table is partitioned by included.
    pub(super) fields: Vec<Field>,
    /// Those of the first period, then those that only earlier ones have.
    pub(super) files: Vec<WindowFile>,
    /// The first has the period that is explained. The last has the earlier ones, and is mostly the same.
    pub(super) versions: Vec<Version>,
    pub(super) abandoned: &'a Abandoned,
}

/// One version of the table, and its periods.
pub(super) struct Version {
    pub(super) data: stats_lake::Table,
    pub(super) contents: Contents,
    /// Oldest first.
    periods: Vec<Period>,
}

pub(super) struct WindowFile {
    pub(super) placed: PlacedFile,
    /// Its position in [`Window::versions`].
    version: usize,
    /// The start and the position of each of the window's periods that it may have rows in.
    periods: Vec<(i64, u8)>,
}

/// A row group that has rows in the window.
pub(super) struct Group<'a> {
    /// The position of its file in [`Window::files`].
    pub(super) file: usize,
    pub(super) open: &'a OpenFile<'a>,
    pub(super) metadata: &'a RowGroupMetaData,
    /// The position of its first row in the file.
    pub(super) first_row: u64,
    /// For each row, the position of its period in [`Window::periods`].
    pub(super) periods: Vec<u8>,
}

impl<'a> Window<'a> {
    pub(super) fn open(table: &Table, options: &ExplainOptions, abandoned: &'a Abandoned) -> Result<Self> {
        let until = options.at.as_ref().map_or(i64::MAX, |span| *span.end());
        let survey = |data: stats_lake::Table, period| {
            Version::survey(data, ScanRequest::of_everything(options.scan.clone(), period), until, abandoned)
        };
        let mut versions = vec![survey(table.data.clone(), table.period)?];
        match (&table.published, versions[0].contents.grain) {
            (Some(published), _) => versions.push(survey(published.clone(), None)?),
            (None, Grain::Snapshot) => {
                let past = past_versions(&table.data, until, abandoned)?.into_iter();
                versions = past.map(|data| survey(data, None)).collect::<Result<_>>()?;
            }
            (None, _) => {}
        }
        let in_table = |problem: String| Error::invalid(format!("{} {problem}", table.name()));
        let newest = versions.first().ok_or_else(|| in_table("has no version with rows at that time".to_owned()))?;
        let now = newest.choose_period(options.at.as_ref()).map_err(in_table)?;
        let earlier = match &versions[..] {
            [_, last] if now.grain == Grain::Snapshot => last.periods.clone(),
            [.., last] => last.periods_before(&now),
            [] => Vec::new(),
        };
        if earlier.is_empty() {
            return Err(in_table(format!("has no period before {} to compare it with", now.grain.label(now.start))));
        }

        let outline = newest.contents.listing().outline();
        let all_fields = outline.fields.iter().chain(&outline.partition_fields);
        let fields = all_fields.filter(|field| !Column::is_pandas_index(&field.name)).cloned().collect();
        let periods: Vec<_> = [now].into_iter().chain(earlier).collect();
        let mut files = Vec::new();
        for (index, version) in versions.iter().enumerate() {
            let version_of = |period: u8| if usize::from(period) == NOW { 0 } else { versions.len() - 1 };
            let own = periods.iter().map(|period| period.start).zip(0..).filter(|(_, at)| version_of(*at) == index);
            files.extend(version.files(index, &own.collect::<Vec<_>>(), abandoned)?);
        }
        files.sort_by(|a, b| (a.periods[0].1, a.location()).cmp(&(b.periods[0].1, b.location())));
        Ok(Self { periods, fields, files, versions, abandoned })
    }

    /// The position in [`Self::fields`] of a column that a user has named.
    pub(super) fn find_column(&self, typed: &str) -> Result<usize> {
        let known = || self.fields.iter().map(|field| field.name.as_str());
        names::find(typed, known()).ok_or_else(|| names::unknown("column", typed, known()))
    }

    /// The rows of the period that is explained, and of all the earlier ones.
    pub(super) fn rows(&self) -> [u64; 2] {
        [&self.periods[..1], &self.periods[1..]].map(|periods| periods.iter().filter_map(|period| period.rows).sum())
    }

    /// Calls `visit` for each row group, from several threads.
    pub(super) fn read_all(&self, visit: impl Fn(&Group) -> Result<()> + Sync) -> Result<()> {
        // Threads share a file if there are too few for all of them.
        let shares = (4 * cores()).div_ceil(self.files.len().max(1));
        let tasks = (0..self.files.len()).flat_map(|file| (0..shares).map(move |share| (file, share)));
        self.in_parallel(tasks, |(file, share)| {
            self.read(file, |group| group % shares == share, |group| visit(group).map(ControlFlow::Continue))
        })
    }

    pub(super) fn in_parallel<T>(
        &self,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let threads = self.versions[0].contents.reading_threads();
        for_each_on_demand(tasks, threads, || (), |(), task| work(task))
    }

    /// Calls `visit` for the row groups of one file whose numbers are wanted, until it has had enough.
    pub(super) fn read(
        &self,
        file: usize,
        is_wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(&Group) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let WindowFile { placed, version, periods } = &self.files[file];
        let contents = &self.versions[*version].contents;
        let position = |place| {
            let start = contents.period_of(placed, place);
            periods.iter().find(|(own, _)| Some(*own) == start).map_or(NO_PERIOD, |(_, position)| *position)
        };
        let read = contents.read(placed, |open| {
            for (_, (rows, metadata)) in open.rows.parquet.row_groups().enumerate().filter(|(at, _)| is_wanted(*at)) {
                self.abandoned.check()?;
                let placed = open.place(rows.clone(), metadata)?;
                let of_place: Vec<_> = placed.places.iter().map(|(place, _)| position(*place)).collect();
                let periods: Vec<_> = placed.of_row.into_iter().map(|place| of_place[place as usize]).collect();
                let has_rows = periods.iter().any(|period| *period != NO_PERIOD);
                if has_rows && visit(&Group { file, open, metadata, first_row: rows.start, periods })?.is_break() {
                    break;
                }
            }
            Ok(())
        })?;
        let unreadable = || Error::invalid("it is unfinished, is not Parquet, or has no field ids");
        placed.live.reading(|| read.ok_or_else(unreadable))
    }
}

impl WindowFile {
    pub(super) fn location(&self) -> &str {
        &self.placed.live.stored.location
    }

    /// Whether it may have rows in the period that is explained, or else in an earlier one.
    pub(super) fn may_have(&self, now: bool) -> bool {
        self.periods.iter().any(|(_, period)| (usize::from(*period) == NOW) == now)
    }
}

impl Version {
    /// Finds the periods up to `until` with their row counts, and opens as few files as that allows.
    fn survey(data: stats_lake::Table, request: ScanRequest, until: i64, abandoned: &Abandoned) -> Result<Self> {
        let mut request = ScanRequest { window: i64::MIN..=until, ..request };
        let mut scan_to = |depth| {
            request.options = ScanOptions { depth, ..request.options.clone() };
            let found = scan(&data, &request, abandoned)?;
            let periods: Vec<_> = found.periods.into_iter().map(FoundPeriod::into_figures).collect();
            Ok::<_, Error>((periods.iter().map(Period::without_columns).collect::<Vec<_>>(), found.contents))
        };
        let (mut periods, mut contents) = scan_to(Depth::Metadata)?;
        if contents.has_unplaced_files || periods.iter().any(|period| period.rows.is_none()) {
            (periods, contents) = scan_to(Depth::Counts)?;
        }
        Ok(Self { data, contents, periods })
    }

    /// The error completes a sentence about the table.
    fn choose_period(&self, at: Option<&RangeInclusive<i64>>) -> Result<Period, String> {
        let grain = self.contents.grain;
        let Some(span) = at.filter(|_| grain != Grain::Snapshot) else {
            let ended = self.periods.iter().rfind(|period| period.end() <= SystemClock.now_millis());
            return ended.or(self.periods.last()).cloned().ok_or_else(|| "has no rows".to_owned());
        };
        match &self.periods.iter().filter(|period| grain.touches(period.start, span)).collect::<Vec<_>>()[..] {
            [only] => Ok((*only).clone()),
            [] => Err(format!("has no rows in {}", grain.label(grain.floor(*span.start())))),
            [first, ..] => Err(format!("has several periods then: name one, such as {}", grain.label(first.start))),
        }
    }

    /// Newest first. An hour is compared with that hour of other days, if there are enough of those.
    fn periods_before(&self, now: &Period) -> Vec<Period> {
        let earlier = || self.periods.iter().rev().filter(|period| period.start < now.start && period.rows > Some(0));
        let is_same_hour = |period: &&Period| (now.start - period.start) % DAY == 0;
        let by_hour = earlier().filter(is_same_hour).count() >= ENOUGH_PERIODS;
        let mut chosen = Vec::<Period>::new();
        for period in earlier().filter(|period| !by_hour || is_same_hour(period)).take(MOST_PERIODS - 1) {
            if chosen.len() < ENOUGH_PERIODS || chosen.iter().filter_map(|it| it.rows).sum::<u64>() < ENOUGH_ROWS {
                chosen.push(period.clone());
            }
        }
        chosen
    }

    fn files(&self, version: usize, periods: &[(i64, u8)], abandoned: &Abandoned) -> Result<Vec<WindowFile>> {
        let starts: BTreeSet<_> = periods.iter().map(|(start, _)| *start).collect();
        let in_window = |placed: PlacedFile| {
            let periods = periods.iter().filter(|(start, _)| placed.times().contains(start)).copied().collect();
            WindowFile { placed, version, periods }
        };
        Ok(self.contents.files(&starts, abandoned)?.into_iter().map(in_window).collect())
    }
}

/// The newest two versions that have files and were written by the time `until`.
fn past_versions(table: &stats_lake::Table, until: i64, abandoned: &Abandoned) -> Result<Vec<stats_lake::Table>> {
    let mut found = Vec::new();
    let mut next = Some(table.clone());
    for _ in 0..MOST_VERSIONS {
        let Some(table) = next.filter(|_| found.len() < 2) else { break };
        let listing = table.list(None, abandoned)?;
        next = table.previous()?;
        if listing.part_count() > 0 && listing.outline().version.is_some_and(|version| version.millis <= until) {
            found.push(table);
        }
    }
    Ok(found)
}
