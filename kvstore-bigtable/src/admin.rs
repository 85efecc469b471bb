//! Creating the table, and the garbage-collection rules that carry its retention.

use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2 as proto;
use kvstore_api::backend::Terms;
use kvstore_api::{Result, Retention};
use proto::gc_rule::{Rule, Union};
use proto::modify_column_families_request::Modification;
use proto::modify_column_families_request::modification::Mod;
use proto::{ColumnFamily, CreateTableRequest, GcRule, ModifyColumnFamiliesRequest, Table};
use tonic::Code;

use crate::client::{TableClient, translate};
use crate::layout::{CELLS, INDEX, LASTING_INDEX, PLAIN, VERSION};

pub(crate) async fn create(client: &TableClient, retention: &Retention) -> Result<()> {
    let lasting = [PLAIN, VERSION, LASTING_INDEX].map(|name| (name.to_owned(), family(Rule::MaxNumVersions(1))));
    let column_families = expiring_families(retention).into_iter().chain(lasting).collect();
    let message = CreateTableRequest {
        parent: client.instance.clone(),
        table_id: client.table.rsplit('/').next().unwrap_or_default().to_owned(),
        table: Some(Table { column_families, ..Table::default() }),
        ..CreateTableRequest::default()
    };
    match client.admin().create_table(client.request(message, &[("parent", &client.instance)]).await?).await {
        Err(status) if status.code() != Code::AlreadyExists => Err(translate(status)),
        _ => Ok(()),
    }
}

pub(crate) async fn set_retention(client: &TableClient, retention: &Retention) -> Result<()> {
    let update = |(id, family)| Modification { id, r#mod: Some(Mod::Update(family)), ..Modification::default() };
    let message = ModifyColumnFamiliesRequest {
        name: client.table.clone(),
        modifications: expiring_families(retention).map(update).into(),
        // Raising the retention of a replicated table draws a warning, which would otherwise fail the call.
        ignore_warnings: true,
    };
    let request = client.request(message, &[("name", &client.table)]).await?;
    client.admin().modify_column_families(request).await.map(drop).map_err(translate)
}

fn expiring_families(retention: &Retention) -> [(String, ColumnFamily); 2] {
    let either = |millis: i64, versions| {
        let age = prost_types::Duration { seconds: (millis + 999) / 1000, nanos: 0 };
        let rules = [Rule::MaxAge(age), Rule::MaxNumVersions(versions)].map(|rule| GcRule { rule: Some(rule) });
        family(Rule::Union(Union { rules: rules.into() }))
    };
    [
        (CELLS.to_owned(), either(retention.ttl_millis, retention.max_cells as i32)),
        (INDEX.to_owned(), either(retention.ttl_millis + Terms::INDEX_EXTRA_MILLIS, 1)),
    ]
}

fn family(rule: Rule) -> ColumnFamily {
    ColumnFamily { gc_rule: Some(GcRule { rule: Some(rule) }), ..ColumnFamily::default() }
}
