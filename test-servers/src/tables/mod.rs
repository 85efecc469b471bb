//! Table writers, object stores and catalogs.

mod aws;
mod clouds;
mod hive;
mod servers;
mod written;

pub use aws::AWS_ENVIRONMENT;
pub use clouds::{AZURE_ACCOUNT, AZURE_KEY, azurite, fake_gcs, upload_to_azure};
pub use hive::{hive_metastore, register_in_hive};
pub use servers::{REST_TOKEN, Service, moto, rest_catalog, s3, s3_in};
pub use written::{
    ICEBERG_VERSION, cases, delta_histories, delta_tables, folder_histories, folders, histories, iceberg_spark_jars,
    publish, pyiceberg, spark_delta_and_folders, spark_tables, upload,
};
