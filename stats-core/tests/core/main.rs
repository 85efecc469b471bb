//! The encodings, and reading and writing through a store.
#![cfg(test)]

mod encodings;
mod model;
mod profiles;
mod store;
