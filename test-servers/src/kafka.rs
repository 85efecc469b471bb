//! An Apache Kafka broker.
