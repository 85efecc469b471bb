//! What a user can do about an error or a note.

use std::fmt;

/// A remedy, without words. The command line words it as a flag, the jar as a method, and the schedule as a key of
/// `featwatch.yaml`. Its own `Display` is the wording for a Rust program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Name the column that places a table's rows in time.
    ChooseTimeColumn,
    /// Give a catalog, if the table was meant as a name in one.
    GiveCatalog,
    /// Store the table under another name, or take the name from the table that has it.
    RenameOrReplace,
    /// Give the Iceberg metadata file that is current, or the table's catalog.
    NameCurrentMetadata,
    /// Make the store keep cells for longer.
    LengthenRetention,
    /// Make the store keep more cells in a month.
    RaiseCellCap,
    /// Import only what the store keeps.
    ImportPartly,
    /// Store a file's good records although others are bad.
    SkipBadRecords,
    /// Move past Kafka messages although none of them can be read.
    SkipMessages,
    /// Say which labels are positive and which are negative.
    DefineLabels,
    /// Say which words stand for a missing value in CSV.
    ChooseNullValues,
    /// Count a file although it starts like one that was ingested before.
    IngestAsNew,
    /// Say whether new files replace the earlier ones of their hours, or add to them.
    ChooseOverlap,
    /// Read files again although options that they were ingested with are missing.
    ReadWithFewerOptions,
    /// Say where the schemas of Kafka's messages are.
    GiveSchemaRegistry,
    /// Go on from Kafka's earliest offset although messages were lost.
    AcceptLoss,
    /// Put a table or a stream into the empty store.
    CollectFirst,
    /// Compute a table's statistics without a store.
    Inspect,
    /// List the tables in the store.
    ListTables,
    /// List the histories that were set aside under a table's name.
    ListSetAside,
    /// Read a history that was set aside.
    ShowSetAside {
        /// The table's name in the store.
        table: String,
        /// Which of its earlier histories, from 1.
        number: usize,
    },
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ChooseTimeColumn => "choose the column with `ScanOptions::time_column`",
            Self::GiveCatalog => "a name in a catalog needs the catalog's URL",
            Self::RenameOrReplace => "choose another `CollectOptions::name`, or set `CollectOptions::replace`",
            Self::NameCurrentMetadata => "open the current metadata file itself, or the table in its catalog",
            Self::LengthenRetention => "`Store::set_retention` lengthens the retention",
            Self::RaiseCellCap => "`Store::set_retention` raises the cap",
            Self::ImportPartly => "`ImportOptions::partial` imports the rest",
            Self::SkipBadRecords => "`IngestOptions::skip_bad` stores the good records",
            Self::SkipMessages => "if they are of no use, `IngestOptions::skip_bad` moves past them",
            Self::DefineLabels => "`Spellings::labels` says which labels are positive",
            Self::ChooseNullValues => "`Spellings::null_values` lists the words for a missing value, and may be empty",
            Self::IngestAsNew => "`IngestOptions::as_new` counts the file anyway",
            Self::ChooseOverlap => "`IngestOptions::overlap` says whether to replace or to add, and is remembered",
            Self::ReadWithFewerOptions => "`Overlap::Replace` reads the files again without them",
            Self::GiveSchemaRegistry => "the setting `schema.registry.url` says where the schemas are",
            Self::AcceptLoss => "`KafkaSource::accept_loss` goes on from the earliest offset",
            Self::CollectFirst => "collect a table or ingest samples first",
            Self::Inspect => "`Table::inspect` computes them without a store",
            Self::ListTables => "`Reader::tables` lists the tables",
            Self::ListSetAside => "`TableRecord::set_aside` lists them",
            Self::ShowSetAside { number, .. } => return write!(f, "`Query::replaced` reads it as number {number}"),
        })
    }
}
