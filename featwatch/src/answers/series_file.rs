//! A `ts,value` CSV file, as people and spreadsheets save it.

use std::io::Read;
use std::ops::Range;

use stats_checks::Sample;
use stats_core::time::{format_time, parse_absolute};
use stats_core::{Error, Result};
use stats_lake::csv::{self, ByteRecord, StringRecord};

const MAX_BYTES: u64 = 64 << 20;
/// Past this, the detector's squares would overflow.
const MAX_VALUE: f64 = 1e100;
const TIME_NAMES: [&str; 6] = ["ts", "timestamp", "time", "date", "datetime", "ds"];
const MISSING: [&str; 8] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-"];

/// Where the figures stand.
struct Layout {
    delimiter: u8,
    /// Where the header starts, or else the first row.
    start: usize,
    has_header: bool,
    time: usize,
    value: usize,
    width: usize,
}

/// The contents of a CSV file with the columns `ts` and `value`.
#[derive(Clone, Debug)]
pub struct SeriesFile {
    /// Oldest first.
    pub samples: Vec<Sample>,
    /// How many rows had no value, and were left out.
    pub rows_without_value: usize,
}

impl SeriesFile {
    /// Reads one. The separator, letter case, order of the rows and title rows do not matter.
    pub fn read(file: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(Error::invalid)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::invalid(format!("it is larger than {} MiB", MAX_BYTES >> 20)));
        } else if bytes.contains(&0) {
            return Err(Error::invalid("it is not UTF-8 text: save it as CSV UTF-8"));
        }
        let text = String::from_utf8_lossy(&bytes);
        let layout = Layout::with_header(&text).or_else(|| Layout::without_header(&text));
        let layout = layout.ok_or_else(|| Error::invalid("it has no header with the columns ts and value"))?;

        let (titles, table) = text.split_at(layout.start);
        let title_lines = titles.matches('\n').count() as u64;
        let rows = || {
            let rows = records(table, layout.delimiter).skip(usize::from(layout.has_header));
            rows.filter(|row| row.iter().any(|cell| !cell.is_empty()))
        };
        let values: Vec<_> = rows().filter_map(|row| row.get(layout.value).map(str::to_owned)).collect();
        let decimal_comma = has_decimal_comma(&values, layout.delimiter)?;
        let mut points = Vec::new();
        let mut rows_without_value = 0;
        for row in rows() {
            let line = title_lines + row.position().map_or(0, |position| position.line());
            match layout.sample(&row, decimal_comma).map_err(|error| error.context(format_args!("line {line}")))? {
                Some(sample) => points.push((sample, line)),
                None => rows_without_value += 1,
            }
        }
        Ok(Self { samples: in_order(points)?, rows_without_value })
    }
}

/// Takes each sample with its line. Refuses times that make no sense together, and reads epoch seconds as such.
fn in_order(mut points: Vec<(Sample, u64)>) -> Result<Vec<Sample>> {
    // As milliseconds, the times in any of these ranges would lie in the first months of 1970.
    let all_in = |range: Range<i64>| points.iter().all(|(sample, _)| range.contains(&sample.ts));
    if points.is_empty() {
        return Err(Error::invalid("it has no values"));
    } else if all_in(30_000..60_000) {
        return Err(Error::invalid("its times look like a spreadsheet's day numbers: format them as 2025-08-01"));
    } else if all_in(2_000_000_000..2_100_000_000) {
        return Err(Error::invalid("its times look like 2025080113: write them as 2025-08-01 13:00"));
    } else if all_in(1_000_000_000..2_000_000_000) {
        points.iter_mut().for_each(|(sample, _)| sample.ts *= 1000);
    }
    points.sort_by_key(|(sample, _)| sample.ts);
    if let Some([(first, a), (_, b)]) = points.array_windows().find(|[a, b]| a.0.ts == b.0.ts) {
        return Err(Error::invalid(format!("lines {a} and {b} have the same time, {}", format_time(first.ts))));
    }
    Ok(points.into_iter().map(|(sample, _)| sample).collect())
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    // Text in memory with rows of any length cannot fail.
    csv::reader(text.as_bytes(), delimiter).into_records().map_while(Result::ok).map(|mut row| {
        row.trim();
        row
    })
}

/// The positions of the time and of the value, if these cells are a header.
fn columns(cells: &ByteRecord) -> Option<(usize, usize)> {
    let column =
        |name: &str| cells.iter().position(|cell| String::from_utf8_lossy(cell).trim().eq_ignore_ascii_case(name));
    TIME_NAMES.into_iter().find_map(column).zip(column("value"))
}

impl Layout {
    fn with_header(text: &str) -> Option<Self> {
        let header = csv::find_header(text.as_bytes(), |cells| columns(cells).is_some())?;
        let (time, value) = columns(&header.cells)?;
        let width = header.cells.len();
        Some(Self { delimiter: header.separator, start: header.line.start, has_header: true, time, value, width })
    }

    /// A file needs no header if its first row is just a time and a value.
    fn without_header(text: &str) -> Option<Self> {
        csv::SEPARATORS.into_iter().find_map(|delimiter| {
            let first = records(text, delimiter).next()?;
            let layout = Self { delimiter, start: 0, has_header: false, time: 0, value: 1, width: 2 };
            (first.len() == 2 && layout.sample(&first, false).is_ok()).then_some(layout)
        })
    }

    fn sample(&self, row: &StringRecord, decimal_comma: bool) -> Result<Option<Sample>> {
        if !row.iter().skip(self.width).all(str::is_empty) {
            return Err(Error::invalid(format!("it has {} cells but the header has {}", row.len(), self.width)));
        }
        let time = row.get(self.time).unwrap_or_default();
        let value = row.get(self.value).unwrap_or_default();
        let no_time =
            || Error::invalid(format!("{time:?} is no time; write 2025-08-01, 2025-08-01 13:00 or epoch milliseconds"));
        let ts = parse_absolute(time).ok_or_else(no_time)?;
        if MISSING.iter().any(|missing| value.eq_ignore_ascii_case(missing)) {
            return Ok(None);
        }
        Ok(Some(Sample { ts, value: number(value, decimal_comma)?, rows: 1.0 }))
    }
}

/// `1,234` and, where semicolons separate, `1.234` could each be two numbers. One value like `1,5` settles it.
fn has_decimal_comma(values: &[String], delimiter: u8) -> Result<bool> {
    let could_be_thousands = |value: &str, mark| {
        let parts = value.trim_start_matches('-').split_once(mark);
        parts.is_some_and(|(whole, rest)| rest.len() == 3 && whole.len() <= 3 && !whole.starts_with('0'))
    };
    let mut dotted = values.iter().filter(|value| value.contains('.')).peekable();
    if let Some(&first) = dotted.peek().filter(|_| delimiter == b';') {
        let is_ambiguous = dotted.all(|value| could_be_thousands(value, '.'));
        if is_ambiguous {
            return Err(Error::invalid(format!(
                "the point in {first:?} may mark thousands: leave those out, or separate with commas"
            )));
        }
    }
    Ok(values.iter().any(|value| value.contains(',') && !could_be_thousands(value, ',') && number(value, true).is_ok()))
}

fn number(cell: &str, decimal_comma: bool) -> Result<f64> {
    if decimal_comma && cell.contains('.') {
        return Err(Error::invalid(format!("{cell:?} has a point, but other values have a decimal comma")));
    }
    let value = if decimal_comma { cell.replace(',', ".").parse() } else { cell.parse::<f64>() };
    let value = value.ok().filter(|value| value.abs() <= MAX_VALUE);
    value.ok_or_else(|| {
        Error::invalid(format!(
            "{cell:?} is no plain number; write it as 1234.5, without units or thousands separators"
        ))
    })
}
