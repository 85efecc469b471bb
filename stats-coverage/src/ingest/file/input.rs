//! Opening a file and telling its format from its contents.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;

use flate2::read::MultiGzDecoder;
use stats_lake::csv::{self, MAX_TITLE_LINES, filled_lines};
use xxhash_rust::xxh3::xxh3_64;

use crate::ingest::IngestOptions;
use crate::ingest::parse::CsvHeader;
use crate::limits::MAX_RECORD_BYTES;
use crate::names;

/// How much of a file is read at a time to tell its format.
const OPENING_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Codec {
    None,
    Gzip,
    Zstd,
}

/// An open file. It stays the same file when its path is rotated.
pub(super) struct InputFile {
    pub file: File,
    codec: Codec,
    /// Whether more may still be written to it.
    pub may_grow: bool,
}

pub(super) enum FileFormat {
    Empty,
    Parquet,
    Text(Box<TextLayout>),
}

#[derive(Clone)]
pub(super) struct TextLayout {
    /// `None` for JSON Lines.
    pub csv: Option<CsvHeader>,
    pub line_end: u8,
    /// Where the records start.
    pub body: usize,
    /// Lines above the header that are not blank.
    pub titles: usize,
}

/// What the start of a file tells.
pub(super) struct Opening {
    pub format: FileFormat,
    /// A hash of the first record, or of the start of a Parquet file.
    pub head: u64,
    /// The first 4 KiB.
    pub bytes: Vec<u8>,
}

impl InputFile {
    /// Copies all that `reader` gives to the temporary folder, as one finished file.
    pub(super) fn spool(mut reader: impl Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut reader, &mut file)?;
        Self::new(file, false)
    }

    pub(super) fn new(mut file: File, may_grow: bool) -> io::Result<Self> {
        let mut magic = Vec::new();
        file.rewind()?;
        (&file).take(4).read_to_end(&mut magic)?;
        let codec = match magic[..] {
            [0x1f, 0x8b, ..] => Codec::Gzip,
            // Parallel compressors start with a frame that is to be skipped.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Codec::Zstd,
            _ => Codec::None,
        };
        Ok(Self { file, codec, may_grow: may_grow && codec == Codec::None })
    }

    /// The contents from the start, decompressed.
    pub(super) fn contents(&self) -> io::Result<Box<dyn Read + '_>> {
        let mut file = &self.file;
        file.rewind()?;
        Ok(match self.codec {
            Codec::None => Box::new(file),
            Codec::Gzip => Box::new(MultiGzDecoder::new(file)),
            Codec::Zstd => Box::new(zstd::Decoder::new(file)?),
        })
    }

    pub(super) fn opening(&self, options: &IngestOptions) -> Result<Opening, String> {
        let mut start = Vec::new();
        let limit = 2 * MAX_RECORD_BYTES as u64;
        let mut contents = self.contents().map_err(|error| error.to_string())?.take(limit);
        // Enough for the titles, the header and the first record.
        while start.len() < 4096 || memchr::memchr2_iter(b'\n', b'\r', &start).count() < 2 * (MAX_TITLE_LINES + 3) {
            if (&mut contents).take(OPENING_BYTES as u64).read_to_end(&mut start).map_err(|error| error.to_string())?
                == 0
            {
                break;
            }
        }
        let bytes = start[..start.len().min(4096)].to_vec();
        let (format, head) = match &start[..] {
            [b'P', b'A', b'R', b'1', ..] if self.codec != Codec::None => {
                return Err("it is compressed Parquet; decompress it first".into());
            }
            [b'P', b'A', b'R', b'1', ..] => (FileFormat::Parquet, 0..bytes.len()),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err("it is UTF-16 text; save it as UTF-8".into()),
            [b'P', b'K', 3, 4, ..] => {
                return Err("it is a zip archive or a workbook; unpack it, or save it as CSV".into());
            }
            [0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', b'1'..=b'9', b'1', ..] => {
                return Err(
                    "it is compressed, but not with gzip or zstd; decompress it, or pipe it to standard input".into()
                );
            }
            _ => text_format(&start, options)?,
        };
        Ok(Opening { format, head: xxh3_64(&start[head]), bytes })
    }
}

/// Returns the format and the bytes that identify the file.
fn text_format(start: &[u8], options: &IngestOptions) -> Result<(FileFormat, Range<usize>), String> {
    let fields = &options.fields;
    let after_mark = csv::start_of_content(start);
    let line_end = csv::line_end(start);
    let lines: Vec<_> = filled_lines(start, after_mark, line_end).take(MAX_TITLE_LINES + 1).collect();
    let Some(first) = lines.first() else { return Ok((FileFormat::Empty, 0..0)) };
    let first_text = start[first.clone()].trim_ascii_start();
    if first_text.starts_with(b"[") && matches!(first_text[1..].trim_ascii_start().first(), None | Some(b'{' | b']')) {
        return Err("it is one JSON array; write one object a line (JSON Lines), as `jq -c '.[]'` does".into());
    }
    if first_text == b"{" && lines.len() > 1 {
        return Err("its JSON objects span several lines; write one a line (JSON Lines), as `jq -c .` does".into());
    }
    // It is JSON Lines if an object comes before any CSV header.
    let first_object = lines.iter().find(|line| start[(*line).clone()].trim_ascii_start().starts_with(b"{"));
    let header = if first_object == Some(first) { None } else { CsvHeader::find(start, fields) };
    if let Some(header) = header.filter(|header| first_object.is_none_or(|object| header.line.start < object.start)) {
        // The last cell of the first record may still be growing, so it is no part of the file's identity.
        let last_cell = |record: Range<usize>| {
            memchr::memrchr(header.separator, &start[record.clone()]).map(|at| record.start + at)
        };
        let head_end = filled_lines(start, header.end, line_end).next().and_then(last_cell).unwrap_or(header.line.end);
        let last_line_end = memchr::memrchr(line_end, start).filter(|_| start.len() >= OPENING_BYTES);
        let sample = start.get(header.end..last_line_end.unwrap_or(start.len())).unwrap_or_default();
        let csv = Some(CsvHeader::new(&header, sample, options)?);
        return Ok((
            FileFormat::Text(TextLayout { csv, line_end, body: header.end, titles: header.title_lines }.into()),
            0..head_end,
        ));
    }
    if let Some(object) = first_object {
        return Ok((
            FileFormat::Text(TextLayout { csv: None, line_end, body: after_mark, titles: 0 }.into()),
            0..object.end,
        ));
    }
    Err(format!(
        "it is not JSON Lines or Parquet, and as CSV it has no header with the column {:?} for the time \
         (it starts {:?}); name the time field",
        fields.time,
        names::excerpt(&String::from_utf8_lossy(first_text))
    ))
}
