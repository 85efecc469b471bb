//! A bucket or a container as a volume.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use kvstore_api::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectMeta, ObjectStore};
use stats_core::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::clients::Clients;
use super::odd_keys::unmarked;
use crate::storage::path::Address;
use crate::storage::volume::{Listed, Volume};

/// A stream is fetched in pieces of this size, so that no response waits for a slow reader until it times out.
const PIECE_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub(crate) struct Bucket {
    clients: Arc<Clients>,
    scheme: String,
    name: String,
}

impl Bucket {
    pub(crate) fn new(clients: Arc<Clients>, address: Address) -> Self {
        Self { clients, scheme: address.scheme.to_owned(), name: address.authority.to_owned() }
    }

    fn address<'a>(&'a self, path: &'a str) -> Address<'a> {
        Address { scheme: &self.scheme, authority: &self.name, path }
    }

    fn request<T>(
        &self,
        path: &str,
        send: impl AsyncFn(&dyn ObjectStore, &Path) -> object_store::Result<T>,
    ) -> Result<T> {
        self.clients.send(self.address(path), send)
    }

    /// The object's size, and as much of `range` as it has.
    fn get(&self, path: &str, range: GetRange) -> Result<(u64, Bytes)> {
        self.request(path, async |store, path| {
            let response = store.get_opts(path, GetOptions::new().with_range(Some(range.clone()))).await?;
            Ok((response.meta.size, response.bytes().await?))
        })
    }
}

async fn head(store: &dyn ObjectStore, path: &Path) -> object_store::Result<ObjectMeta> {
    Ok(store.get_opts(path, GetOptions::new().with_head(true)).await?.meta)
}

impl Volume for Bucket {
    fn stream(&self, path: &str) -> Result<Box<dyn Read + Send>> {
        let (size, piece) = self.get(path, (0..PIECE_BYTES).into())?;
        Ok(Box::new(Download { bucket: self.clone(), path: path.to_owned(), rest: piece.len() as u64..size, piece }))
    }

    fn tail(&self, path: &str, length: u64) -> Result<(u64, Bytes)> {
        if self.scheme != "abfss" {
            return self.get(path, GetRange::Suffix(length));
        }
        // Azure cannot count from the end.
        match self.request(path, head)?.size {
            0 => Ok((0, Bytes::new())),
            size => self.get(path, GetRange::Offset(size.saturating_sub(length))),
        }
    }

    fn ranges(&self, path: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.request(path, async |store, path| store.get_ranges(path, ranges).await)
    }

    fn spare_bytes(&self) -> u64 {
        32 << 10
    }

    /// This hides a request's latency, and still lets many threads work.
    fn batch_bytes(&self) -> u64 {
        8 << 20
    }

    fn list(&self, folder: &str, wanted: fn(&str) -> bool) -> Result<Vec<Listed>> {
        let listing = self.request(folder, async |store, folder| store.list_with_delimiter(Some(folder)).await)?;
        let files = listing.objects.iter().filter_map(|object| Some(listed(object.location.filename()?, object)));
        Ok(files.filter(|file| wanted(&file.name)).collect())
    }

    fn file(&self, path: &str) -> Result<Option<Listed>> {
        self.request(path, async |store, path| match head(store, path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(listed(path.filename().unwrap_or_default(), &found?))),
        })
    }

    fn has_files(&self, folder: &str) -> Result<bool> {
        self.request(folder, async |store, folder| Ok(store.list(Some(folder)).try_next().await?.is_some()))
    }

    /// One flat listing gives a thousand files a request, however small their folders are.
    fn walk(&self, folder: &str, _entered: fn(&str) -> bool) -> Result<Vec<Listed>> {
        self.request(folder, async |store, folder| {
            let below = |object: ObjectMeta| {
                let name = object.location.as_ref().strip_prefix(folder.as_ref()).unwrap_or_default();
                listed(name.trim_start_matches('/'), &object)
            };
            store.list(Some(folder)).map_ok(below).try_collect().await
        })
    }

    #[cfg(feature = "delta")]
    fn store(&self, folder: &str) -> Result<Arc<dyn ObjectStore>> {
        Ok(self.clients.client(self.address(folder))?.store)
    }
}

fn listed(name: &str, object: &ObjectMeta) -> Listed {
    let tag = object.e_tag.as_deref();
    let modified_millis = object.last_modified.timestamp_millis();
    let version = xxh3_64_with_seed(tag.unwrap_or_default().as_bytes(), object.size ^ (modified_millis as u64) << 20);
    Listed { name: unmarked(name), size: object.size, modified_millis, version }
}

/// An object that is read as a stream, one piece at a time.
struct Download {
    bucket: Bucket,
    path: String,
    piece: Bytes,
    rest: Range<u64>,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() && !self.rest.is_empty() {
            let next = self.rest.start..self.rest.start + PIECE_BYTES;
            (_, self.piece) = self.bucket.get(&self.path, next.into()).map_err(io::Error::other)?;
            self.rest.start += self.piece.len() as u64;
        }
        let part = self.piece.split_to(buffer.len().min(self.piece.len()));
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}
