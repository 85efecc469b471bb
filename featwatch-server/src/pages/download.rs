//! A page's figures as CSV.

use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use featwatch::time::format_time;

use crate::http::{Failure, HttpResult, Params};

pub(super) fn is_wanted(params: &Params) -> HttpResult<bool> {
    params.choice("format", &[("html", false), ("csv", true)])
}

/// One cell of a download. Only the functions here can make one, and none of them lets it run as a formula.
#[derive(Debug, PartialEq)]
pub(super) struct CsvCell(String);

/// A cell of users' text. What a spreadsheet would take for a formula, or rewrite as a number or date, gets an
/// apostrophe.
pub(super) fn text(text: impl ToString) -> CsvCell {
    let text = text.to_string();
    let starts_badly = |c: char| "=+-@＝＋－＠.'".contains(c) || c.is_ascii_digit();
    let is_unsafe = text.starts_with(char::is_control) || text.trim_start().starts_with(starts_badly);
    CsvCell(if is_unsafe { format!("'{text}") } else { text })
}

/// An unknown figure is an empty cell.
pub(super) fn count(count: Option<u64>) -> CsvCell {
    CsvCell(count.map(|count| count.to_string()).unwrap_or_default())
}

pub(super) fn share(share: Option<f64>) -> CsvCell {
    CsvCell(share.map(|share| share.to_string()).unwrap_or_default())
}

/// A column's value, which is text unless its type is a number or a time.
pub(super) fn value(value: Option<&featwatch::stats::Scalar>) -> CsvCell {
    match value {
        Some(value) if value.as_f64().is_some_and(f64::is_finite) || value.as_millis().is_some() => {
            CsvCell(value.to_string())
        }
        other => text(other.map(ToString::to_string).unwrap_or_default()),
    }
}

pub(super) fn time(millis: Option<i64>) -> CsvCell {
    CsvCell(millis.map(format_time).unwrap_or_default())
}

pub(super) fn file(
    name: &str,
    header: impl IntoIterator<Item = impl ToString>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = CsvCell>>,
) -> HttpResult<Response> {
    // Excel reads UTF-8 only after a byte order mark. Quotes keep a cell whole where `;` is the separator.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::from("\u{feff}"));
    writer.write_record(header.into_iter().map(|title| text(title).0)).map_err(Failure::unavailable)?;
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| cell.0)).map_err(Failure::unavailable)?;
    }
    let name: String =
        name.chars().take(100).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    Ok((headers, writer.into_inner().map_err(Failure::unavailable)?).into_response())
}

#[cfg(test)]
mod tests {
    use featwatch::stats::{Notation, Scalar};

    use super::*;

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        for risky in ["=1+1", " +1", "-x", "@SUM(A1)", "\t=1", "\rx", "007", "1e5", "3-4"] {
            assert_eq!(text(risky).0, format!("'{risky}"));
        }
        assert_eq!(text("user.age").0, "user.age");
        assert_eq!(value(Some(&Scalar::Float(-1.5))).0, "-1.5");
        assert_eq!(value(Some(&Scalar::Bytes(b"-1.5".into(), Notation::Text))).0, "'-1.5");
        assert_eq!((count(None).0, count(Some(0)).0), (String::new(), "0".to_owned()));
    }
}
