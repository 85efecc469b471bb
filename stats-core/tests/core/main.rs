//! The encodings, and reading and writing through a store.
#![cfg(test)]

mod encodings;
mod history;
mod model;
mod profiles;
mod store;
