//! Seeded random histories of what is done upstream, with ingests and kills in between. Each must end in the counts
//! of an oracle that follows the records themselves, or in a refusal that has stored nothing of the doubtful files.

use std::collections::BTreeMap;
use std::io::Write;

use kvstore_api::HOUR_MILLIS;
use stats_core::Hint;

use crate::harness::{Harness, START};
use crate::model::{Record, csv, expected, json_lines, parquet, records};

const LOG: &str = "in/logs/app.log";
const FIRST_TIME: i64 = START - 30 * HOUR_MILLIS;

struct Upstream {
    harness: Harness,
    random: fastrand::Rng,
    /// Whether times are in whole seconds, so that different records often share one.
    is_coarse: bool,
    now: i64,
    names: u32,
    /// The files that exist, each with whether an ingest has seen all its records as they are.
    files: BTreeMap<String, (Vec<Record>, bool)>,
    /// The records of deleted files, which the stream keeps.
    deleted: Vec<Record>,
    /// The files that were deleted since the last ingest.
    just_deleted: Vec<String>,
    steps: Vec<String>,
}

impl Upstream {
    fn new_records(&mut self) -> Vec<Record> {
        let span = [2 * 60_000, 20 * 60_000, 100 * 60_000][self.random.usize(..3)];
        let count = [12, 40, 150][self.random.usize(..3)];
        let mut new = records(self.random.u64(..), count, self.now..self.now + span);
        new.iter_mut().filter(|_| self.is_coarse).for_each(|record| record.ts -= record.ts % 1000);
        new.sort_by_key(|record| record.ts);
        self.now += span;
        new
    }

    fn new_name(&mut self, folder: &str) -> String {
        self.names += 1;
        let extension = ["parquet", "parquet", "jsonl", "csv", "jsonl.gz"][self.random.usize(..5)];
        format!("{folder}/part-{}.{extension}", self.names)
    }

    fn write(&mut self, name: String, records: Vec<Record>) {
        let bytes = match name.rsplit('.').next() {
            Some("parquet") => parquet(&records),
            Some("csv") => csv(&records).into(),
            Some("gz") => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(json_lines(&records).as_bytes()).unwrap();
                encoder.finish().unwrap()
            }
            _ => json_lines(&records).into(),
        };
        self.steps.push(format!("  {name}: {} records", records.len()));
        self.harness.write(&name, bytes);
        self.files.insert(name, (records, false));
    }

    fn take(&mut self, name: &str) -> Vec<Record> {
        self.steps.push(format!("  {name}: gone"));
        self.harness.remove(name);
        self.files.remove(name).unwrap().0
    }

    /// A job's folder and its files, if there is any.
    fn some_job(&mut self) -> Option<(String, Vec<String>)> {
        let of_jobs: Vec<_> = self.files.keys().filter(|name| name.contains("/job")).cloned().collect();
        let folder = self.random.choice(&of_jobs)?.rsplit_once('/')?.0.to_owned();
        let names = of_jobs.into_iter().filter(|name| name.starts_with(&format!("{folder}/"))).collect();
        Some((folder, names))
    }

    fn write_parts(&mut self, folder: &str, mut records: Vec<Record>) {
        if self.random.bool() {
            self.random.shuffle(&mut records);
        }
        for part in records.chunks(records.len().div_ceil(self.random.usize(1..4))) {
            let name = self.new_name(folder);
            self.write(name, part.to_vec());
        }
    }

    fn step(&mut self) -> Option<()> {
        let kind = *self.random.choice(&[
            "append",
            "rotate",
            "job",
            "job",
            "rerun",
            "compact",
            "concatenate",
            "correct",
            "delete",
        ])?;
        self.steps.push(kind.to_owned());
        match kind {
            "append" => {
                let old = self.files.get(LOG).map(|(records, _)| records.clone()).unwrap_or_default();
                let new = self.new_records();
                self.write(LOG.to_owned(), [old, new].concat());
            }
            "rotate" => {
                self.files.get(LOG)?;
                let records = self.take(LOG);
                self.names += 1;
                let ending = ["", ".gz"][self.random.usize(..2)];
                self.write(format!("{LOG}.{}{ending}", self.names), records);
            }
            "job" => {
                // A job writes hours of its own, as into a partition.
                self.now += HOUR_MILLIS * i64::from(self.random.bool());
                let records = self.new_records();
                self.write_parts(&format!("in/job{}", self.names), records);
            }
            "rerun" => {
                let (folder, names) = self.some_job()?;
                // The folder would then be just what a rerun with fewer records leaves, and that replaces them all.
                if self.just_deleted.iter().any(|name| name.starts_with(&format!("{folder}/"))) {
                    return None;
                }
                let mut records: Vec<_> = names.iter().flat_map(|name| self.take(name)).collect();
                if self.random.bool() {
                    records.iter_mut().step_by(3).for_each(|record| _ = record.features.remove("f0"));
                    records.truncate(records.len() - records.len() / 20);
                }
                self.write_parts(&folder, records);
            }
            "compact" | "concatenate" => {
                let (folder, mut names) = self.some_job()?;
                if kind == "concatenate" {
                    names
                        .extend(self.some_job()?.1.into_iter().filter(|name| !name.starts_with(&format!("{folder}/"))));
                }
                let records = names.iter().flat_map(|name| self.take(name)).collect();
                let name = self.new_name(&folder);
                self.write(name, records);
            }
            "correct" => {
                let (name, (mut records, _)) = self.random.choice(self.files.clone())?;
                let record = self.random.usize(..records.len());
                records[record].features.clear();
                self.write(name, records);
            }
            _ => {
                let seen = self.files.iter().filter(|(_, (_, is_seen))| *is_seen).map(|(name, _)| name.clone());
                let name = self.random.choice(seen.collect::<Vec<_>>())?;
                let records = self.take(&name);
                self.deleted.extend(records);
                self.just_deleted.push(name);
            }
        }
        Some(())
    }

    fn oracle(&self) -> Vec<Record> {
        self.files.values().flat_map(|(records, _)| records).chain(&self.deleted).cloned().collect()
    }
}

/// Returns how many ingests the history had, and whether it ended in a refusal.
async fn follow(seed: u64) -> (usize, bool) {
    let mut upstream = Upstream {
        harness: Harness::new().await,
        random: fastrand::Rng::with_seed(seed),
        is_coarse: seed.is_multiple_of(2),
        now: FIRST_TIME,
        names: 0,
        files: BTreeMap::new(),
        deleted: Vec::new(),
        just_deleted: Vec::new(),
        steps: Vec::new(),
    };
    let first = upstream.new_records();
    upstream.write(LOG.to_owned(), first);
    let ingests = 8;
    for ingest in 0..ingests {
        (0..upstream.random.usize(1..4)).for_each(|_| _ = upstream.step());
        if upstream.random.bool() {
            let (victim, connection) = upstream.harness.unreliable();
            connection.die_at(upstream.random.i64(0..40));
            victim.mirror("in").await.ok();
        }
        upstream.steps.push("INGEST".to_owned());
        let story = format!("seed {seed}:\n{}", upstream.steps.join("\n"));
        if let Err(refusal) = upstream.harness.mirror("in").await {
            let is_clear = refusal.hints().contains(&Hint::ChooseOverlap);
            assert!(is_clear, "{refusal}; {story}");
            return (ingest + 1, true);
        }
        let (found, wanted) = (upstream.harness.answer().await.unwrap(), expected(&upstream.oracle()));
        let first_difference = found.iter().zip(&wanted).find(|(found, wanted)| found != wanted);
        assert!(found == wanted, "{first_difference:?}; {story}");
        upstream.files.values_mut().for_each(|(_, is_seen)| *is_seen = true);
        upstream.just_deleted.clear();
    }
    (ingests, false)
}

async fn follow_all(seeds: impl Iterator<Item = u64>) {
    let mut ingests = 0;
    let mut refusals = 0;
    for seed in seeds {
        let (count, is_refused) = follow(seed).await;
        ingests += count;
        refusals += usize::from(is_refused);
    }
    println!("{refusals} refusals in {ingests} ingests");
    assert!(25 * refusals <= ingests, "a refusal must be the exception");
}

#[tokio::test(flavor = "multi_thread")]
async fn any_upstream_history_ends_in_the_oracles_counts_or_a_clear_refusal() {
    // In the last three, a rerun lacks an hour's few records, shares a time with a deleted file, or keeps little of a file.
    follow_all((0..24).chain([84, 283, 618])).await;
}

#[tokio::test]
async fn a_refused_file_leaves_its_hour_as_it_was_while_another_file_is_added() {
    let harness = Harness::new().await;
    let of_hour =
        |seed, hour: i64| records(seed, 50, FIRST_TIME + hour * HOUR_MILLIS..FIRST_TIME + (hour + 1) * HOUR_MILLIS);
    let (first, doubtful, later) = (of_hour(1, 0), of_hour(2, 0), of_hour(3, 2));
    harness.write("in/job0/a.jsonl", json_lines(&first));
    harness.mirror("in").await.unwrap();
    harness.remove("in/job0/a.jsonl");
    harness.write("in/job0/b.jsonl", json_lines(&doubtful));
    harness.write("in/job1/a.jsonl", json_lines(&later));
    let kept = [first, later].concat();
    for _ in 0..2 {
        assert!(harness.mirror("in").await.unwrap_err().hints().contains(&Hint::ChooseOverlap));
        harness.assert_holds(&kept).await;
    }
}

mod long {
    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "takes minutes"]
    async fn many_upstream_histories() {
        super::follow_all(24..600).await;
    }
}
