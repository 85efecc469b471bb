//! Each test stops one process at every one of its calls to the store in turn.

use kvstore_api::HOUR_MILLIS;
use stats_coverage::TimeRange;

use crate::harness::{HOURS, Harness, START};
use crate::model::{Record, expected, json_lines, records};

/// A stream with two segments in each cell, and more records for it.
async fn uncompacted() -> (Harness, Vec<Record>) {
    let harness = Harness::new().await;
    let all = records(1, 45, START - HOUR_MILLIS..START);
    for part in all[..30].chunks(15) {
        harness.add(part).await.unwrap();
    }
    (harness, all)
}

/// How many keys the stream has once it is compacted and swept.
async fn keys_when_tidy(harness: &Harness) -> usize {
    harness.wait(8 * HOUR_MILLIS).await;
    harness.stream.compact().await.unwrap();
    harness.size().await.0
}

#[tokio::test]
async fn an_ingest_killed_at_any_point_adds_all_or_nothing_and_leaves_no_garbage() {
    let (untouched, all) = uncompacted().await;
    let lines = json_lines(&all[30..]);
    untouched.added(&lines).await;
    let keys = keys_when_tidy(&untouched).await;
    for kill in [true, false] {
        for call in 0.. {
            let (harness, _) = uncompacted().await;
            let (victim, connection) = harness.unreliable();
            if kill {
                connection.die_at(call)
            } else {
                connection.lose_answer_at(call)
            }
            let succeeded = victim.ingest("samples", &lines).await.is_ok();
            let answer = harness.answer().await.unwrap();
            assert!(answer == expected(&all) || (!succeeded && answer == expected(&all[..30])), "call {call}");
            harness.added(&lines).await;
            assert_eq!(keys_when_tidy(&harness).await, keys, "call {call}");
            harness.assert_holds(&all).await;
            if !connection.has_struck() {
                assert!(call > 15);
                break;
            }
        }
    }
}

#[tokio::test]
async fn two_ingests_of_one_growing_file_add_each_record_once() {
    for call in 0.. {
        let (harness, all) = uncompacted().await;
        let (slow, connection) = harness.unreliable();
        let other = harness.clone();
        let longer = json_lines(&all[30..]);
        connection.stall_at(call, async move { drop(other.ingest("samples", longer).await) });
        slow.added(json_lines(&all[30..40])).await;
        if !connection.has_struck() {
            break;
        }
        harness.assert_holds(&all).await;
    }
}

#[tokio::test]
async fn an_ingest_paused_through_a_sweep_does_not_publish_what_was_swept() {
    for call in 0.. {
        let (harness, all) = uncompacted().await;
        let (slow, connection) = harness.unreliable();
        let other = harness.clone();
        connection.stall_at(call, async move { assert!(keys_when_tidy(&other).await > 0) });
        slow.added(json_lines(&all[30..])).await;
        harness.assert_holds(&all).await;
        if !connection.has_struck() {
            break;
        }
    }
}

#[tokio::test]
async fn a_compactor_may_race_another_and_an_ingest() {
    let (untouched, all) = uncompacted().await;
    untouched.add(&all[30..]).await.unwrap();
    let keys = keys_when_tidy(&untouched).await;
    for call in 0.. {
        let (harness, _) = uncompacted().await;
        let (slow, connection) = harness.unreliable();
        let other = harness.clone();
        let more = all[30..].to_vec();
        connection.stall_at(call, async move {
            other.add(&more).await.unwrap();
            other.stream.compact().await.unwrap();
        });
        slow.stream.compact().await.unwrap();
        if !connection.has_struck() {
            break;
        }
        harness.assert_holds(&all).await;
        assert_eq!(harness.size().await.0, keys, "call {call}");
    }
}

#[tokio::test]
async fn a_compactor_does_not_bring_deleted_records_back() {
    for call in 0.. {
        let (harness, _) = uncompacted().await;
        let (slow, connection) = harness.unreliable();
        let stream = harness.stream.clone();
        let range = TimeRange { from: Some(HOURS.start), to: None };
        connection.stall_at(call, async move { assert_eq!(stream.delete_hours(range).await.unwrap().records, 30) });
        slow.stream.compact().await.unwrap();
        if !connection.has_struck() {
            break;
        }
        harness.assert_holds(&[]).await;
    }
}

#[tokio::test]
async fn a_reader_overtaken_by_a_compaction_sees_whole_commits() {
    for call in 0.. {
        let (harness, all) = uncompacted().await;
        let (slow, connection) = harness.unreliable();
        let other = harness.clone();
        let more = json_lines(&all[30..]);
        connection.stall_at(call, async move { assert_eq!(other.added(more).await, 15) });
        let answer = slow.answer().await.unwrap();
        assert!(answer == expected(&all) || answer == expected(&all[..30]), "call {call}");
        if !connection.has_struck() {
            break;
        }
    }
}

#[tokio::test]
async fn a_failed_read_is_an_error() {
    let (harness, _) = uncompacted().await;
    for call in 0.. {
        let (reader, connection) = harness.unreliable();
        connection.lose_answer_at(call);
        let answer = reader.answer().await;
        assert_eq!(answer.is_err_and(|error| error.is_outage()), connection.has_struck());
        if !connection.has_struck() {
            assert!(call >= 4);
            break;
        }
    }
}

#[tokio::test]
async fn a_delete_killed_at_any_point_is_finished_by_the_next() {
    for call in 0.. {
        let (harness, _) = uncompacted().await;
        let (victim, connection) = harness.unreliable();
        connection.die_at(call);
        victim.stream.delete().await.ok();
        harness.stream.delete().await.ok();
        assert_eq!(harness.size().await.0, 1, "only the empty root stays; call {call}");
        if !connection.has_struck() {
            break;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_ingesters_with_new_features_agree_on_their_ids() {
    let harness = Harness::new().await;
    let parts: Vec<_> = (0..8).map(|seed| records(seed, 20, HOURS)).collect();
    let ingest = |(index, part): (usize, &Vec<Record>)| {
        let harness = harness.clone();
        let lines = json_lines(part).replace("\"ts\"", &format!("\"own{index}\":1,\"ts\""));
        tokio::spawn(async move { harness.ingest(&index.to_string(), lines).await.unwrap() })
    };
    futures::future::try_join_all(parts.iter().enumerate().map(ingest)).await.unwrap();
    harness.assert_holds(&parts.concat()).await;
    assert_eq!(harness.covered("own3|own4").await, 40);
}
