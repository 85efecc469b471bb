//! Kills and a full disk: nothing acknowledged is lost or doubled, and the next run recovers by itself.

mod cluster;
mod full_disk;
mod long;

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use featwatch::kvstore::{Clock, SystemClock};
use featwatch::tables::write_sample_table;
use serde_json::Value;

use crate::coverage::samples::lines;
use crate::sandbox::Sandbox;

const COLLECT: [&str; 2] = ["collect", "users"];
const INGEST: [&str; 5] = ["coverage", "ingest", "samples.jsonl", "--stream", "s"];
const COMPACT: [&str; 2] = ["coverage", "compact"];

/// The folder `users`, a Parquet table whose files come and go.
struct Lake {
    /// Oldest first, each with one file that stays.
    partitions: Vec<PathBuf>,
    added: Vec<PathBuf>,
}

impl Lake {
    fn new(sandbox: &Sandbox) -> Self {
        write_sample_table(&sandbox.path("sample"), SystemClock.now_millis()).unwrap();
        fs::rename(sandbox.path("sample/data"), sandbox.path("users")).unwrap();
        let mut partitions: Vec<_> = sandbox.path("users").read_dir().unwrap().map(|e| e.unwrap().path()).collect();
        partitions.sort();
        Self { partitions, added: Vec::new() }
    }

    /// Adds a file to some partitions, and removes an earlier one from others.
    fn change(&mut self, random: &mut fastrand::Rng) {
        for _ in 0..random.usize(1..4) {
            if random.bool() && !self.added.is_empty() {
                fs::remove_file(self.added.swap_remove(random.usize(..self.added.len()))).unwrap();
            } else {
                let partition = random.choice(&self.partitions).unwrap();
                self.added.push(partition.join(format!("{}.parquet", random.u64(..))));
                fs::copy(partition.join("00000.parquet"), self.added.last().unwrap()).unwrap();
            }
        }
    }
}

/// The counts of each period, as `command` gives them for `users`.
fn counts(sandbox: &Sandbox, command: &str) -> Vec<[Value; 3]> {
    let figures = |period: &Value| ["ts", "rows", "nulls"].map(|name| period[name].clone());
    sandbox.json(&[command, "users"])["partitions"].as_array().unwrap().iter().map(figures).collect()
}

fn append_samples(sandbox: &Sandbox, numbers: Range<u64>) {
    let mut file = File::options().create(true).append(true).open(sandbox.path("samples.jsonl")).unwrap();
    file.write_all(lines(numbers).as_bytes()).unwrap();
}
