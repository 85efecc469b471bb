//! Real servers and tools for tests and benchmarks: installed into a cache, started on loopback, stopped afterwards.

pub mod jar;
pub mod kafka;
pub mod monitoring;
mod proxy;
mod server;
pub mod stores;
pub mod tables;
pub mod tools;
pub mod web;

pub use proxy::Proxy;
pub use server::{Server, free_port};
