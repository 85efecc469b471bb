//! Profiles some columns in some periods, one row group after another.

use std::ops::RangeInclusive;

use parquet::file::metadata::RowGroupMetaData;
use stats_core::{EncodedProfile, Error, PeriodProfiles, Result, RowTraits};
use stats_lake::files::is_damage;
use stats_lake::parquet::Source;
use stats_lake::work::Abandoned;

use super::builder::{BATCH_VALUES, ProfileBuilder};
use super::chunk;
use super::column::ProfiledColumn;
use super::recipe::RowRecipe;
use super::rows::RowCounter;
use super::scatter::Scatter;
use super::targets::RowTargets;
use crate::scan::{Contents, OpenFile, PlacedFile};

/// The numbers that may wait for their batches to fill, over all the profiles of a job with several periods.
const WAITING_VALUES: usize = 2 << 20;

pub(super) struct JobPeriod {
    pub(super) start: i64,
    /// Identifies the period's files. It is stored with the profiles, which are out of date once it changes.
    pub(super) fingerprint: u64,
}

/// The work of one thread at one time.
pub(super) struct ProfileJob<'a> {
    /// Oldest first.
    pub(super) periods: &'a [JobPeriod],
    pub(super) files: &'a [&'a PlacedFile],
    /// Without any, the job finds the periods' row traits.
    pub(super) columns: &'a [ProfiledColumn],
}

/// What a job has made. A period is left out if a file that cannot be read may have rows in it.
pub(super) enum JobOutput {
    Profiles(Vec<PeriodProfiles>),
    /// Each with its period's start and fingerprint.
    RowTraits(Vec<(i64, u64, RowTraits)>),
}

/// One row group, with the targets of its rows.
pub(super) struct JobGroup<'a> {
    pub(super) open: &'a OpenFile<'a>,
    pub(super) metadata: &'a RowGroupMetaData,
    pub(super) targets: RowTargets,
}

/// The files that could not be read.
#[derive(Default)]
struct Unread {
    times: Vec<RangeInclusive<i64>>,
    /// The error of each that is damaged.
    damage: Vec<Error>,
}

impl Unread {
    fn spares(&self, period: i64) -> bool {
        !self.times.iter().any(|times| times.contains(&period))
    }
}

impl ProfileJob<'_> {
    /// It also gives the error of each damaged file.
    pub(super) fn run(
        &self,
        contents: &Contents,
        recipe: &RowRecipe,
        abandoned: &Abandoned,
    ) -> Result<(JobOutput, Vec<Error>)> {
        if self.columns.is_empty() {
            return self.find_row_traits(contents, recipe, abandoned);
        }
        let batch = (WAITING_VALUES / (self.columns.len() * self.periods.len())).min(BATCH_VALUES);
        let empty =
            |column: &ProfiledColumn| vec![ProfileBuilder::new(column.empty_profile(), batch); self.periods.len()];
        let mut profiles: Vec<_> = self.columns.iter().map(empty).collect();
        let unread = self.for_each_group(contents, abandoned, |group| self.read_group(group, &mut profiles))?;

        let period = |it: &JobPeriod| PeriodProfiles { start: it.start, stamp: it.fingerprint, profiles: Vec::new() };
        let mut periods: Vec<_> = self.periods.iter().map(period).collect();
        for (column, profiles) in self.columns.iter().zip(profiles) {
            for (period, (profile, traits)) in periods.iter_mut().zip(profiles.into_iter().map(ProfileBuilder::finish))
            {
                period.profiles.push(EncodedProfile::new(column.id, profile).with_traits(traits));
            }
        }
        periods.retain(|period| unread.spares(period.start));
        Ok((JobOutput::Profiles(periods), unread.damage))
    }

    fn find_row_traits(
        &self,
        contents: &Contents,
        recipe: &RowRecipe,
        abandoned: &Abandoned,
    ) -> Result<(JobOutput, Vec<Error>)> {
        let mut counter = RowCounter::new(recipe, contents.fields(), self.periods.len());
        let mut unread = self.for_each_group(contents, abandoned, |group| counter.add(group))?;
        if let Some(second_try) = counter.second_try() {
            counter = second_try;
            contents.progress().expect(self.files.len());
            unread = self.for_each_group(contents, abandoned, |group| counter.add(group))?;
        }
        let periods = self.periods.iter().zip(counter.finish()).filter(|(period, _)| unread.spares(period.start));
        let periods = periods.map(|(period, traits)| (period.start, period.fingerprint, traits));
        Ok((JobOutput::RowTraits(periods.collect()), unread.damage))
    }

    fn for_each_group(
        &self,
        contents: &Contents,
        abandoned: &Abandoned,
        mut read: impl FnMut(&JobGroup) -> Result<()>,
    ) -> Result<Unread> {
        let mut unread = Unread::default();
        for file in self.files {
            let target =
                |place| self.periods.binary_search_by_key(&contents.period_of(file, place)?, |it| it.start).ok();
            let read = contents.read(file, |open| {
                open.rows.parquet.row_groups().try_for_each(|(positions, metadata)| {
                    abandoned.check()?;
                    let targets = RowTargets::new(open.place(positions, metadata)?, target);
                    targets.map_or(Ok(()), |targets| read(&JobGroup { open, metadata, targets }))
                })
            });
            if !matches!(read, Ok(Some(()))) {
                unread.times.push(file.times());
            }
            match read {
                Err(error) if is_damage(&error) => unread.damage.push(error),
                other => drop(other?),
            }
            contents.progress().advance();
        }
        Ok(unread)
    }

    /// Adds one row group to `profiles`, which has a list for each column with a profile for each period.
    fn read_group(
        &self,
        JobGroup { open, metadata, targets }: &JobGroup,
        profiles: &mut [Vec<ProfileBuilder>],
    ) -> Result<()> {
        let parquet = &open.rows.parquet;
        // The columns whose chunks will be fetched together, and the size of those chunks.
        let mut whole = Vec::new();
        let mut bytes = 0;
        let mut scattered = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            match (&open.sources[column.field], targets.only) {
                (Source::Constant(None), _) => {}
                (Source::Values { leaf, conversion }, Some(target)) => {
                    whole.push((index, target, *leaf, *conversion));
                    bytes += parquet.chunk_bytes(metadata, *leaf)?;
                }
                (source, _) => scattered.push((index, source.clone())),
            }
            if bytes >= parquet.fetch_bytes() || index + 1 == self.columns.len() {
                let leaves: Vec<_> = whole.iter().map(|(_, _, leaf, _)| *leaf).collect();
                let (chunks, _reservation) = parquet.chunks(metadata, &leaves)?;
                for ((index, target, _, conversion), chunk) in whole.drain(..).zip(chunks) {
                    chunk::read(&chunk, conversion, targets.rows(), &mut profiles[index][target])?;
                }
                bytes = 0;
            }
        }
        let (indexes, sources): (Vec<_>, Vec<_>) = scattered.into_iter().unzip();
        let mut scatter = Scatter::default();
        parquet.visit_columns(metadata, &sources, |source, page| {
            scatter.add(page, targets, &mut profiles[indexes[source]])
        })
    }
}
