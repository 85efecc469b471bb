//! S3, GCS and Azure, with the credentials of their own tools unless a catalog hands out others.

mod azure;
mod bucket;
mod clients;
mod gcs;
mod odd_keys;
mod s3;
mod transport;

pub(super) use bucket::Bucket;
pub(super) use clients::Clients;
