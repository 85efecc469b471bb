#![doc = include_str!("../README.md")]

mod backend;
mod error;
mod item;
mod read;
mod schema;
mod write;

pub use backend::DynamoBackend;
