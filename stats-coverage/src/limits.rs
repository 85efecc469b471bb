//! The sizes past which input is refused.

/// Bytes in one record: a line, a CSV row or a Kafka message.
pub const MAX_RECORD_BYTES: usize = 4 << 20;
/// Levels of objects and arrays in a record, and of parentheses and `!` in an expression.
pub const MAX_NESTING: usize = 32;
/// Features of one stream.
pub const MAX_FEATURES: usize = 20_000;
/// Experiments in one hour of one ingest.
pub const MAX_EXPERIMENTS: usize = 1_000;
/// Bytes in the name of a stream, an experiment or a feature.
pub const MAX_NAME_BYTES: usize = 256;
/// Bytes in one expression.
pub const MAX_EXPRESSION_BYTES: usize = 16 << 10;
/// Feature names in one expression, repeats included.
pub const MAX_EXPRESSION_TERMS: usize = 256;
/// Expressions times experiment-hours in one query.
pub const MAX_QUERY_COUNTS: usize = 5_000_000;
