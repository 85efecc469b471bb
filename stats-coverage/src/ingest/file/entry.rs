//! The ways to give an ingest files, tables, pipes and Arrow batches.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatchReader;
use parking_lot::Mutex;
use stats_core::{Error, Result};
use stats_lake::Catalog;

use super::input::InputFile;
use super::inventory::Source;
use super::source::unreadable;
use super::source_file::{Access, SourceFile};
use crate::cpu;
use crate::ingest::Ingest;

impl Ingest {
    /// Ingests a JSON Lines or CSV file, plain or compressed with gzip or zstd, or a Parquet file. It may also be
    /// anything else that [`Self::files`] takes. The first file that is refused is the error.
    pub async fn file(&mut self, path: &Path) -> Result<()> {
        self.files(&[path.to_owned()], |outcome| outcome).await
    }

    /// Makes the stream mirror files, folders, and Iceberg or Delta tables, each given by a path or a bucket's
    /// URL. It is far faster than [`Self::file`] for each, and only files given together can replace others together.
    ///
    /// `on_outcome` is called for each file in turn, with the error if it was refused. It can end the ingest by
    /// returning an error, though later files may have been published with that one.
    pub async fn files(
        &mut self,
        paths: &[PathBuf],
        mut on_outcome: impl FnMut(Result<()>) -> Result<()> + Send,
    ) -> Result<()> {
        let mut sources = Vec::new();
        for path in paths {
            let is_pipe = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
            sources.push(if is_pipe {
                let name = path.display().to_string();
                spooled(&name, File::open(path).map_err(|error| unreadable(&name, error))?).await?
            } else {
                Source::At(path.clone())
            });
        }
        self.mirror(&sources, &mut on_outcome).await
    }

    /// As [`Self::files`], for the table that is called `name` in the catalog at that URL.
    pub async fn table(
        &mut self,
        catalog_url: &str,
        name: &str,
        mut on_outcome: impl FnMut(Result<()>) -> Result<()> + Send,
    ) -> Result<()> {
        let catalog = Catalog::connect(catalog_url).await?;
        self.mirror(&[Source::InCatalog(&catalog, name)], &mut on_outcome).await
    }

    /// Ingests all that `reader` gives as one finished file, which it first copies to the temporary folder.
    pub async fn reader(&mut self, name: &str, reader: impl Read + Send + 'static) -> Result<()> {
        self.mirror(&[spooled(name, reader).await?], &mut |outcome| outcome).await
    }

    /// Ingests Arrow batches, by the same rules as a Parquet file: all of them are published together, or none is.
    ///
    /// `source_id` identifies these very rows, such as a partition with its version. The stream remembers it, so giving
    /// the same id again adds nothing, whatever the batches hold. Only hours that have since been deleted are added
    /// again.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// use stats_coverage::arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
    /// use stats_coverage::{IngestOptions, Stream};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let clock = kvstore_api::ManualClock::at(1_754_010_000_000);
    /// # let stream = Stream::new(Arc::new(kvstore_api::Store::in_memory(Arc::new(clock)).await?), "clicks")?;
    /// let times: ArrayRef = Arc::new(Int64Array::from(vec![1_754_006_400, 1_754_006_401]));
    /// let ages: ArrayRef = Arc::new(Int64Array::from(vec![Some(31), None]));
    /// let batch = RecordBatch::try_from_iter([("ts", times), ("age", ages)])?;
    ///
    /// let mut ingest = stream.ingest(IngestOptions::default())?;
    /// for _ in 0..2 {
    ///     let batches = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
    ///     ingest.batches("clicks/2025-08-01", batches).await?;
    /// }
    /// assert_eq!(ingest.finish().await?.records, 2);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn batches(&mut self, source_id: &str, batches: impl RecordBatchReader + Send + 'static) -> Result<()> {
        if source_id.is_empty() {
            return Err(Error::invalid("the id of a source of Arrow batches must not be empty"));
        }
        let source = SourceFile::without_place(source_id, Access::Batches(Mutex::new(Some(Box::new(batches)))));
        self.mirror(&[Source::Given(source.into())], &mut |outcome| outcome).await
    }
}

async fn spooled(name: &str, reader: impl Read + Send + 'static) -> Result<Source<'static>> {
    let input = cpu::run(move || InputFile::spool(reader)).await.map_err(|error| unreadable(name, error))?;
    Ok(Source::Given(SourceFile::without_place(name, Access::Spooled(input.into())).into()))
}
