//! What the scanner asks of a table format.

use stats_core::{Grain, Period, Result, Scalar};
use stats_lake::field::Field;
use stats_lake::figures::Figures;
use stats_lake::parquet::ParquetFile;
use stats_lake::work::Abandoned;

use super::{Cause, Deletes, LiveFile, Plan, Reach, Selection, StoredFile};
use crate::Format;
use crate::timeline::{Moment, Timeline};

/// The live files of one version of a table.
pub(crate) trait Listing: Send + Sync + 'static {
    /// What tells a data file's deletes, where the format lists those apart.
    type DeleteIndex: Default + Sync;

    fn plan(&self) -> &Plan;

    fn groups(&self) -> &[Group];

    /// Reads the groups of deletes that are new, giving them a reach and making their periods dirty, and then the
    /// others that may apply to what `selection` needs. Also returns how many that were.
    fn read_deletes(
        &self,
        _reaches: &mut [Option<Reach>],
        _selection: &mut Selection,
        _abandoned: &Abandoned,
    ) -> Result<(Self::DeleteIndex, usize)> {
        Ok(Default::default())
    }

    /// Hands every file of `groups` to a worker of `sink`, with its group's position in that slice.
    fn read(&self, groups: &[usize], deletes: &Self::DeleteIndex, sink: &impl Sink) -> Result<()>;

    fn open(&self, file: &LiveFile) -> Result<Opened> {
        self.plan().open(file).map(Opened::Parquet)
    }

    fn format(&self, groups_read: usize) -> Format;

    /// A note on why `files`, such as "3 files", took more than the first step, if a user can make something of it.
    fn explain(&self, cause: Cause, files: &str, example: &str) -> Option<String>;
}

/// Files that are read, and remembered, as a whole: those of a manifest, or of a period.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    /// The same for as long as the group has the same files.
    pub(crate) identity: u64,
    /// Whether they are data files rather than delete files.
    pub(crate) has_data: bool,
    /// None of them has a higher one.
    pub(crate) sequence_number: i64,
}

/// What came of opening a data file.
pub(crate) enum Opened {
    Parquet(ParquetFile),
    /// It belongs to the table, but what its metadata lacks stays unknown.
    Unreadable(Cause),
}

/// Where in time a file's partition puts its rows.
#[derive(Clone, Debug)]
pub(crate) enum Placement {
    At(Moment),
    /// Its time value is null or unreadable, and is spelled like this.
    Undated(String),
    /// Its partition has no time, so only its rows can tell.
    ByRows,
}

impl Placement {
    /// By the values that a partition has for the first few of the timeline's columns.
    pub(crate) fn of(values: &[Option<Scalar>], timeline: &Timeline) -> Self {
        match values.iter().cloned().collect::<Option<Vec<_>>>().and_then(|values| timeline.place(&values)) {
            Some(moment) => Self::At(moment.at_least(Grain::Hour)),
            None => Self::undated(values),
        }
    }

    pub(crate) fn undated(values: &[Option<Scalar>]) -> Self {
        let spelled = |value: &Option<Scalar>| value.as_ref().map_or("null".into(), |value| format!("'{value}'"));
        Self::Undated(values.iter().map(spelled).collect::<Vec<_>>().join(" and "))
    }
}

/// What a table's metadata says about one live data file. Columns are positions in [`Plan::fields`].
pub(crate) trait Entry {
    fn placement(&self, timeline: &Timeline) -> Placement;

    /// The same for as long as it is the same file.
    fn identity(&self) -> u64;

    /// Tends to be higher for a file that was added later. Only the cost of a scan depends on that.
    fn sequence_number(&self) -> i64;

    fn file(&self) -> StoredFile;

    /// Before any deletes, as are all the figures here.
    fn rows(&self) -> Option<u64> {
        None
    }

    fn deletes(&self) -> Option<Box<dyn Deletes>> {
        None
    }

    fn figures(&self, _column: usize, _rows: u64) -> Figures {
        Figures::UNKNOWN
    }

    /// Whether it has counts of the column that cannot be right.
    fn is_distrusted(&self, _column: usize) -> bool {
        false
    }

    /// A lower and an upper bound of a column that is known to have no nulls.
    fn bounds(&self, _field: &Field) -> Option<[Scalar<'_>; 2]> {
        None
    }

    /// A shortcut past [`Self::figures`]: adds columns with complete figures to `period`, and passes on the others.
    fn add_complete(&self, _rows: u64, period: &mut Period, mut other: impl FnMut(usize, &mut Period)) {
        (0..period.nulls.len()).for_each(|column| other(column, period));
    }
}

/// Takes the entries of a listing, from many threads.
pub(crate) trait Sink: Sync {
    /// One of `threads`.
    fn worker(&self, threads: usize) -> impl Worker;
}

/// One thread's end of a [`Sink`].
pub(crate) trait Worker {
    fn take(&mut self, task: usize, entry: &impl Entry) -> Result<()>;
}
