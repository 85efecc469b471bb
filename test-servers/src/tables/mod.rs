//! Table writers, object stores and catalogs.

mod aws;
mod servers;
mod written;

pub use aws::AWS_ENVIRONMENT;
pub use servers::{REST_TOKEN, Service, moto, postgres, rest_catalog, s3};
pub use written::{
    ICEBERG_VERSION, cases, delta_histories, delta_tables, folder_histories, folders, histories, publish, pyiceberg,
    spark_delta_and_folders, spark_tables, upload,
};
