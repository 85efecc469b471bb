//! Table writers, object stores and catalogs.

mod servers;
mod written;

pub use servers::{AWS_ENVIRONMENT, REST_TOKEN, Service, moto, postgres, rest_catalog, s3};
pub use written::{
    ICEBERG_VERSION, cases, delta_histories, delta_tables, folder_histories, folders, histories, publish, pyiceberg,
    spark_delta_and_folders, spark_tables, upload,
};
