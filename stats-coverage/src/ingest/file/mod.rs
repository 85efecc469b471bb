//! Ingesting files, folders and tables, so that the stream's counts mirror them.
//!
//! An ingest lists its sources (`inventory`), and leaves out the files that are as it last saw them. It compares the
//! start of each other file with the *marks* of those ingested before (`recognize`), and reads only what is new
//! (`addition`). That handles a file that has grown or moved.
//!
//! New records may still be old ones in another shape, as after a rerun or a compaction. So each hour has a ledger of
//! its files' *shares*, with which the new shares are compared (`overlap`). The verdict is carried out in one commit
//! (`publish`).

mod addition;
mod batch;
mod change;
mod entry;
mod folder;
mod input;
mod inventory;
mod known;
mod mirror;
mod overlap;
mod position;
mod publish;
mod recipe;
mod recognize;
mod source;
mod source_file;
mod table;
mod text;
