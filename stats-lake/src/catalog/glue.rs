//! The two calls of the AWS Glue API that find Iceberg tables.

use std::collections::HashMap;
use std::env;
use std::time::SystemTime;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use kvstore_api::async_trait;
use reqwest::Client;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stats_core::{Error, Result};

use super::http::{client, endless_listing, fetch};
use super::lookup::{Found, Lookup, metadata_location};
use super::url::CatalogUrl;
use crate::aws::Aws;
use crate::storage::grants::Grants;

pub(super) struct Glue {
    client: Client,
    aws: Aws,
    endpoint: String,
    catalog_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GlueTable {
    name: String,
    #[serde(default)]
    parameters: HashMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GetTableAnswer {
    table: GlueTable,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GetTablesAnswer {
    #[serde(default)]
    table_list: Vec<GlueTable>,
    next_token: Option<String>,
}

impl Glue {
    pub(super) async fn connect(url: CatalogUrl) -> Result<Self> {
        let [region, endpoint] = url.options(["region", "endpoint"])?;
        let aws = Aws::from_environment(region).await;
        let domain = if aws.region().starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let endpoint =
            endpoint.or_else(|| env::var("AWS_ENDPOINT_URL_GLUE").or_else(|_| env::var("AWS_ENDPOINT_URL")).ok());
        let endpoint = endpoint.unwrap_or_else(|| format!("https://glue.{}.{domain}/", aws.region()));
        Ok(Self { client: client()?, aws, endpoint, catalog_id: url.base.host_str().map(str::to_owned) })
    }

    async fn call<T: DeserializeOwned>(&self, action: &str, mut body: Value) -> Result<Option<T>> {
        if let Some(id) = &self.catalog_id {
            body["CatalogId"] = json!(id);
        }
        let body = body.to_string();
        let target = format!("AWSGlue.{action}");
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &target)];
        let identity = self.aws.credentials().await?.into();
        let params = SigningParams::builder().identity(&identity).region(self.aws.region()).name("glue");
        let params =
            params.time(SystemTime::now()).settings(SigningSettings::default()).build().map_err(Error::invalid)?;
        let signable =
            SignableRequest::new("POST", &self.endpoint, headers.into_iter(), SignableBody::Bytes(body.as_bytes()));
        let signature = signable.and_then(|signable| sign(signable, &params.into())).map_err(Error::invalid)?;
        let headers = headers.into_iter().chain(signature.output().headers());
        let request =
            headers.fold(self.client.post(&self.endpoint), |request, (name, value)| request.header(name, value));
        fetch(request.body(body)).await
    }
}

#[async_trait]
impl Lookup for Glue {
    async fn list(&self, namespace: &str) -> Result<Option<Vec<String>>> {
        let mut names = Vec::new();
        let mut request = json!({"DatabaseName": namespace});
        loop {
            let Some(page) = self.call::<GetTablesAnswer>("GetTables", request.clone()).await? else { return Ok(None) };
            names.extend(
                page.table_list
                    .into_iter()
                    .filter(|t| metadata_location(&t.parameters).is_ok())
                    .map(|table| table.name),
            );
            match page.next_token.filter(|token| !token.is_empty()) {
                Some(token) if request["NextToken"] == token => return Err(endless_listing()),
                Some(token) => request["NextToken"] = json!(token),
                None => return Ok(Some(names)),
            }
        }
    }

    async fn find(&self, namespace: &str, table: &str) -> Result<Option<Found>> {
        let Some(GetTableAnswer { table }) =
            self.call("GetTable", json!({"DatabaseName": namespace, "Name": table})).await?
        else {
            return Ok(None);
        };
        // A catalog's buckets are most likely in its own region.
        let mut grants = Grants::default();
        grants.shared.insert("client.region".to_owned(), self.aws.region().to_owned());
        Ok(Some(Found::At(metadata_location(&table.parameters)?, grants)))
    }
}
