//! Records in a Parquet file. The presence of flat features is read apart, mostly without decoding their values.

use std::sync::Arc;

use stats_core::Result;
use stats_lake::RecordView;
use stats_lake::parquet::{RecordFile, RecordFooter, RowSpan};
use stats_lake::storage::Object;
use stats_lake::work::without_panic;

use super::arrow::{PieceRows, parse_piece};
use super::arrow_schema::RecordSchema;
use crate::bits;
use crate::ingest::piece::{ParseRules, ParsedPiece};
use crate::segment::FeatureBitmaps;

pub(in crate::ingest) struct ParquetRecords {
    file: RecordFile,
    pub schema: RecordSchema,
    /// If it is a table's file.
    view: Option<Arc<RecordView>>,
}

impl ParquetRecords {
    pub(in crate::ingest) fn open(object: Object, view: Option<Arc<RecordView>>, rules: &ParseRules) -> Result<Self> {
        without_panic(|| {
            let footer = RecordFooter::read(object)?;
            let renamed = view.as_ref().map(|view| view.rename(footer.schema()));
            let schema = RecordSchema::new(renamed.as_ref().unwrap_or(footer.schema()), rules)?;
            Ok(Self { file: footer.into_file(&schema.decoded_columns)?, schema, view })
        })
    }

    /// Cuts the file into pieces, which can be parsed side by side.
    pub(in crate::ingest) fn pieces(&self) -> impl Iterator<Item = RowSpan> {
        self.file.spans(self.schema.piece_rows())
    }

    pub(in crate::ingest) fn parse(&self, piece: &RowSpan, rules: &ParseRules) -> Result<ParsedPiece> {
        without_panic(|| {
            let flat = self.flat_presence(piece)?;
            let mut rows = PieceRows { before: piece.rows_before(), count: piece.count(), deleted: Vec::new() };
            if let Some(view) = &self.view {
                let positions = rows.before..rows.before + rows.count as u64;
                view.deleted_in(positions).for_each(|row| bits::insert(&mut rows.deleted, row));
            }
            parse_piece(&self.schema, &flat, self.file.batches(piece)?, &rows, rules)
        })
    }

    fn flat_presence(&self, piece: &RowSpan) -> Result<FeatureBitmaps> {
        let mut flat = FeatureBitmaps::new(self.schema.named.len(), piece.count());
        let mut read_presence = self.file.presence(piece);
        for feature in &self.schema.flat {
            read_presence(feature.column, flat.column_mut(feature.bit))?;
        }
        Ok(flat)
    }
}
