//! Ingesting files. Each adds only what no earlier ingest of the same contents has added.
//!
//! A file is known by its contents, never by its name, so it may be renamed, rotated or compressed. Its *head* is a
//! hash of its first record. For each file the stream keeps a *mark*, with that head and the length and hash of what
//! was ingested. A file that starts with all the bytes of a mark has grown, and only the rest is read.

mod addition;
mod arrow;
mod folder;
mod input;
mod marks;
mod position;
mod publish;
mod source;
mod text;
