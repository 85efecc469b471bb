//! Creating the table, and the garbage-collection rules that carry its retention.

use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2 as proto;
use kvstore_api::backend::Terms;
use kvstore_api::{Result, Retention};
use proto::gc_rule::{Rule, Union};
use proto::modify_column_families_request::Modification;
use proto::modify_column_families_request::modification::Mod;
use proto::{ColumnFamily, CreateTableRequest, GcRule, GetTableRequest, ModifyColumnFamiliesRequest, Table};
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
    client.admin().modify_column_families(request).await.map(drop).map_err(|status| match status.code() {
        Code::FailedPrecondition | Code::InvalidArgument => translate(status).context(
            "the table's rule was not changed; on a replicated instance, raise the retention by at most 90 days at a \
             time, or copy the store into a new table that is created with it",
        ),
        _ => translate(status),
    })
}

/// Compares the table's rule with the retention, if this client may read it.
pub(crate) async fn problems(client: &TableClient, retention: &Retention) -> Result<Vec<String>> {
    let message = GetTableRequest { name: client.table.clone(), ..GetTableRequest::default() };
    let table = match client.admin().get_table(client.request(message, &[("name", &client.table)]).await?).await {
        Err(status) if status.code() == Code::PermissionDenied => return Ok(Vec::new()),
        table => table.map_err(translate)?.into_inner(),
    };
    let differs = |(name, wanted): &(String, ColumnFamily)| {
        table.column_families.get(name).map(|found| &found.gc_rule) != Some(&wanted.gc_rule)
    };
    let problem = |(name, _)| {
        format!(
            "the garbage collection rule of the family `{name}` is not the retention's, so cells go too early or never"
        )
    };
    Ok(expiring_families(retention).into_iter().filter(differs).map(problem).collect())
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
