//! Ingesters against a real Apache Kafka broker.

use std::fs;
use std::ops::Range;
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::Duration;

use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use test_servers::kafka::{Kafka, PASSWORD, USER};
use test_servers::stores::shared_url;

use super::samples::{Running, assert_holds, sample, stored, wait_until};
use crate::sandbox::Sandbox;

static KAFKA: LazyLock<Kafka> = LazyLock::new(|| Kafka::start().unwrap());
const TIMEOUT: Duration = Duration::from_secs(60);
/// So that the group soon notices a member that was killed or paused.
const IMPATIENT: [&str; 4] =
    ["--kafka-option", "session.timeout.ms=3000", "--kafka-option", "heartbeat.interval.ms=300"];

struct Topic {
    name: &'static str,
    partitions: i32,
    url: String,
}

fn client_settings() -> ClientConfig {
    ClientConfig::from_iter([("bootstrap.servers".to_owned(), KAFKA.address.clone())])
}

fn admin() -> AdminClient<DefaultClientContext> {
    client_settings().create().unwrap()
}

impl Topic {
    fn create(name: &'static str, partitions: i32) -> Self {
        let (admin, topic) = (admin(), NewTopic::new(name, partitions, TopicReplication::Fixed(1)));
        wait_until("the topic is made", || {
            block_on(admin.create_topics([&topic], &AdminOptions::new())).unwrap()[0].is_ok()
        });
        wait_until("it has leaders", || {
            (0..partitions).all(|at| admin.inner().fetch_watermarks(name, at, TIMEOUT).is_ok())
        });
        Self { name, partitions, url: format!("kafka://{}/{name}", KAFKA.address) }
    }

    fn recreate(self, partitions: i32) -> Self {
        block_on(admin().delete_topics(&[self.name], &AdminOptions::new())).unwrap().remove(0).unwrap();
        Self::create(self.name, partitions)
    }

    fn send_with(&self, producer: &BaseProducer, messages: impl Iterator<Item = String>) {
        for (index, message) in (0..).zip(messages) {
            producer
                .send(BaseRecord::<(), _>::to(self.name).partition(index % self.partitions).payload(&message))
                .unwrap();
        }
        producer.flush(TIMEOUT).unwrap();
    }

    fn producer(compression: &str) -> BaseProducer {
        client_settings().set("enable.idempotence", "true").set("compression.type", compression).create().unwrap()
    }

    fn send(&self, numbers: Range<u64>) {
        self.send_with(&Self::producer("none"), numbers.map(sample));
    }

    fn drop_before(&self, offset: Offset) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(self.name, 0, offset).unwrap();
        block_on(admin().delete_records(&offsets, &AdminOptions::new())).unwrap();
    }

    fn ingest<'a>(&'a self, options: &[&'a str]) -> Vec<&'a str> {
        [&["coverage", "ingest", &self.url, "--stream", "s", "--publish-every", "1s"][..], &IMPATIENT, options].concat()
    }

    fn catch_up(&self, sandbox: &Sandbox) -> serde_json::Value {
        sandbox.json(&self.ingest(&["--until-end"]))
    }
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn a_new_stream_starts_at_the_earliest_offset_and_goes_on_past_malformed_records() {
    let (sandbox, topic) = (Sandbox::new(), Topic::create("earliest", 1));
    topic.send(0..100);
    topic.drop_before(Offset::Offset(40));
    topic.send_with(&Topic::producer("none"), ["{\"ts\":".to_owned()].into_iter());
    for (start, compression) in (100..).step_by(100).zip(["gzip", "snappy", "lz4", "zstd"]) {
        topic.send_with(&Topic::producer(compression), (start..start + 100).map(sample));
    }
    let report = topic.catch_up(&sandbox);
    assert_eq!((&report["records"], &report["malformed"]), (&460.into(), &1.into()));
    assert!(fs::read_to_string(sandbox.path("s.rejects.jsonl")).unwrap().contains("\"partition\":0,\"offset\":100"));

    // The store's offsets count, not a group's.
    topic.send(500..600);
    assert_eq!(sandbox.json(&topic.ingest(&["--until-end", "--group", "another"]))["records"], 100);
    assert_eq!(topic.catch_up(&sandbox)["records"], 0);
    assert_holds(&sandbox, 40..600);
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn aborted_transactions_do_not_count_and_dropped_markers_are_no_loss() {
    let (sandbox, topic) = (Sandbox::new(), Topic::create("transactions", 1));
    let producer: BaseProducer = client_settings().set("transactional.id", "test").create().unwrap();
    producer.init_transactions(TIMEOUT).unwrap();
    for (numbers, commits) in [(1000..1050, false), (0..100, true), (2000..2050, false)] {
        producer.begin_transaction().unwrap();
        topic.send_with(&producer, numbers.map(sample));
        if commits { producer.commit_transaction(TIMEOUT) } else { producer.abort_transaction(TIMEOUT) }.unwrap();
    }
    wait_until("the last marker is written", || {
        admin().inner().fetch_watermarks(topic.name, 0, TIMEOUT).unwrap().1 == 203
    });
    topic.catch_up(&sandbox);
    topic.drop_before(Offset::End);
    topic.send(100..200);
    topic.catch_up(&sandbox);
    assert_holds(&sandbox, 0..200);
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn offsets_that_kafka_has_dropped_are_an_error_until_the_loss_is_accepted() {
    let (sandbox, topic) = (Sandbox::new(), Topic::create("dropped", 1));
    topic.send(0..100);
    topic.catch_up(&sandbox);
    topic.send(100..300);
    topic.drop_before(Offset::Offset(150));
    sandbox.fails(&topic.ingest(&[]), 2, "dropped offsets 100 to 149 of partition 0");
    assert_holds(&sandbox, 0..100);
    sandbox.ok(&topic.ingest(&["--until-end", "--accept-loss"]));
    topic.catch_up(&sandbox);
    assert_holds(&sandbox, (0..100).chain(150..300));
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn a_recreated_topic_is_an_error_whether_it_is_shorter_longer_or_narrower() {
    let (sandbox, topic) = (Sandbox::new(), Topic::create("recreated", 2));
    topic.send(0..200);
    topic.catch_up(&sandbox);
    let topic = topic.recreate(2);
    for numbers in [200..250, 250..600] {
        topic.send(numbers);
        sandbox.fails(&topic.ingest(&[]), 2, "the topic was recreated");
        assert_holds(&sandbox, 0..200);
    }
    sandbox.ok(&topic.ingest(&["--until-end", "--accept-loss"]));
    assert_holds(&sandbox, 0..600);

    let topic = topic.recreate(1);
    topic.send(600..1000);
    sandbox.fails(&topic.ingest(&[]), 2, "partition 1 is not the log that was ingested");
    sandbox.ok(&topic.ingest(&["--until-end", "--accept-loss"]));
    topic.catch_up(&sandbox);
    assert_holds(&sandbox, 0..1000);
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn a_topic_recreated_under_a_running_ingester_stops_it() {
    let (sandbox, topic) = (Sandbox::new(), Topic::create("recreated-meanwhile", 1));
    topic.send(0..100);
    let mut ingester = Running::start(&sandbox, &topic.ingest(&[]));
    wait_until("the first records are published", || stored(&sandbox) == 100);
    // Paused, it never sees the topic missing, and wakes to a log that is long enough for its offset.
    ingester.signal("STOP");
    topic.recreate(1).send(100..400);
    ingester.signal("CONT");
    wait_until("the ingester stops", || ingester.0.try_wait().unwrap().is_some());
    assert_eq!(ingester.0.wait().unwrap().code(), Some(2));
    assert_holds(&sandbox, 0..100);
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn sasl_and_tls_settings_are_passed_through_and_secrets_are_not_shown() {
    let (sandbox, topic) = (Sandbox::new(), Topic::create("secure", 1));
    topic.send(0..100);
    let url = format!("kafka://{}/secure", KAFKA.secure_address);
    let ingest = ["coverage", "ingest", &url, "--stream", "s", "--until-end", "--kafka-config", "client.properties"];
    let configure = |password: &str| {
        let login = format!("sasl.mechanism=PLAIN\nsasl.username={USER}\nsasl.password = {password}");
        let tls = format!("# TLS\nsecurity.protocol=SASL_SSL\nssl.ca.location={}", KAFKA.certificate.display());
        fs::write(sandbox.path("client.properties"), format!("{tls}\n{login}\n")).unwrap();
    };
    configure("hunter2");
    assert!(!sandbox.fails(&ingest, 3, "Invalid username or password").contains("hunter2"));
    configure(PASSWORD);
    sandbox.ok(&ingest);
    assert_holds(&sandbox, 0..100);
    sandbox.fails(&["coverage", "ingest", &format!("{}-typo", topic.url), "--stream", "s"], 2, "topic does not exist");
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn an_ingester_paused_through_a_rebalance_neither_loses_nor_doubles() {
    let (sandbox, topic) = (Sandbox::new(), Topic::create("paused", 4));
    let mut hoarding = topic.ingest(&[]);
    *hoarding.iter_mut().find(|word| **word == "1s").unwrap() = "2m";
    let paused = Running::start(&sandbox, &hoarding);
    topic.send(0..1000);
    // A reject is written when it is read, so this shows that the ingester holds unpublished records.
    topic.send_with(&Topic::producer("none"), std::iter::repeat_n("oops".to_owned(), 4));
    let rejects = || fs::read_to_string(sandbox.path("s.rejects.jsonl")).unwrap_or_default().lines().count();
    wait_until("it has read every partition", || rejects() == 4);
    paused.signal("STOP");
    assert_eq!(stored(&sandbox), 0);

    let successor = Running::start(&sandbox, &topic.ingest(&[]));
    wait_until("its successor has published the same records", || stored(&sandbox) == 1000);
    paused.signal("CONT");
    successor.stop();
    topic.send(1000..2000);
    topic.send_with(&Topic::producer("none"), std::iter::repeat_n("oops".to_owned(), 4));
    wait_until("the woken ingester has read the rest", || rejects() == 12);
    paused.stop();
    assert_holds(&sandbox, 0..2000);
}

/// Two ingesters of one group, one of which is killed and replaced each round, while records keep coming.
fn two_ingesters_with_kills(sandbox: &Sandbox, name: &'static str, rounds: u64) {
    let (topic, producer, mut random) =
        (Topic::create(name, 4), Topic::producer("lz4"), fastrand::Rng::with_seed(rounds));
    let start = || Running::start(sandbox, &topic.ingest(&[]));
    let (mut ingesters, mut sent) = ([start(), start()], 0);
    let mut send = || {
        topic.send_with(&producer, (sent..sent + 100).map(sample));
        sent += 100;
    };
    for round in 0..rounds {
        let before = stored(sandbox);
        wait_until("the group publishes", || {
            send();
            stored(sandbox) > before
        });
        for _ in 0..random.u8(..10) {
            send();
            sleep(Duration::from_millis(random.u64(..150)));
        }
        ingesters[round as usize % 2] = start();
    }
    wait_until("all is published", || stored(sandbox) >= sent);
    drop(ingesters);
    assert_holds(sandbox, 0..sent);
}

#[test]
#[ignore = "needs Kafka and Redis: cargo xtask test"]
fn two_ingesters_on_a_redis_cluster_survive_kill_9() {
    two_ingesters_with_kills(&Sandbox::with_store(shared_url("redis_cluster").unwrap()), "killed", 4);
}

mod long {
    use super::*;

    #[test]
    #[ignore = "needs Kafka: cargo xtask test --long"]
    fn two_ingesters_survive_many_kills() {
        two_ingesters_with_kills(&Sandbox::new(), "killed-often", 25);
    }

    #[test]
    #[ignore = "needs Kafka and Cassandra: cargo xtask test --long"]
    fn two_ingesters_on_cassandra_survive_kills() {
        two_ingesters_with_kills(&Sandbox::with_store(shared_url("cassandra").unwrap()), "killed-on-cassandra", 8);
    }
}
