//! Counts mirror the source, whatever is done to its files.

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_core::Hint;
use stats_coverage::{IngestReport, Overlap, TimeRange};

use crate::harness::{HOURS, Harness, START, assert_says};
use crate::model::{Record, csv, expected, json_lines, parquet, records};

const LAST_HOUR: std::ops::Range<i64> = START - HOUR_MILLIS..START;

fn in_order(seed: u64, count: usize, times: std::ops::Range<i64>) -> Vec<Record> {
    let mut all = records(seed, count, times);
    all.sort_by_key(|record| record.ts);
    all
}

/// Makes these the only files of the folder `in/hour`.
fn rewrite(harness: &Harness, files: &[(&str, &[Record])]) {
    std::fs::remove_dir_all(harness.path("in/hour")).ok();
    files.iter().for_each(|(name, records)| harness.write(&format!("in/hour/{name}.parquet"), parquet(records)));
}

fn changes(report: IngestReport) -> [u64; 3] {
    [report.records, report.replaced, report.removed]
}

#[tokio::test]
async fn the_same_records_add_nothing_however_they_are_split_ordered_or_named() {
    let harness = Harness::new().await;
    let all = in_order(1, 600, HOURS);
    let others = records(2, 200, HOURS);
    let reversed: Vec<_> = all.iter().rev().cloned().collect();
    harness.write("in/others.jsonl", json_lines(&others));
    rewrite(&harness, &[("0", &all[..300]), ("1", &all[300..])]);
    harness.mirror("in").await.unwrap();
    for files in
        [&[("0", &all[..100]), ("1", &all[100..])][..], &[("one", &reversed)], &[("a", &all[..7]), ("b", &all[7..])]]
    {
        rewrite(&harness, files);
        let report = harness.mirror("in").await.unwrap();
        assert_eq!((changes(report), report.files), ([0; 3], 0));
        harness.assert_holds(&[&all[..], &others].concat()).await;
    }
}

#[tokio::test]
async fn hourly_files_joined_into_a_daily_one_count_once_whether_or_not_they_stay() {
    for (stay, folder) in [(true, "in"), (false, "in"), (true, "daily"), (false, "daily")] {
        let harness = Harness::new().await;
        let all = in_order(3, 300, HOURS);
        let hours = all.chunk_by(|a, b| a.ts / HOUR_MILLIS == b.ts / HOUR_MILLIS);
        hours.enumerate().for_each(|(hour, part)| harness.write(&format!("in/{hour}.csv"), csv(part)));
        harness.mirror("in").await.unwrap();
        harness.write(&format!("{folder}/day.csv"), csv(&all));
        (0..3).filter(|_| !stay).for_each(|hour| harness.remove(&format!("in/{hour}.csv")));
        for _ in 0..2 {
            assert_eq!(changes(harness.mirror(folder).await.unwrap()), [0; 3], "{stay} {folder}");
        }
        harness.assert_holds(&all).await;
    }
}

#[tokio::test]
async fn a_corrected_line_replaces_its_record_and_leaves_other_files_alone() {
    for line in [0, 150, 299] {
        let harness = Harness::new().await;
        let mut all = records(4, 500, HOURS);
        harness.ingest("other", csv(&all[300..])).await.unwrap();
        harness.added(json_lines(&all[..300])).await;
        all[line].features.clear();
        all[line].ts = HOURS.start - 1;
        let report = harness.ingest("samples", json_lines(&all[..300])).await.unwrap();
        assert!(report.records == 0 && report.removed == 0 && report.replaced > 0, "{report:?}");
        harness.assert_holds(&all).await;
    }
}

#[tokio::test]
async fn a_file_repaired_after_skipping_its_bad_records_replaces_what_it_gave() {
    let mut harness = Harness::new().await;
    harness.options.skip_bad = true;
    let all = records(5, 50, HOURS);
    assert_eq!(harness.added("{broken\n".to_owned() + &json_lines(&all[1..])).await, 49);
    assert_eq!(harness.added(json_lines(&all)).await, 1);
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn a_rerun_with_fewer_records_replaces_its_hour_at_once_wherever_it_is_killed() {
    let all = in_order(6, 400, LAST_HOUR);
    let others = records(7, 40, LAST_HOUR);
    let [before, after] = [&all[..], &all[..120]].map(|records| expected(&[records, &others].concat()));
    for call in 0.. {
        let harness = Harness::new().await;
        harness.write("in/others.csv", csv(&others));
        rewrite(&harness, &[("0", &all[..200]), ("1", &all[200..])]);
        harness.mirror("in").await.unwrap();
        rewrite(&harness, &[("x", &all[..60]), ("y", &all[60..120])]);
        let (victim, connection) = harness.unreliable();
        connection.die_at(call);
        victim.mirror("in").await.ok();
        assert!([&before, &after].contains(&&harness.answer().await.unwrap()), "call {call}");
        harness.mirror("in").await.unwrap();
        assert_eq!(harness.answer().await.unwrap(), after, "call {call}");
        if !connection.has_struck() {
            break;
        }
    }
}

#[tokio::test]
async fn a_rerun_may_race_another_ingest_of_it_and_a_compaction() {
    let all = in_order(8, 200, LAST_HOUR);
    for call in 0.. {
        let harness = Harness::new().await;
        harness.write("in/others.csv", csv(&all[150..]));
        rewrite(&harness, &[("0", &all[..150])]);
        harness.mirror("in").await.unwrap();
        rewrite(&harness, &[("1", &all[10..150])]);
        let (slow, connection) = harness.unreliable();
        let other = harness.clone();
        connection.stall_at(call, async move {
            other.mirror("in").await.unwrap();
            other.stream.compact().await.unwrap();
        });
        slow.mirror("in").await.unwrap();
        harness.assert_holds(&all[10..]).await;
        if !connection.has_struck() {
            break;
        }
    }
}

#[tokio::test]
async fn a_rerun_of_which_one_file_is_malformed_changes_nothing() {
    let harness = Harness::new().await;
    let all = in_order(9, 200, LAST_HOUR);
    rewrite(&harness, &[("0", &all)]);
    harness.mirror("in").await.unwrap();
    rewrite(&harness, &[("a", &all[..100])]);
    harness.write("in/hour/b.parquet", &parquet(&all[100..])[..5000]);
    assert_says(&harness.mirror("in").await.unwrap_err().to_string(), "not all of them could be ingested");
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn rotated_and_deleted_logs_keep_their_records() {
    let harness = Harness::new().await;
    let all = in_order(10, 400, HOURS);
    harness.ingest("in/app.log", json_lines(&all[..80])).await.unwrap();
    harness.write("in/app.log.1", json_lines(&all[..100]));
    harness.write("in/app.log", json_lines(&all[100..200]));
    assert_eq!(changes(harness.mirror("in").await.unwrap()), [120, 0, 0]);
    harness.remove("in/app.log.1");
    harness.write("in/app.log", json_lines(&all[200..300]));
    assert_eq!(changes(harness.mirror("in").await.unwrap()), [100, 0, 0]);
    harness.remove("in/app.log");
    assert_eq!(changes(harness.mirror("in").await.unwrap()), [0; 3]);
    harness.write("in/app.log", json_lines(&all[300..]));
    harness.mirror("in").await.unwrap();
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn other_records_in_place_of_a_file_are_refused_until_a_choice_is_made_which_is_remembered() {
    let parts = [11, 12, 13].map(|seed| records(seed, 100, LAST_HOUR));
    for (choice, kept) in [(Overlap::Add, parts.concat()), (Overlap::Replace, parts[2].clone())] {
        let mut harness = Harness::new().await;
        rewrite(&harness, &[("a", &parts[0])]);
        harness.mirror("in").await.unwrap();
        rewrite(&harness, &[("b", &parts[1])]);
        for _ in 0..2 {
            let refusal = harness.mirror("in").await.unwrap_err();
            assert_says(&refusal.to_string(), "a.parquet had records then and is gone now");
            assert_eq!(refusal.hints(), [Hint::ChooseOverlap]);
            harness.assert_holds(&parts[0]).await;
        }
        harness.options.overlap = Some(choice);
        harness.mirror("in").await.unwrap();
        harness.options.overlap = None;
        rewrite(&harness, &[("c", &parts[2])]);
        harness.mirror("in").await.unwrap();
        harness.assert_holds(&kept).await;
    }
}

#[tokio::test]
async fn files_side_by_side_are_never_one_that_grew_and_as_new_always_counts() {
    let mut harness = Harness::new().await;
    let all = records(14, 60, HOURS);
    let files = [&all[..1], &all[..2], &all[..40], &all[..]];
    for (host, records) in files.iter().enumerate() {
        harness.write(&format!("in/{host}.jsonl"), json_lines(records));
        harness.mirror("in").await.unwrap();
    }
    harness.assert_holds(&files.concat()).await;

    (0..3).for_each(|host| harness.write(&format!("twins/{host}.jsonl"), json_lines(&all[59..])));
    let report = harness.mirror("twins").await.unwrap();
    assert_eq!((report.records, report.copies), (1, 2));
    harness.options.as_new = true;
    for added in [2, 0] {
        assert_eq!(harness.mirror("twins").await.unwrap().records, added);
    }
}

#[tokio::test]
async fn hosts_that_differ_only_in_their_values_or_folders_all_count() {
    let harness = Harness::new().await;
    let lines = json_lines(&records(15, 30, HOURS));
    harness.write("in/a.jsonl", &lines);
    harness.write("in/b.jsonl", lines.replace("\"f2\":0", "\"f2\":1"));
    harness.write("in/city=Oslo/a.jsonl", &lines);
    harness.write("in/city=Rome/a.jsonl", &lines);
    harness.write("in/shuffled.jsonl", lines.lines().rev().collect::<Vec<_>>().join("\n"));
    let report = harness.mirror("in").await.unwrap();
    assert_eq!((report.records, report.copies), (120, 1));
}

#[tokio::test]
async fn a_changed_option_is_applied_and_a_forgotten_one_is_refused() {
    let mut harness = Harness::new().await;
    let all = records(16, 50, HOURS);
    harness.write("in/a.csv", csv(&all).replacen("experiment", "arm", 1));
    harness.mirror("in").await.unwrap();
    let usual = harness.clone();
    harness.options.fields.experiment = "arm".into();
    assert_eq!(changes(harness.mirror("in").await.unwrap()), [0, 50, 0]);
    assert_says(&usual.mirror("in").await.unwrap_err().to_string(), "was ingested with an experiment field");
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn hours_without_segments_take_the_same_records_and_refuse_a_part_that_changed() {
    let mut harness = Harness::new().await;
    let all = records(17, 90, LAST_HOUR);
    harness.write("in/others.csv", csv(&all[60..]));
    rewrite(&harness, &[("0", &all[..30]), ("1", &all[30..60])]);
    harness.mirror("in").await.unwrap();
    harness.wait(DAY_MILLIS).await;
    harness.options.keep_millis = Some(HOUR_MILLIS);
    harness.mirror("in").await.unwrap();
    let with_f0 = |records: &[Record]| records.iter().filter(|record| record.features.contains("f0")).count() as u64;

    rewrite(&harness, &[("one", &all[..60])]);
    assert_eq!(changes(harness.mirror("in").await.unwrap()), [0; 3]);
    rewrite(&harness, &[("one", &all[9..60])]);
    assert_says(&harness.mirror("in").await.unwrap_err().to_string(), "delete that hour");
    assert_eq!(harness.covered("f0").await, with_f0(&all));
    harness.stream.delete_hours(TimeRange::default()).await.unwrap();
    harness.mirror("in").await.unwrap();
    assert_eq!(harness.covered("f0").await, with_f0(&all[9..]));
}

#[tokio::test]
async fn hours_that_a_shorter_retention_dropped_come_back_under_a_longer_one() {
    for is_ingested_between in [true, false] {
        let harness = Harness::new().await;
        let all = in_order(18, 60, START - 60 * DAY_MILLIS..START);
        harness.added(csv(&all[..59])).await;
        harness.set_retention(30 * DAY_MILLIS).await;
        if is_ingested_between {
            harness.added(csv(&all)).await;
        }
        harness.set_retention(400 * DAY_MILLIS).await;
        harness.added(csv(&all)).await;
        harness.assert_holds(&all).await;
    }
}
