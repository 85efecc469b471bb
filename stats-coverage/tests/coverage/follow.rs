//! A pipe that is followed while the store comes and goes.

use std::io::{Cursor, Write};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, pending};

use crate::harness::{HOURS, Harness, assert_says};
use crate::model::{json_lines, records};

#[tokio::test]
async fn wherever_an_outage_begins_each_record_counts_once() {
    let all = &records(1, 50, HOURS);
    let with_outage_at = async |call| {
        let harness = Harness::new().await;
        harness.add(&all[..10]).await.unwrap();
        let (mut follower, connection) = harness.unreliable();
        connection.die_at(call);
        // The store comes back as soon as the outage has been reported.
        follower.options.notify = Arc::new(move |_| connection.die_at(i64::MAX));
        let mut ingest = follower.stream.ingest(follower.options).unwrap();
        ingest.follow("pipe", Cursor::new(json_lines(&all[10..])), pending()).await.unwrap();
        harness.assert_holds(all).await;
    };
    // The first two calls come before anything is read from the pipe.
    join_all((2..30).map(with_outage_at)).await;
}

#[tokio::test]
async fn an_outage_does_not_block_the_writer_of_the_pipe() {
    let all = records(1, 20_000, HOURS);
    let (before, during) = (json_lines(&all[..10]), json_lines(&all[10..]));
    assert!(during.len() > 1 << 20, "more than the pipe itself holds");
    let harness = Harness::new().await;
    let (mut follower, connection) = harness.unreliable();
    connection.die_at(2);
    let (tell, told) = std::sync::mpsc::channel();
    follower.options.notify = Arc::new(move |_| tell.send(()).unwrap_or_default());
    follower.options.publish_every = Duration::from_millis(50);
    let (pipe, mut writer) = std::io::pipe().unwrap();
    std::thread::spawn(move || {
        writer.write_all(before.as_ref()).unwrap();
        told.recv().unwrap();
        writer.write_all(during.as_ref()).unwrap();
        connection.die_at(i64::MAX);
    });
    let mut ingest = follower.stream.ingest(follower.options).unwrap();
    let followed = tokio::time::timeout(Duration::from_secs(120), ingest.follow("pipe", pipe, pending())).await;
    followed.expect("the writer is blocked").unwrap();
    harness.assert_holds(&all).await;
}

#[tokio::test]
async fn stopping_during_an_outage_says_what_was_not_stored() {
    let (mut follower, connection) = Harness::new().await.unreliable();
    connection.die_at(2);
    let (tell, mut told) = tokio::sync::mpsc::unbounded_channel();
    follower.options.notify = Arc::new(move |_| tell.send(()).unwrap());
    let mut ingest = follower.stream.ingest(follower.options.clone()).unwrap();
    let pipe = Cursor::new(json_lines(&records(1, 5, HOURS)));
    let error = ingest.follow("pipe", pipe, async { told.recv().await.unwrap() }).await.unwrap_err();
    assert!(error.is_outage());
    assert_says(&error.to_string(), "at least 5 records were read");
}
