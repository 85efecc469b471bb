//! Creating the table, with its index of timestamps and its TTL.

use aws_sdk_dynamodb::error::{BuildError, ProvideErrorMetadata};
use aws_sdk_dynamodb::operation::create_table::builders::CreateTableFluentBuilder;
use aws_sdk_dynamodb::primitives::{DateTime, DateTimeFormat};
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, KeySchemaElement, KeyType, LocalSecondaryIndex, Projection, ProjectionType,
    ScalarAttributeType, TableStatus, TimeToLiveSpecification, TimeToLiveStatus,
};
use kvstore_api::{Error, ErrorKind, Result};

use crate::DynamoBackend;
use crate::error::translate;
use crate::item::{EXPIRES, MILLIS, PARTITION, SORT, TIMES_INDEX};

pub(crate) fn expiry_is_off(cause: &str) -> String {
    format!("{cause}, so no space would ever be reclaimed: enable the table's TTL on the attribute `{EXPIRES}`")
}

impl DynamoBackend {
    /// The store calls this again for as long as it reports that the table is not ready.
    pub(crate) async fn create_table(&self) -> Result<()> {
        let status = match self.client.describe_table().table_name(&self.table).send().await.map_err(translate) {
            Ok(reply) => reply.table.and_then(|table| table.table_status),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                match self.definition().map_err(Error::invalid)?.send().await {
                    Err(error) if error.code() != Some("ResourceInUseException") => return Err(translate(error)),
                    _ => None,
                }
            }
            Err(error) => return Err(error),
        };
        if !matches!(status, Some(TableStatus::Active | TableStatus::Updating)) {
            return Err(Error::unavailable("the table is still being created"));
        }
        // This client may have just made the table, so a refusal must not pass for "an administrator has set it up".
        self.enable_expiry().await.map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                Error::new(ErrorKind::Failed, expiry_is_off(&format!("TTL could not be turned on ({error})")))
            }
            _ => error,
        })
    }

    async fn enable_expiry(&self) -> Result<()> {
        if self.expires_natively().await == Ok(true) {
            return Ok(());
        }
        let ttl = TimeToLiveSpecification::builder().attribute_name(EXPIRES).enabled(true).build();
        let update = self.client.update_time_to_live().table_name(&self.table);
        match update.time_to_live_specification(ttl.map_err(Error::invalid)?).send().await {
            // A second update within an hour is refused, so this one may have lost to another client's.
            Err(error) if !self.expires_natively().await? => Err(translate(error)),
            _ => Ok(()),
        }
    }

    /// The service has no call for its time, but dates each reply.
    pub(crate) async fn date_of_a_reply(&self) -> Result<Option<i64>> {
        // An item without its key is refused, and only a refusal comes with its headers.
        let Err(refusal) = self.client.get_item().table_name(&self.table).send().await else { return Ok(None) };
        let Some(reply) = refusal.raw_response() else { return Err(translate(refusal)) };
        let date = reply.headers().get("date").and_then(|date| DateTime::from_str(date, DateTimeFormat::HttpDate).ok());
        Ok(date.and_then(|date| date.to_millis().ok()))
    }

    pub(crate) async fn expires_natively(&self) -> Result<bool> {
        let reply = self.client.describe_time_to_live().table_name(&self.table).send().await.map_err(translate)?;
        let ours = reply.time_to_live_description.filter(|ttl| ttl.attribute_name() == Some(EXPIRES));
        let status = ours.and_then(|ttl| ttl.time_to_live_status);
        Ok(matches!(status, Some(TimeToLiveStatus::Enabled | TimeToLiveStatus::Enabling)))
    }

    fn definition(&self) -> Result<CreateTableFluentBuilder, BuildError> {
        let attribute = |name, kind| AttributeDefinition::builder().attribute_name(name).attribute_type(kind).build();
        let key = |name, kind| KeySchemaElement::builder().attribute_name(name).key_type(kind).build();
        let times = (LocalSecondaryIndex::builder().index_name(TIMES_INDEX))
            .key_schema(key(PARTITION, KeyType::Hash)?)
            .key_schema(key(MILLIS, KeyType::Range)?)
            .projection(Projection::builder().projection_type(ProjectionType::KeysOnly).build());
        Ok((self.client.create_table().table_name(&self.table).billing_mode(BillingMode::PayPerRequest))
            .attribute_definitions(attribute(PARTITION, ScalarAttributeType::B)?)
            .attribute_definitions(attribute(SORT, ScalarAttributeType::B)?)
            .attribute_definitions(attribute(MILLIS, ScalarAttributeType::N)?)
            .key_schema(key(PARTITION, KeyType::Hash)?)
            .key_schema(key(SORT, KeyType::Range)?)
            .local_secondary_indexes(times.build()?))
    }
}
