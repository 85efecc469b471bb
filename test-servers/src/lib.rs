//! Real servers and tools for tests and benchmarks: installed into a cache, started on loopback, stopped afterwards.

pub mod kafka;
pub mod monitoring;
mod server;
pub mod tables;
pub mod tools;

pub use server::{Server, free_port};
