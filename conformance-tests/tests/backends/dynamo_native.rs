//! What is particular to DynamoDB, checked in the database itself.

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{TimeToLiveSpecification, TimeToLiveStatus};
use test_servers::stores::dynamo;

use crate::connect::open;
use crate::local::dynamo_config;
use crate::scenes::{Expiries, check_native_expiry, detail};

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn native_expiry_follows_the_retention() {
    let server = dynamo(&[]).unwrap();
    let store = open(&server.url(), "table").await.unwrap();
    let client = Client::from_conf(dynamo_config(&server.url()).unwrap().build());
    let ttl =
        client.describe_time_to_live().table_name("table").send().await.unwrap().time_to_live_description.unwrap();
    assert_eq!((ttl.attribute_name(), ttl.time_to_live_status()), (Some("expires"), Some(&TimeToLiveStatus::Enabled)));

    let read = async || {
        let items = client.scan().table_name("table").send().await.unwrap().items.unwrap();
        let of_kind = |kind: u8| {
            let items = items.iter().filter(|item| item["pk"].as_b().unwrap().as_ref()[0] == kind);
            items.map(|item| item.get("expires").map(|n| n.as_n().unwrap().parse::<i64>().unwrap() * 1000)).collect()
        };
        Expiries { cells: of_kind(b'c'), entries: of_kind(b'i'), plain: of_kind(b'p') }
    };
    check_native_expiry(&store, read).await;

    assert_eq!(detail(&store, "native_ttl").await, "on");
    for (attribute, is_enabled) in [("expires", false), ("other", true)] {
        let ttl = TimeToLiveSpecification::builder().attribute_name(attribute).enabled(is_enabled).build().unwrap();
        client.update_time_to_live().table_name("table").time_to_live_specification(ttl).send().await.unwrap();
        assert!(detail(&store, "native_ttl").await.starts_with("off"));
        assert!(store.info().await.unwrap().problems[0].starts_with("TTL is off"));
    }
}
