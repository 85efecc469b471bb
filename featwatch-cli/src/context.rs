//! What every command shares: the global options, the store and the configuration.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::Args;
use featwatch::kvstore::{Retention, StoreOptions};
use featwatch::{Config, DEFAULT_STATS_DATASET, Service, Store};
use serde::Serialize;

use crate::output::{print, print_json};

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Context {
    /// Where history is kept: a folder, or a bigtable://, dynamodb://, cassandra://, postgresql:// or redis:// URL
    /// [default: a folder in your data directory]
    #[arg(long, global = true, env = "FEATWATCH_STORE", hide_env_values = true, value_name = "URL")]
    pub(crate) store: Option<String>,
    /// The physical table within the store (Chronon's table_stats_dataset)
    #[arg(long, global = true, env = "FEATWATCH_STATS_DATASET", default_value = DEFAULT_STATS_DATASET)]
    #[arg(value_name = "NAME")]
    pub(crate) stats_dataset: String,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Log each step on standard error
    #[arg(short, long, global = true)]
    pub(crate) verbose: bool,
}

/// Leaves out the store's URL, which may hold a password.
impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("stats_dataset", &self.stats_dataset).finish_non_exhaustive()
    }
}

impl Context {
    /// The service of the user's store, without a configuration.
    pub(crate) async fn service(&self) -> Result<Service> {
        Ok(Service::new(Arc::new(self.open().await?)))
    }

    /// The user's store, created on first use.
    pub(crate) async fn open(&self) -> Result<Store> {
        self.open_or_create(Retention::default()).await
    }

    /// As [`Self::open`]. A new store gets this retention.
    pub(crate) async fn open_or_create(&self, initial_retention: Retention) -> Result<Store> {
        let url = match &self.store {
            Some(url) => url.clone(),
            None => {
                let data = dirs::data_dir().context("there is no user data folder: pass --store")?;
                data.join("featwatch").to_str().context("the user data folder is not UTF-8: pass --store")?.to_owned()
            }
        };
        self.open_at(&url, initial_retention).await
    }

    pub(crate) async fn open_at(&self, url: &str, initial_retention: Retention) -> Result<Store> {
        let options = StoreOptions { initial_retention, ..StoreOptions::default() };
        Ok(featwatch::open_with(url, &self.stats_dataset, options).await?)
    }

    /// Prints `value` as JSON under `--json`, and otherwise what `text` makes.
    pub(crate) fn output<T: Display>(&self, value: &impl Serialize, text: impl FnOnce() -> T) -> Result<()> {
        if self.json { print_json(value) } else { print(text()) }
    }
}

#[derive(Debug, Args)]
pub(crate) struct ConfigOption {
    /// Sources, settings, rules, owners and alert channels [default: featwatch.yaml, if the working folder has one]
    #[arg(long, value_name = "FILE", env = "FEATWATCH_CONFIG")]
    config: Option<PathBuf>,
}

impl ConfigOption {
    pub(crate) fn is_given(&self) -> bool {
        self.config.is_some()
    }

    pub(crate) fn load(&self) -> Result<Config> {
        let default = Some(Path::new(Config::FILE_NAME)).filter(|path| path.exists());
        Ok(self.config.as_deref().or(default).map(Config::load).transpose()?.unwrap_or_default())
    }
}
