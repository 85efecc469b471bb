//! Ingesting from Kafka.
//!
//! The offsets that count are those in the stream's root, not Kafka's own. Records are published only if the offsets
//! that they were read from are still the stored ones. So the consumer group only shares out the work, and nothing
//! counts twice even if two ingesters both believe that they own a partition.

mod assign;
mod avro;
mod client;
mod consume;
mod cursor;
mod failure;
mod messages;
mod publish;
mod registry;
mod session;
mod source;

pub use self::source::KafkaSource;
