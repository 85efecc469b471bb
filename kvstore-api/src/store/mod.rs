//! Every rule of the store, written once above the backends.
//!
//! A call passes through three layers:
//!
//! 1. [`Store`] (`client`) makes sure that its copy of the store's `settings` is fresh, and begins an `Operation`.
//! 2. The operation (`get`, `put`, `list`, `delete`, `plain`) turns keys into rows (`layout`), keeps the `index` of
//!    keys, and cuts `large_values` into chunks.
//! 3. The `driver` sends those rows to the backend in batches, and repeats what fails (`retry`).

mod chunk_ledger;
mod client;
mod confirmed_time;
mod copy;
mod delete;
mod diagnosis;
mod driver;
mod get;
mod index;
mod large_values;
mod layout;
mod list;
mod operation;
mod plain;
mod put;
mod recent;
mod retry;
mod session;
mod set_retention;
mod settings;
mod swap;
mod walk;

pub use self::client::{Progress, Store, StoreInfo, StoreOptions};
pub use self::copy::CopySummary;
