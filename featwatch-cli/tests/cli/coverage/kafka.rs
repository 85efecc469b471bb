//! Ingesters against a real Apache Kafka broker.

use std::fs;
use std::ops::Range;
use std::process::Stdio;
use std::sync::{Arc, LazyLock};
use std::thread::sleep;
use std::time::Duration;

use featwatch::coverage::{IngestOptions, KafkaSource, Stream};
use featwatch::kvstore::{Clock, DAY_MILLIS, ManualClock, Store, SystemClock};
use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use test_servers::Proxy;
use test_servers::kafka::{Kafka, PASSWORD, USER};
use test_servers::stores::{redis, shared_url};

use super::registry;
use super::samples::{Running, assert_holds, sample, stored, wait_until};
use crate::sandbox::Sandbox;

pub(crate) static KAFKA: LazyLock<Kafka> = LazyLock::new(|| Kafka::start().unwrap());
const TIMEOUT: Duration = Duration::from_secs(60);
/// So that the group soon notices a member that was killed or paused.
const IMPATIENT: [&str; 4] =
    ["--kafka-option", "session.timeout.ms=3000", "--kafka-option", "heartbeat.interval.ms=300"];

struct Topic {
    name: &'static str,
    partitions: i32,
    broker: String,
    url: String,
}

fn client_settings(broker: &str) -> ClientConfig {
    ClientConfig::from_iter([("bootstrap.servers".to_owned(), broker.to_owned())])
}

/// Writes `client.properties`, for the secure listener.
fn log_in(sandbox: &Sandbox, kafka: &Kafka, mechanism: &str, password: &str) {
    let login = format!("sasl.mechanism={mechanism}\nsasl.username={USER}\nsasl.password = {password}");
    let tls = format!("# TLS\nsecurity.protocol=SASL_SSL\nssl.ca.location={}", kafka.certificate.display());
    fs::write(sandbox.path("client.properties"), format!("{tls}\n{login}\n")).unwrap();
}

impl Topic {
    fn create(name: &'static str, partitions: i32) -> Self {
        Self::on(&KAFKA.address, name, partitions)
    }

    fn on(broker: &str, name: &'static str, partitions: i32) -> Self {
        let topic = Self { name, partitions, broker: broker.to_owned(), url: format!("kafka://{broker}/{name}") };
        let admin = topic.admin();
        let new = NewTopic::new(name, partitions, TopicReplication::Fixed(1));
        wait_until("the topic is made", || {
            block_on(admin.create_topics([&new], &AdminOptions::new())).unwrap()[0].is_ok()
        });
        wait_until("it has leaders", || {
            (0..partitions).all(|at| admin.inner().fetch_watermarks(name, at, TIMEOUT).is_ok())
        });
        topic
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        client_settings(&self.broker).create().unwrap()
    }

    fn recreate(self, partitions: i32) -> Self {
        block_on(self.admin().delete_topics(&[self.name], &AdminOptions::new())).unwrap().remove(0).unwrap();
        Self::on(&self.broker, self.name, partitions)
    }

    fn send_with(&self, producer: &BaseProducer, messages: impl Iterator<Item = impl AsRef<[u8]>>) {
        for (index, message) in (0..).zip(messages) {
            producer
                .send(BaseRecord::<(), _>::to(self.name).partition(index % self.partitions).payload(message.as_ref()))
                .unwrap();
        }
        producer.flush(TIMEOUT).unwrap();
    }

    fn producer(&self, compression: &str) -> BaseProducer {
        client_settings(&self.broker)
            .set("enable.idempotence", "true")
            .set("compression.type", compression)
            .create()
            .unwrap()
    }

    fn send(&self, numbers: Range<u64>) {
        self.send_with(&self.producer("none"), numbers.map(sample));
    }

    fn drop_before(&self, offset: Offset) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(self.name, 0, offset).unwrap();
        block_on(self.admin().delete_records(&offsets, &AdminOptions::new())).unwrap();
    }

    fn ingest<'a>(&'a self, options: &[&'a str]) -> Vec<&'a str> {
        [&["coverage", "ingest", &self.url, "--stream", "s", "--publish-every", "1s"][..], &IMPATIENT, options].concat()
    }

    fn catch_up(&self, sandbox: &Sandbox) -> serde_json::Value {
        sandbox.json(&self.ingest(&["--until-end"]))
    }
}

/// Sends each line to a new topic, and gives its URL.
pub(crate) fn produce(name: &'static str, lines: &str) -> String {
    let topic = Topic::create(name, 1);
    topic.send_with(&topic.producer("none"), lines.lines().map(str::to_owned));
    topic.url
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: cargo xtask test"]
async fn a_clock_that_is_a_year_ahead_leaves_the_offsets() {
    let url = produce("wrong-clock", &super::samples::lines(0..20));
    let clock = Arc::new(ManualClock::at(SystemClock.now_millis()));
    let stream = Stream::new(Arc::new(Store::in_memory(clock.clone()).await.unwrap()), "s").unwrap();
    let ingest_after = async |days| {
        clock.advance(days * DAY_MILLIS);
        let mut source = KafkaSource::parse(&url).unwrap();
        source.until_end = true;
        let mut ingest = stream.ingest(IngestOptions::default())?;
        ingest.kafka(source, std::future::pending()).await?;
        ingest.finish().await
    };
    assert!(ingest_after(365).await.unwrap_err().to_string().contains("by this machine's clock"));
    assert_eq!(ingest_after(-365).await.unwrap().records, 20);
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn a_new_stream_starts_at_the_earliest_offset_and_goes_on_past_malformed_records() {
    let sandbox = Sandbox::new();
    let topic = Topic::create("earliest", 1);
    topic.send(0..100);
    topic.drop_before(Offset::Offset(40));
    topic.send_with(&topic.producer("none"), ["{\"ts\":".to_owned()].into_iter());
    for (start, compression) in (100..).step_by(100).zip(["gzip", "snappy", "lz4", "zstd"]) {
        topic.send_with(&topic.producer(compression), (start..start + 100).map(sample));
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
fn json_behind_a_registrys_header_is_read_and_an_unreadable_topic_keeps_its_offsets() {
    let sandbox = Sandbox::new();
    let topic = Topic::create("registry", 1);
    let send = |bodies: Vec<String>| {
        topic.send_with(&topic.producer("none"), bodies.iter().map(|body| format!("\0\0\0\0\x07{body}")));
    };
    send(vec!["\x02avro".to_owned(); 3]);
    sandbox.fails(
        &topic.ingest(&["--until-end"]),
        2,
        "its offsets stay as they are; the first is partition 0 offset 0",
    );
    send((0..50).map(sample).collect());
    let report = topic.catch_up(&sandbox);
    assert_eq!((&report["records"], &report["malformed"]), (&50.into(), &3.into()));

    send(vec!["\x02avro".to_owned(); 100]);
    sandbox.fails(&topic.ingest(&[]), 2, "--schema-registry URL says where");
    assert_eq!(sandbox.json(&topic.ingest(&["--until-end", "--skip-bad"]))["malformed"], 100);
    assert_eq!(fs::read_to_string(sandbox.path("s.rejects.jsonl")).unwrap().lines().count(), 103);
    assert_holds(&sandbox, 0..50);
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn avro_is_read_with_the_schemas_of_a_registry_whose_outage_loses_nothing() {
    let sandbox = Sandbox::new();
    let topic = Topic::create("avro", 2);
    let registry = Proxy::to(registry::start()).unwrap();
    let unknown_schema = vec![0, 0, 0, 0, 99, 2];
    topic.send_with(&topic.producer("none"), (0..200).map(registry::message).chain([unknown_schema]));
    let url = format!("http://127.0.0.1:{}/registry", registry.port());
    let ingest = |login| topic.ingest(&["--until-end", "--schema-registry", &url, "--kafka-option", login]);

    let refusal = sandbox.fails(&ingest("basic.auth.user.info=reader:wr0ng"), 3, "it refused the login");
    assert!(!refusal.contains("wr0ng"), "{refusal}");
    registry.take_down(true);
    sandbox.fails(&ingest(registry::LOGIN), 3, "the schema registry");
    registry.take_down(false);
    let report = sandbox.json(&ingest(registry::LOGIN));
    assert_eq!((&report["records"], &report["malformed"]), (&200.into(), &1.into()));
    assert_holds(&sandbox, 0..200);
    let city = sandbox.json(&["coverage", "query", "--stream", "s", "--feature", "user.city", "--by", "range"]);
    assert_eq!(city.as_array().unwrap().iter().filter_map(|row| row["covered"].as_u64()).sum::<u64>(), 50);
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn aborted_transactions_do_not_count_and_dropped_markers_are_no_loss() {
    let sandbox = Sandbox::new();
    let topic = Topic::create("transactions", 1);
    let producer: BaseProducer = client_settings(&topic.broker).set("transactional.id", "test").create().unwrap();
    producer.init_transactions(TIMEOUT).unwrap();
    for (numbers, commits) in [(1000..1050, false), (0..100, true), (2000..2050, false)] {
        producer.begin_transaction().unwrap();
        topic.send_with(&producer, numbers.map(sample));
        if commits { producer.commit_transaction(TIMEOUT) } else { producer.abort_transaction(TIMEOUT) }.unwrap();
    }
    wait_until("the last marker is written", || {
        topic.admin().inner().fetch_watermarks(topic.name, 0, TIMEOUT).unwrap().1 == 203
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
    let sandbox = Sandbox::new();
    let topic = Topic::create("dropped", 1);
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
    let sandbox = Sandbox::new();
    let topic = Topic::create("recreated", 2);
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
    let sandbox = Sandbox::new();
    let topic = Topic::create("recreated-meanwhile", 1);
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
    let sandbox = Sandbox::new();
    let topic = Topic::create("secure", 1);
    let url = format!("kafka://{}/secure", KAFKA.secure_address);
    let ingest = ["coverage", "ingest", &url, "--stream", "s", "--until-end", "--kafka-config", "client.properties"];
    for (start, mechanism) in (0..).step_by(100).zip(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]) {
        topic.send(start..start + 100);
        log_in(&sandbox, &KAFKA, mechanism, PASSWORD);
        assert_eq!(sandbox.json(&ingest)["records"], 100);
    }
    assert_holds(&sandbox, 0..300);
    std::thread::scope(|scope| {
        for (mechanism, cause) in [("PLAIN", "Invalid username or password"), ("SCRAM-SHA-512", "invalid credentials")]
        {
            scope.spawn(move || {
                let sandbox = Sandbox::new();
                log_in(&sandbox, &KAFKA, mechanism, "hunter2");
                assert!(!sandbox.fails(&ingest, 3, cause).contains("hunter2"));
            });
        }
    });
    sandbox.fails(&["coverage", "ingest", &format!("{}-typo", topic.url), "--stream", "s"], 2, "topic does not exist");
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn an_ingester_paused_through_a_rebalance_neither_loses_nor_doubles() {
    let sandbox = Sandbox::new();
    let topic = Topic::create("paused", 4);
    let mut hoarding = topic.ingest(&[]);
    *hoarding.iter_mut().find(|word| **word == "1s").unwrap() = "2m";
    let paused = Running::start(&sandbox, &hoarding);
    topic.send(0..1000);
    // A reject is written when it is read, so this shows that the ingester holds unpublished records.
    topic.send_with(&topic.producer("none"), std::iter::repeat_n("oops".to_owned(), 4));
    let rejects = || fs::read_to_string(sandbox.path("s.rejects.jsonl")).unwrap_or_default().lines().count();
    wait_until("it has read every partition", || rejects() == 4);
    paused.signal("STOP");
    assert_eq!(stored(&sandbox), 0);

    let successor = Running::start(&sandbox, &topic.ingest(&[]));
    wait_until("its successor has published the same records", || stored(&sandbox) == 1000);
    paused.signal("CONT");
    successor.stop();
    topic.send(1000..2000);
    topic.send_with(&topic.producer("none"), std::iter::repeat_n("oops".to_owned(), 4));
    wait_until("the woken ingester has read the rest", || rejects() == 8);
    paused.stop();
    assert_holds(&sandbox, 0..2000);
}

#[test]
#[ignore = "needs Kafka: cargo xtask test"]
fn a_loss_that_two_ingesters_accept_doubles_nothing() {
    let sandbox = Sandbox::new();
    let topic = Topic::create("accepted-twice", 1);
    topic.send(0..100);
    topic.catch_up(&sandbox);
    topic.send(100..300);
    topic.drop_before(Offset::Offset(150));
    topic.send_with(&topic.producer("none"), ["oops".to_owned()].into_iter());
    let mut slow = topic.ingest(&["--accept-loss", "--group", "slow"]);
    *slow.iter_mut().find(|word| **word == "1s").unwrap() = "5s";
    let slow = Running::start(&sandbox, &slow);
    wait_until("it has read everything", || sandbox.path("s.rejects.jsonl").exists());
    slow.signal("STOP");
    sandbox.ok(&topic.ingest(&["--until-end", "--accept-loss"]));
    slow.signal("CONT");
    topic.send(300..400);
    wait_until("the woken ingester has published", || stored(&sandbox) >= 350);
    slow.stop();
    assert_holds(&sandbox, (0..100).chain(150..400));
}

#[test]
#[ignore = "needs Kafka and Redis: cargo xtask test"]
fn an_ingester_waits_out_an_outage_of_the_store() {
    let database = redis(&[]).unwrap();
    let proxy = Proxy::to(database.ports[0]).unwrap();
    let topic = Topic::create("store-outage", 2);
    let sandbox = Sandbox::with_store(&database.url());
    let through_proxy = format!("{}&timeout=2", database.url_through(proxy.port()));
    let ingester = Running::start(&sandbox, &topic.ingest(&["--store", &through_proxy]));
    topic.send(0..100);
    wait_until("the first records are published", || stored(&sandbox) == 100);
    proxy.take_down(true);
    topic.send(100..200);
    sleep(Duration::from_secs(8));
    assert_eq!(stored(&sandbox), 100);
    proxy.take_down(false);
    topic.send(200..300);
    wait_until("it has caught up", || stored(&sandbox) >= 300);
    ingester.stop();
    assert_holds(&sandbox, 0..300);
}

/// Two ingesters of one group, one of which is killed and replaced each round, while records keep coming.
fn two_ingesters_with_kills(sandbox: &Sandbox, name: &'static str, rounds: u64) {
    let topic = Topic::create(name, 4);
    let producer = topic.producer("lz4");
    let mut random = fastrand::Rng::with_seed(rounds);
    let start = || Running::start(sandbox, &topic.ingest(&[]));
    let mut ingesters = [start(), start()];
    let mut sent = 0;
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
    #[ignore = "needs Kafka: cargo xtask test --long"]
    fn ingesters_wait_out_a_broker_that_is_killed_under_load() {
        let sandbox = Sandbox::new();
        let mut kafka = Kafka::start().unwrap();
        let topic = Topic::on(&kafka.address, "outage", 4);
        let secure = Topic { url: format!("kafka://{}/outage", kafka.secure_address), broker: String::new(), ..topic };
        log_in(&sandbox, &kafka, "SCRAM-SHA-512", PASSWORD);
        let log = fs::File::create(sandbox.path("log")).unwrap();
        let plain = Running(sandbox.command(&topic.ingest(&[])).stdout(Stdio::null()).stderr(log).spawn().unwrap());
        let logged_in = Running::start(&sandbox, &secure.ingest(&["--kafka-config", "client.properties"]));
        topic.send(0..1000);
        wait_until("the first records are published", || stored(&sandbox) == 1000);
        // The second outage outlasts every timeout of the client.
        for (start, seconds) in [(1000, 0), (3000, 40)] {
            topic.send(start..start + 1000);
            kafka.server.kill();
            sleep(Duration::from_secs(seconds));
            kafka.restart().unwrap();
            topic.send(start + 1000..start + 2000);
            wait_until("they have caught up", || stored(&sandbox) >= start + 2000);
        }
        plain.stop();
        kafka.server.kill();
        logged_in.stop();
        assert_holds(&sandbox, 0..5000);
        let log = fs::read_to_string(sandbox.path("log")).unwrap();
        assert!(log.contains("trying again") && log.lines().count() < 20, "{log}");
    }

    #[test]
    #[ignore = "needs Kafka and Cassandra: cargo xtask test --long"]
    fn two_ingesters_on_cassandra_survive_kills() {
        two_ingesters_with_kills(&Sandbox::with_store(shared_url("cassandra").unwrap()), "killed-on-cassandra", 8);
    }
}
