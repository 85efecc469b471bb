//! The [`KVStore`] trait, and every rule of the store written once.
//!
//! Callers use [`KVStore`]. A database supplies a [`backend::Backend`], which [`Store`] turns into one.
//!
//! ```
//! use std::sync::Arc;
//! use kvstore_api::{GetRequest, KVStore, KVStoreExt, PutRequest, Store, SystemClock};
//!
//! # #[tokio::main] async fn main() -> kvstore_api::Result<()> {
//! let store = Store::in_memory(Arc::new(SystemClock)).await?;
//! let now = store.now_millis();
//! store.put(PutRequest::new("users_BATCH", "users#ROWS", "42").at(now)).await?;
//!
//! let cells = store.get(GetRequest::new("users_BATCH", "users#ROWS").between(now, None)).await?;
//! assert_eq!(cells[0].bytes, "42");
//! # Ok(()) }
//! ```

pub mod backend;
mod clock;
mod error;
mod kv_store;
mod limits;
mod overlay;
mod request;
mod retention;
mod store;

pub use async_trait::async_trait;
pub use bytes::Bytes;
pub use clock::{Clock, DAY_MILLIS, HOUR_MILLIS, ManualClock, SystemClock};
pub use error::{Error, ErrorKind, Result};
pub use kv_store::{KVStore, KVStoreExt};
pub use limits::{MAX_AHEAD_MILLIS, MAX_DATASET_BYTES, MAX_KEY_BYTES, MAX_PAGE_KEYS, MAX_VALUE_BYTES};
pub use overlay::Overlay;
pub use request::{
    DeleteRequest, GetRequest, GetResponse, ListPage, ListRequest, PutOutcome, PutRequest, SwapRequest, TimedValue,
};
pub use retention::Retention;
pub use store::{CopySummary, Progress, Store, StoreInfo, StoreOptions};
