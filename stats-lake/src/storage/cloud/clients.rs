//! The clients of buckets. One that fails is made again, if another region or new credentials may help.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use object_store::path::Path;
use object_store::{ObjectStore, RetryConfig};
use parking_lot::Mutex;
use stats_core::{Error, Result};
use tokio::runtime::Handle;

use super::transport::Transport;
use super::{azure, gcs, odd_keys, s3};
use crate::storage::error::store_error;
use crate::storage::grants::{Grants, Renew};
use crate::storage::path::Address;

/// A request may need another region, then new credentials, and then those that another thread has just fetched.
const MOST_REPAIRS: usize = 3;

pub(crate) struct Clients {
    runtime: Handle,
    renew: Option<Renew>,
    /// Whether a request has worked since the last renewal. If none has, another would not help either.
    may_renew: AtomicBool,
    state: Mutex<ClientsState>,
}

#[derive(Default)]
struct ClientsState {
    grants: Grants,
    /// By the bucket and the credentials.
    made: HashMap<(String, Option<usize>), Client>,
    /// The regions in which S3 has said that buckets are.
    regions: HashMap<String, String>,
}

#[derive(Clone)]
pub(super) struct Client {
    pub(super) store: Arc<dyn ObjectStore>,
    transport: Transport,
}

impl Clients {
    pub(crate) fn new(grants: Grants, renew: Option<Renew>) -> Self {
        let state = ClientsState { grants, ..ClientsState::default() }.into();
        Self { runtime: Handle::current(), renew, may_renew: true.into(), state }
    }

    pub(super) fn send<T>(
        &self,
        address: Address,
        request: impl AsyncFn(&dyn ObjectStore, &Path) -> object_store::Result<T>,
    ) -> Result<T> {
        let path = Path::parse(odd_keys::marked_path(address.path)).map_err(Error::invalid)?;
        let mut repairs = 0..MOST_REPAIRS;
        loop {
            let client = self.client(address)?;
            match self.runtime.block_on(request(&*client.store, &path)) {
                Ok(answer) => {
                    self.may_renew.store(true, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(error @ object_store::Error::NotFound { .. }) => return Err(store_error(&error)),
                Err(_) if repairs.next().is_some() && self.repair(address, &client)? => {}
                Err(error) => return Err(store_error(&error)),
            }
        }
    }

    pub(super) fn client(&self, address: Address) -> Result<Client> {
        let bucket = Address { path: "", ..address }.to_string();
        let mut state = self.state.lock();
        let key = (bucket, state.grants.fitting(address));
        if let Some(client) = state.made.get(&key) {
            return Ok(client.clone());
        }
        let mut properties = state.grants.properties(key.1);
        properties.extend(state.regions.get(address.authority).map(|region| (s3::REGION.to_owned(), region.clone())));
        let transport = Transport::default();
        let store = match address.scheme {
            "s3" => self.runtime.block_on(s3::client(address.authority, &properties, &transport)),
            "gs" => gcs::client(address.authority, &properties, &transport),
            _ => azure::client(address.authority, &properties, &transport),
        };
        let store = store.map_err(|error| Error::invalid(format!("cannot set up a client for {}: {error}", key.0)))?;
        Ok(state.made.entry(key).or_insert(Client { store, transport }).clone())
    }

    /// Whether there is now another client to try. Threads that fail together wait here for one renewal.
    fn repair(&self, address: Address, failed: &Client) -> Result<bool> {
        let mut state = self.state.lock();
        let is_failed = |client: &Client| Arc::ptr_eq(&client.store, &failed.store);
        if !state.made.values().any(is_failed) {
            return Ok(true);
        }
        if let Some(region) = failed.transport.other_region() {
            state.regions.insert(address.authority.to_owned(), region.to_owned());
            state.made.retain(|_, client| !is_failed(client));
            return Ok(true);
        }
        let renew = self.renew.as_ref().filter(|_| self.may_renew.swap(false, Ordering::Relaxed));
        let Some(renew) = renew else { return Ok(false) };
        let grants = self.runtime.block_on(renew()).map_err(|error| error.context("cannot renew its credentials"))?;
        let is_new = grants != state.grants;
        if is_new {
            state.grants = grants;
            state.made.clear();
        }
        Ok(is_new)
    }
}

/// The client's default keeps trying for three minutes, which looks like a hang to a person at a terminal.
pub(super) fn retry() -> RetryConfig {
    RetryConfig { max_retries: 6, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() }
}
