//! A file is known by its contents.

use std::io::Write;
use std::time::{Duration, SystemTime};

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_coverage::{IngestReport, Result, TimeRange};

use crate::harness::{HOURS, Harness, START, assert_says};
use crate::model::{csv, json_lines, records};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn again_renamed_or_gzipped_adds_nothing_grown_adds_the_rest_and_rotated_is_new() {
    for write in [json_lines, csv] {
        let harness = Harness::new().await;
        let mut all = records(1, 300, HOURS);
        all.sort_by_key(|record| record.ts);
        assert_eq!(harness.added(write(&all[..100])).await, 100);
        assert_eq!(harness.ingest("renamed", write(&all[..100])).await.unwrap().files_unchanged, 1);
        assert_eq!(harness.added(write(&all[..150])).await, 50);
        assert_eq!(harness.ingest("stale", write(&all[..100])).await.unwrap().copies, 1);
        assert_eq!(harness.added(gzip(&write(&all[..200]))).await, 50);
        assert_eq!(harness.added(write(&all[200..])).await, 100);
        assert_eq!(harness.ingest("archived", write(&all[..200])).await.unwrap().records, 0);
        harness.assert_holds(&all).await;
    }
}

#[tokio::test]
async fn a_file_ingested_at_any_length_while_it_is_written_ends_up_counted_once() {
    let all = records(2, 12, HOURS);
    for (seed, text) in [(1, json_lines(&all)), (2, csv(&all)), (3, csv(&all).replace('\n', "\r\n"))] {
        let harness = Harness::new().await;
        let mut random = fastrand::Rng::with_seed(seed);
        let first_line = text.find('\n').unwrap();
        // A CSV row cut just before its last cell is whole as far as anyone can tell; the next test has that case.
        let is_doubtful = |end: usize| text[..end].ends_with(',') && text[end..].starts_with(['1', '\r', '\n']);
        let line_ends = text.match_indices('\n').flat_map(|(at, _)| [at - 1, at, at + 1]);
        let mut ends: Vec<_> = line_ends.chain((0..40).map(|_| random.usize(first_line..text.len()))).collect();
        ends.retain(|end| *end >= first_line && !is_doubtful(*end));
        ends.sort();
        let mut waiting = 0;
        for end in ends {
            waiting += harness.ingest("log", &text[..end]).await.unwrap().lines_waiting;
        }
        harness.assert_holds(&all).await;
        assert!(waiting > 20, "{waiting}");
        assert_says(&harness.messages(), "it is unfinished, so it waits");
    }
}

#[tokio::test]
async fn a_doubtful_last_csv_line_is_taken_only_from_a_file_at_rest() {
    let harness = Harness::new().await;
    let path = harness.path("log.csv");
    let ingest = async || {
        let mut ingest = harness.stream.ingest(harness.options.clone()).unwrap();
        ingest.file(&path).await.and(ingest.finish().await)
    };
    let mut file = std::fs::File::create(&path).unwrap();
    write!(file, "ts,a,b\n{START},1,1\n{START},1,").unwrap();
    let finish_line = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        write!(&file, "1\n{START},1,").unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(5)).unwrap();
    };
    tokio::join!(ingest(), finish_line).0.unwrap();
    ingest().await.unwrap();
    assert_eq!((harness.covered("a").await, harness.covered("b").await), (3, 2));

    writeln!(file, "1").unwrap();
    assert_says(&ingest().await.unwrap_err().to_string(), "line 4: this line was stored when it looked finished");
}

#[tokio::test]
async fn an_edited_or_shortened_copy_is_refused_unless_declared_new() {
    let mut harness = Harness::new().await;
    let all = records(3, 100, HOURS);
    harness.added(json_lines(&all)).await;
    let edited = [&all[..50], &all[51..], &all[..5]].concat();
    for copy in [&edited[..], &all[..60], &all[..9]] {
        assert_says(&harness.ingest("copy", json_lines(copy)).await.unwrap_err().to_string(), "would count twice");
    }
    harness.assert_holds(&all).await;
    harness.options.as_new = true;
    for added in [104, 0] {
        assert_eq!(harness.ingest("copy", json_lines(&edited)).await.unwrap().records, added);
    }
}

#[tokio::test]
async fn a_file_with_a_malformed_record_stores_nothing_unless_skipping_is_allowed() {
    let mut harness = Harness::new().await;
    let all = records(4, 9000, HOURS);
    harness.options.buffer_bytes = 1;
    let text = format!(
        "{}\n{{\"ts\":{START},\"label\":2,\"stray\":1}}\n{}",
        json_lines(&all[..8900]),
        json_lines(&all[8900..])
    );
    assert_says(&harness.refusal(&text).await, "line 8902: the label \"2\" is not 0, 1, false or true");
    assert_says(&harness.answer().await.unwrap_err().to_string(), "no stream named");
    assert_eq!(harness.size().await.0, 2, "only the root and its names, which no one is shown");
    let rejects = std::fs::read_to_string(harness.path("bad.rejects.jsonl")).unwrap();
    let reject: serde_json::Value = serde_json::from_str(&rejects).unwrap();
    assert_eq!((&reject["line"], reject["record"].as_str()), (&8902.into(), text.lines().nth(8901)));

    harness.options.skip_bad = true;
    let report = harness.ingest("samples", &text).await.unwrap();
    assert_eq!((report.records, report.malformed), (9000, 1));
    harness.assert_holds(&all).await;
    assert!(!harness.stream.features().await.unwrap().contains(&"stray".into()));
}

#[tokio::test]
async fn records_past_the_retention_are_reported_and_can_be_added_later() {
    let harness = Harness::new().await;
    let all = records(5, 100, HOURS);
    harness.set_retention(3 * HOUR_MILLIS).await;
    let report = harness.ingest("samples", csv(&all)).await.unwrap();
    let old = all.iter().filter(|record| record.ts < HOURS.start + HOUR_MILLIS).count() as u64;
    assert_eq!((report.records, report.outside_retention, harness.added(csv(&all)).await), (100 - old, old, 0));
    harness.set_retention(DAY_MILLIS).await;
    assert_eq!((harness.added(csv(&all)).await, harness.added(csv(&all)).await), (old, 0));
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn a_cut_gzip_file_stores_nothing() {
    let harness = Harness::new().await;
    let bytes = gzip(&json_lines(&records(6, 2000, HOURS)));
    assert_says(&harness.refusal(&bytes[..bytes.len() - 100]).await, "cannot read");
    assert_eq!(harness.size().await.0, 0);
}

#[tokio::test]
async fn a_quote_that_is_never_closed_does_not_swallow_the_rows_after_it() {
    let harness = Harness::new().await;
    let text = format!("ts,note\n{START},a\n{START},\"b\n{START},c\n");
    assert_says(&harness.refusal(gzip(&text)).await, "at line 3, a quote is not closed");
    assert_eq!(harness.size().await.0, 0);
}

#[tokio::test]
async fn a_file_whose_hours_have_expired_is_still_known() {
    let harness = Harness::new().await;
    let all = records(7, 50, HOURS);
    harness.added(csv(&all)).await;
    harness.wait(100 * DAY_MILLIS).await;
    harness.stream.compact().await.unwrap();
    harness.stream.delete_hours(TimeRange { from: Some(harness.now()), to: None }).await.unwrap();
    assert_eq!(harness.added(csv(&all)).await, 0);
    harness.set_retention(200 * DAY_MILLIS).await;
    assert_eq!((harness.added(csv(&all)).await, harness.added(csv(&all)).await), (50, 0));
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn a_clock_that_is_a_year_ahead_deletes_nothing() {
    let mut harness = Harness::new().await;
    let all = records(7, 50, HOURS);
    harness.options.keep_millis = Some(7 * DAY_MILLIS);
    harness.added(csv(&all[..40])).await;
    harness.clock.advance(365 * DAY_MILLIS);
    let report = harness.ingest("late", csv(&all[40..])).await.unwrap();
    assert_eq!((report.records, report.outside_retention), (0, 10));
    harness.stream.compact().await.unwrap();
    harness.clock.advance(-365 * DAY_MILLIS);
    harness.assert_holds(&all[..40]).await;
    assert_eq!((harness.added(csv(&all[..40])).await, harness.added(csv(&all[40..])).await), (0, 10));
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn hours_that_expired_in_an_idle_store_are_there_once_after_a_longer_retention_and_an_ingest() {
    let harness = Harness::new().await;
    let all = records(7, 50, HOURS);
    harness.ingest("in/a.csv", csv(&all[..30])).await.unwrap();
    harness.clock.advance(100 * DAY_MILLIS);
    let recent = records(8, 10, harness.now() - HOUR_MILLIS..harness.now());
    harness.write("in/b.csv", csv(&all[30..40]));
    harness.write("in/c.csv", csv(&[&all[40..], &recent].concat()));
    assert_eq!(harness.mirror("in").await.unwrap().records, 10);
    harness.set_retention(200 * DAY_MILLIS).await;
    harness.mirror("in").await.unwrap();
    harness.assert_holds(&[all, recent].concat()).await;
}

#[tokio::test]
async fn an_endless_source_goes_on_when_its_rejects_cannot_be_written() {
    let mut harness = Harness::new().await;
    let all = records(8, 20, HOURS);
    harness.options.rejects = Some(harness.path("no such folder/rejects"));
    let lines = std::io::Cursor::new(json_lines(&all[..10]) + "{broken\n" + &json_lines(&all[10..]));
    let mut ingest = harness.stream.ingest(harness.options.clone()).unwrap();
    ingest.follow("pipe", lines, std::future::pending()).await.unwrap();
    assert_eq!(ingest.finish().await.unwrap().malformed, 1);
    assert_says(&harness.messages(), "cannot write the rejects file");
    harness.assert_holds(&all).await;
}

/// Writes the files and ingests them in one call. Gives the report, and the places of those that were refused.
async fn ingest_all(harness: &Harness, files: &[String], extension: &str) -> Result<(IngestReport, Vec<usize>)> {
    let paths: Vec<_> = (0..files.len()).map(|number| harness.path(&format!("{number}.{extension}"))).collect();
    paths.iter().zip(files).for_each(|(path, text)| std::fs::write(path, text).unwrap());
    let mut ingest = harness.stream.ingest(harness.options.clone())?;
    let mut outcomes = Vec::new();
    let settled = |outcome| {
        outcomes.push(outcome);
        Ok(())
    };
    ingest.files(&paths, settled).await?;
    assert_eq!(outcomes.len(), files.len());
    Ok((ingest.finish().await?, (0..files.len()).filter(|number| outcomes[*number].is_err()).collect()))
}

#[tokio::test]
async fn many_files_at_once_give_what_one_after_another_gives() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let all = records(seed, 400, HOURS);
        let mut together = Harness::new().await;
        let apart = Harness::new().await;
        together.options.buffer_bytes = [1, 4000, 1 << 20][random.usize(..3)];
        let mut start = 0;
        let mut file = || {
            start += 40;
            let write = [json_lines, csv][random.usize(..4) / 3];
            let broken = if random.usize(..6) == 0 { "{broken\n" } else { "" };
            write(&all[start..start + [20, 40][random.usize(..2)]]) + broken
        };
        let files: Vec<_> = (0..2 + seed % 8).map(|_| file()).collect();
        // The name alone has files read side by side.
        let (report, refused) = ingest_all(&together, &files, ["log", "parquet"][seed as usize % 2]).await.unwrap();
        let mut added = 0;
        for (number, text) in files.iter().enumerate() {
            let outcome = apart.ingest(&format!("{number}.log"), text).await;
            assert_eq!(outcome.is_err(), refused.contains(&number), "seed {seed}, file {number}");
            added += outcome.map_or(0, |report| report.records);
        }
        assert_eq!(
            (report.records, report.files + report.files_unchanged),
            (added, (files.len() - refused.len()) as u64)
        );
        assert_eq!(together.answer().await.ok(), apart.answer().await.ok(), "seed {seed}");
    }
}

#[tokio::test]
async fn many_files_count_once_wherever_their_ingest_is_killed() {
    let all = records(9, 200, HOURS);
    let files: Vec<_> = all.chunks(40).map(json_lines).collect();
    for calls in 0..40 {
        let harness = Harness::new().await;
        let (victim, connection) = harness.unreliable();
        connection.die_at(calls);
        ingest_all(&victim, &files, "log").await.ok();
        ingest_all(&harness, &files, "log").await.unwrap();
        harness.assert_holds(&all).await;
    }
}

#[tokio::test]
async fn files_together_have_their_own_limits() {
    let mut harness = Harness::new().await;
    harness.options.skip_bad = true;
    let file = |first: u32| {
        let records = (first..first + 600).map(|number| format!("{{\"ts\":{START},\"experiment\":{number}}}\n"));
        records.collect::<String>() + "{broken\n"
    };
    let (report, _) = ingest_all(&harness, &[file(0), file(600), file(1200)], "log").await.unwrap();
    assert_eq!((report.records, report.malformed, report.files_unchanged), (1800, 3, 0));
    assert_eq!(std::fs::read_to_string(harness.path("bad.rejects.jsonl")).unwrap().lines().count(), 3);
}
