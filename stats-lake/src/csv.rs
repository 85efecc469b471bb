//! Finding the header of a CSV file, as people and spreadsheets save it.
//!
//! Such a file does not say what separates its cells, and it may have a title and notes above its header. So the caller
//! says what a header must contain, and [`find_header`] tries each of the first lines with each usual separator.
//!
//! ```
//! use stats_lake::csv::find_header;
//!
//! let text = b"Sales, by day\n\nts;value\n2025-08-01;1,5\n";
//! let header = find_header(text, |cells| cells.iter().any(|cell| cell == b"ts")).unwrap();
//! assert_eq!((header.separator, header.title_lines), (b';', 1));
//! assert_eq!(&text[header.end..], b"2025-08-01;1,5\n");
//! ```

use std::io::Read;
use std::ops::Range;

use ::csv::ReaderBuilder;
pub use ::csv::{ByteRecord, Reader, StringRecord};

/// The separators that are tried, the most usual first.
pub const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many lines that are not blank may stand above the header.
pub const MAX_TITLE_LINES: usize = 20;

/// A header, and where it stands in the text.
#[derive(Clone, Debug)]
pub struct Header {
    /// What separates the cells.
    pub separator: u8,
    /// Its cells, without their quotes but with any space around them.
    pub cells: ByteRecord,
    /// How many lines above it are not blank.
    pub title_lines: usize,
    /// Its first line, without trailing space. It has more lines only if a quoted cell has a line break.
    pub line: Range<usize>,
    /// Where it ends and the rows begin.
    pub end: usize,
}

/// The first line that `is_header` accepts. If it does so under several separators, the one with the most cells wins.
pub fn find_header(text: &[u8], is_header: impl Fn(&ByteRecord) -> bool) -> Option<Header> {
    let lines = filled_lines(text, start_of_content(text), line_end(text));
    lines.take(MAX_TITLE_LINES + 1).enumerate().find_map(|(title_lines, line)| {
        let headers = SEPARATORS.into_iter().filter_map(|separator| {
            let mut reader = reader(&text[line.start..], separator);
            let mut cells = ByteRecord::new();
            reader.read_byte_record(&mut cells).ok()?;
            let end = line.start + reader.position().byte() as usize;
            is_header(&cells).then(|| Header { separator, cells, title_lines, line: line.clone(), end })
        });
        headers.reduce(|best, next| if next.cells.len() > best.cells.len() { next } else { best })
    })
}

/// Reads every row of `text` as it is: it takes none for a header, and lets rows have any number of cells.
pub fn reader<R: Read>(text: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

/// Where the text starts, after any byte order mark.
pub fn start_of_content(text: &[u8]) -> usize {
    const MARK: &[u8] = "\u{feff}".as_bytes();
    if text.starts_with(MARK) { MARK.len() } else { 0 }
}

/// The byte that ends lines: a line feed, unless the text has only carriage returns, as old Mac programs write it.
pub fn line_end(text: &[u8]) -> u8 {
    if !text.contains(&b'\n') && text.trim_ascii_end().contains(&b'\r') { b'\r' } else { b'\n' }
}

/// The lines of `text` from `start` on that are not blank, each without trailing space.
pub fn filled_lines(text: &[u8], mut start: usize, line_end: u8) -> impl Iterator<Item = Range<usize>> {
    let lines = text[start..].split(move |byte| *byte == line_end).map(move |line| {
        let range = start..start + line.trim_ascii_end().len();
        start += line.len() + 1;
        range
    });
    lines.filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(text: &str) -> Option<Header> {
        find_header(text.as_bytes(), |cells| cells.iter().any(|cell| cell == b"ts"))
    }

    #[test]
    fn a_header_is_found_under_any_separator_line_end_and_title() {
        for separator in SEPARATORS.map(char::from) {
            for end in ["\n", "\r\n", "\r"] {
                for (title, title_lines) in [("", 0), ("\u{feff}", 0), ("5\" disks, ts included\n\n by day\n", 2)] {
                    let text = format!("{title}a{separator}\"ts\"\n1{separator}2\n").replace('\n', end);
                    let found = header(&text).unwrap();
                    assert_eq!((char::from(found.separator), found.title_lines), (separator, title_lines), "{text:?}");
                    assert_eq!(found.cells, ["a", "ts"][..]);
                    assert_eq!(text[found.end..].trim(), format!("1{separator}2"));
                }
            }
        }
    }

    #[test]
    fn the_separator_with_the_most_cells_wins_and_a_tie_goes_to_the_comma() {
        assert_eq!(header("ts,a;b;ts\n").unwrap().separator, b';');
        assert_eq!(header("ts\n").unwrap().separator, b',');
    }

    #[test]
    fn a_header_below_too_many_titles_is_not_found() {
        let below = |titles| header(&format!("{}ts,a\n", "title\n".repeat(titles)));
        assert!(below(MAX_TITLE_LINES).is_some() && below(MAX_TITLE_LINES + 1).is_none() && header("").is_none());
    }
}
