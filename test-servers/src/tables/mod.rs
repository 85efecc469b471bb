//! Table writers, object stores and catalogs.

mod servers;
mod written;

pub use servers::{AWS_ENVIRONMENT, REST_TOKEN, Service, moto, postgres, rest_catalog, s3};
pub use written::{ICEBERG_VERSION, cases, histories, publish, pyiceberg, spark_tables};
