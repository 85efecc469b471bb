//! Counts the values of a file's live rows, by period.

use foldhash::HashMap;
use parking_lot::Mutex;
use stats_core::cpu::cores;
use stats_core::{Extent, Result, Scalar};
use stats_lake::LiveRows;
use stats_lake::field::FieldKind;
use stats_lake::figures::{Figures, RangeNeed};
use stats_lake::moment::Moment;
use stats_lake::parquet::{Coded, Entries, PerEntry, Source};
use stats_lake::threads::for_each_nested;
use stats_lake::work::without_panic;

use super::placer::{Place, PlacedRows, Placer};

/// The rank of an entry that must be looked at in every row: a null, a NaN, or one that is costly to rank.
const UNRANKED: i64 = i64::MIN;
const BLOCK_ROWS: usize = 1024;
/// Sorting a dictionary of text pays off if its entries stand in this many rows each.
const ROWS_WORTH_SORTING: usize = 16;

/// The live rows of a file that fall into one period.
pub(super) struct Tally {
    /// `None` for rows without a time, and when no [`Placer`] was given.
    pub(super) moment: Option<Moment>,
    pub(super) rows: u64,
    pub(super) columns: Vec<Figures>,
}

/// Reads the columns that `sources` and `columns` describe. Each tally has rows, and without a `placer` there is only one.
pub(super) fn tally(
    rows: &LiveRows,
    sources: &[Source],
    columns: &[(FieldKind, RangeNeed)],
    placer: Option<&Placer>,
) -> Result<Vec<Tally>> {
    let tallies = Mutex::new(HashMap::default());
    let groups: Vec<_> = rows.parquet.row_groups().collect();
    let tally_group = |(positions, group)| {
        let PlacedRows { places, of_row } = PlacedRows::of(rows, positions, group, placer)?;
        let mut figures = vec![vec![Figures::EMPTY; places.len()]; sources.len()];
        let blocks = Blocks::new(of_row, places.len());
        let mut ranks = PerEntry::default();
        rows.parquet.visit_columns(group, sources, |column, page| {
            let (kind, need) = columns[column];
            let ranks =
                ranks.of(page, |entries| ranks_of(entries, need, page.is_shared.then_some(blocks.of_row.len())));
            count(page, ranks, &blocks, kind, &mut figures[column]);
        })?;
        let mut tallies = tallies.lock();
        for (index, (place, rows)) in places.into_iter().enumerate().filter(|(_, (_, rows))| *rows > 0) {
            let moment = match place {
                Place::Deleted => continue,
                Place::Unplaced => None,
                Place::At(moment) => Some(moment),
            };
            let new = || Tally { moment, rows: 0, columns: vec![Figures::EMPTY; sources.len()] };
            let tally = tallies.entry(moment).or_insert_with(new);
            tally.rows += rows;
            tally.columns.iter_mut().zip(&figures).for_each(|(sum, of_places)| sum.merge(&of_places[index]));
        }
        Ok(())
    };
    for_each_nested(groups.into_iter(), cores(), |group| without_panic(|| tally_group(group)))?;
    let mut tallies: Vec<_> = tallies.into_inner().into_values().collect();
    for (figures, (_, need)) in tallies.iter_mut().flat_map(|tally| tally.columns.iter_mut().zip(columns)) {
        if *need == RangeNeed::Nothing && figures.range.extent != Extent::Empty {
            figures.range.extent = Extent::Unknown;
        }
    }
    Ok(tallies)
}

/// For each code, a number that is in the order of the values. `shared_by` is how many rows share the entries.
fn ranks_of(entries: &Entries, need: RangeNeed, shared_by: Option<usize>) -> Vec<i64> {
    if let Entries::Bytes(buffer, places, _) = entries
        && need != RangeNeed::Nothing
        && shared_by >= Some(places.len() * ROWS_WORTH_SORTING)
    {
        let mut sorted: Vec<_> = places.iter().map(|place| &buffer[place.clone()]).zip(0..).collect();
        sorted.sort_unstable();
        let mut ranks = vec![UNRANKED; places.len() + 1];
        sorted.into_iter().zip(0..).for_each(|((_, code), rank): ((_, usize), _)| ranks[code] = rank);
        return ranks;
    }
    entries.map(|value| match value {
        Some(Scalar::Integer(number, _)) => *number,
        Some(Scalar::Float(number)) if !number.is_nan() => {
            let bits = number.to_bits().cast_signed();
            if bits < 0 { bits ^ i64::MAX } else { bits }
        }
        Some(Scalar::Decimal(unscaled, _)) => (*unscaled).try_into().unwrap_or(UNRANKED),
        Some(Scalar::Bytes(..)) if need == RangeNeed::Nothing => 0,
        _ => UNRANKED,
    })
}

/// Adds a page to the `figures` of each place.
///
/// Most rows lie between the ends so far of every place that their block has. They cost one comparison.
fn count(page: &Coded, ranks: &[i64], rows: &Blocks, kind: FieldKind, figures: &mut [Figures]) {
    let null_code = page.entries.null_code();
    let mut ends = vec![Ends { ranks: [i64::MAX, UNRANKED], codes: [null_code; 2], nulls: 0 }; figures.len()];
    let mut unusual = [0; BLOCK_ROWS];
    let mut first = page.rows.start;
    while first < page.rows.end {
        let codes = &page.codes[first - page.rows.start..];
        let codes = &codes[..codes.len().min(BLOCK_ROWS - first % BLOCK_ROWS)];
        let narrower = |[low, high]: [i64; 2], place: &u32| {
            let [own_low, own_high] = ends[*place as usize].ranks;
            [low.max(own_low), high.min(own_high)]
        };
        let [low, high] = rows.places[first / BLOCK_ROWS].iter().fold([UNRANKED + 1, i64::MAX], narrower);
        let width = if low <= high { high.abs_diff(low) + 1 } else { 0 };
        // This loop has no branch, because the unusual rows come at random and a branch would be mispredicted.
        let mut found = 0;
        for (row, code) in codes.iter().enumerate() {
            unusual[found % BLOCK_ROWS] = row as u16;
            found += usize::from(ranks[*code as usize].wrapping_sub(low).cast_unsigned() >= width);
        }
        for row in unusual[..found].iter().copied().map(usize::from) {
            let (code, place) = (codes[row], rows.of_row[first + row] as usize);
            match ranks[code as usize] {
                _ if code == null_code => ends[place].nulls += 1,
                UNRANKED => figures[place].count(page.entries.get(code).as_ref(), kind, 1),
                rank => ends[place].include(rank, code),
            }
        }
        first += codes.len();
    }
    for (figures, Ends { codes, nulls, .. }) in figures.iter_mut().zip(ends) {
        figures.count(None, kind, nulls);
        codes.into_iter().filter_map(|code| page.entries.get(code)).for_each(|end| figures.count(Some(&end), kind, 0));
    }
}

/// The rows of a group, cut into blocks of [`BLOCK_ROWS`].
struct Blocks {
    /// The place of each row.
    of_row: Vec<u32>,
    /// The places that each block has.
    places: Vec<Vec<u32>>,
}

impl Blocks {
    fn new(of_row: Vec<u32>, places: usize) -> Self {
        let mut last_block = vec![usize::MAX; places];
        let places = of_row.chunks(BLOCK_ROWS).enumerate().map(|(block, rows)| {
            rows.iter()
                .copied()
                .filter(|place| std::mem::replace(&mut last_block[*place as usize], block) != block)
                .collect()
        });
        Self { places: places.collect(), of_row }
    }
}

/// The least and the greatest value that one place has in a page.
#[derive(Clone)]
struct Ends {
    ranks: [i64; 2],
    codes: [u32; 2],
    nulls: u64,
}

impl Ends {
    #[inline(always)]
    fn include(&mut self, rank: i64, code: u32) {
        for (side, is_beyond) in [rank <= self.ranks[0], rank >= self.ranks[1]].into_iter().enumerate() {
            if is_beyond {
                self.ranks[side] = rank;
                self.codes[side] = code;
            }
        }
    }
}
