//! A `ts,value` CSV file, as people and spreadsheets save it.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use featwatch::checks::Sample;

use crate::time::{format_time, parse_duration, parse_time};

const MAX_BYTES: u64 = 64 << 20;
/// Past this, the detector's squares would overflow.
const MAX_VALUE: f64 = 1e100;
/// How far down the header may be.
const TITLE_ROWS: usize = 20;
const TIME_NAMES: [&str; 6] = ["ts", "timestamp", "time", "date", "datetime", "ds"];
const MISSING: [&str; 8] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-"];

/// Where the figures stand.
struct Layout {
    delimiter: u8,
    /// Rows to skip, the header included.
    skip: usize,
    time: usize,
    value: usize,
    width: usize,
}

/// The file's points, oldest first. Rows without a value are left out.
pub(super) fn read(path: &Path) -> Result<Vec<Sample>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    ensure!(!bytes.contains(&0), "it is not UTF-8 text: save it as CSV UTF-8");
    let text = String::from_utf8_lossy(&bytes);
    let layout = [b',', b';', b'\t', b'|'].into_iter().find_map(|delimiter| Layout::find(&text, delimiter));
    let layout = layout.context("it has no header with the columns ts and value")?;

    let rows =
        || records(&text, layout.delimiter).skip(layout.skip).filter(|row| row.iter().any(|cell| !cell.is_empty()));
    let values: Vec<_> = rows().filter_map(|row| row.get(layout.value).map(str::to_owned)).collect();
    let decimal_comma = has_decimal_comma(&values, layout.delimiter)?;
    let (mut points, mut missing) = (Vec::new(), 0);
    for row in rows() {
        let line = row.position().map_or(0, csv::Position::line);
        match layout.sample(&row, decimal_comma).with_context(|| format!("line {line}"))? {
            Some(sample) => points.push((sample, line)),
            None => missing += 1,
        }
    }
    ensure!(!points.is_empty(), "it has no values");
    if missing > 0 {
        eprintln!("note: {missing} rows without a value are left out");
    }
    // As milliseconds, any of these would lie in the first months of 1970.
    let all_in = |range: Range<i64>| points.iter().all(|(sample, _)| range.contains(&sample.ts));
    ensure!(!all_in(30_000..60_000), "its times look like a spreadsheet's day numbers: format them as 2025-08-01");
    ensure!(!all_in(2_000_000_000..2_100_000_000), "its times look like 2025080113: write them as 2025-08-01 13:00");
    if all_in(1_000_000_000..2_000_000_000) {
        points.iter_mut().for_each(|(sample, _)| sample.ts *= 1000);
    }
    points.sort_by_key(|(sample, _)| sample.ts);
    if let Some([(first, a), (_, b)]) = points.array_windows().find(|[a, b]| a.0.ts == b.0.ts) {
        bail!("lines {a} and {b} have the same time, {}", format_time(first.ts));
    }
    Ok(points.into_iter().map(|(sample, _)| sample).collect())
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Text in memory with rows of any length cannot fail.
    builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok)
}

impl Layout {
    fn find(text: &str, delimiter: u8) -> Option<Self> {
        let header = records(text, delimiter).take(TITLE_ROWS).enumerate().find_map(|(index, row)| {
            let column = |name: &str| row.iter().position(|cell| cell.eq_ignore_ascii_case(name));
            let (time, value) = (TIME_NAMES.into_iter().find_map(column)?, column("value")?);
            Some(Self { delimiter, skip: index + 1, time, value, width: row.len() })
        });
        header.or_else(|| {
            let (first, layout) =
                (records(text, delimiter).next()?, Self { delimiter, skip: 0, time: 0, value: 1, width: 2 });
            (first.len() == 2 && layout.sample(&first, false).is_ok()).then_some(layout)
        })
    }

    fn sample(&self, row: &StringRecord, decimal_comma: bool) -> Result<Option<Sample>> {
        ensure!(
            row.iter().skip(self.width).all(str::is_empty),
            "it has {} cells but the header has {}",
            row.len(),
            self.width
        );
        let (time, value) = (row.get(self.time).unwrap_or_default(), row.get(self.value).unwrap_or_default());
        let ts = parse_time(time).ok().filter(|_| parse_duration(time).is_err());
        let ts =
            ts.ok_or_else(|| anyhow!("{time:?} is no time; write 2025-08-01, 2025-08-01 13:00 or epoch milliseconds"))?;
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
        ensure!(!is_ambiguous, "the point in {first:?} may mark thousands: leave those out, or separate with commas");
    }
    Ok(values.iter().any(|value| value.contains(',') && !could_be_thousands(value, ',') && number(value, true).is_ok()))
}

fn number(cell: &str, decimal_comma: bool) -> Result<f64> {
    ensure!(!decimal_comma || !cell.contains('.'), "{cell:?} has a point, but other values have a decimal comma");
    let value = if decimal_comma { cell.replace(',', ".").parse() } else { cell.parse::<f64>() };
    let value = value.ok().filter(|value| value.abs() <= MAX_VALUE);
    value.ok_or_else(|| {
        anyhow!("{cell:?} is no plain number; write it as 1234.5, without units or thousands separators")
    })
}
