//! Catalogs and object stores, against real servers.

use serde_json::Value;
use test_servers::stores::postgres;
use test_servers::tables::{AWS_ENVIRONMENT, REST_TOKEN, cases, delta_tables, folders, moto, rest_catalog, upload};
use test_servers::{Proxy, free_port};

use super::lake::{Lake, S3};
use super::{counts, expected_counts};
use crate::coverage::samples::lines;
use crate::sandbox::{Outcome, Sandbox};

/// The options with which the tables of a [`Lake`] can be ingested.
const AS_SAMPLES: [&str; 4] = ["--time-field", "ds", "--positive-label", "x"];

#[test]
#[ignore = "needs MinIO: cargo xtask test"]
fn s3_with_the_usual_credentials() {
    let lake = Lake::new("plain", &[]);
    lake.inspects("s3://plain/first", "first", &[]);
    lake.inspects("s3a://plain/second/", "second", &[]);
    assert!(lake.run(&["inspect", "s3://plain/second", "--exact-ranges"], &[]).stdout.contains(r#""data":"#));
    lake.serves_its_namespace(&[("FEATWATCH_CATALOG", "sqlite:///catalog.db")]);

    let [(_, id), (_, secret), ..] = AWS_ENVIRONMENT;
    let profile = format!("[team]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n");
    std::fs::write(lake.0.path("credentials"), profile).unwrap();
    let mut command = lake.0.command(&["inspect", "s3://plain/first"]);
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY").env("AWS_ENDPOINT_URL", S3.url());
    let outcome = Outcome::of(command.env("AWS_SHARED_CREDENTIALS_FILE", "credentials").env("AWS_PROFILE", "team"));
    assert_eq!(outcome.code, Some(0), "{outcome:#?}");

    lake.fails("s3://plain/absent", &[], 2, "is not a table");
    lake.fails("s3://plain/first", &[("AWS_SECRET_ACCESS_KEY", "wr0ng")], 3, "s3://plain/first");
    let proxy = Proxy::to(S3.port).unwrap();
    let through_proxy = format!("http://127.0.0.1:{}", proxy.port());
    proxy.cut_after(9000);
    lake.inspects("s3://plain/second", "second", &[("AWS_ENDPOINT_URL_S3", &through_proxy)]);
    assert_eq!(proxy.cuts(), 1);
    proxy.take_down(true);
    lake.fails("s3://plain/first", &[("AWS_ENDPOINT_URL_S3", &through_proxy)], 3, "s3://plain/first");
}

#[test]
#[ignore = "needs MinIO: cargo xtask test"]
fn folders_and_delta_tables_in_s3() {
    let lake = Lake(Sandbox::new());
    let folders = folders().unwrap();
    let delta = delta_tables().unwrap();
    upload(&folders, &S3.url(), "folders").unwrap();
    upload(&delta, &S3.url(), "delta").unwrap();
    for (bucket, written, name) in [
        ("folders", &folders, "messy"),
        ("folders", &folders, "differing"),
        ("folders", &folders, "every_type"),
        ("delta", &delta, "every_type"),
        ("delta", &delta, "midnights 100% é"),
    ] {
        let table = format!("s3://{bucket}/{name}/table/");
        let expected = expected_counts(&written.join(name));
        let collect = || {
            let outcome = lake.run(&["collect", &table, "--name", "t", "--replace"], &[]);
            assert_eq!(outcome.code, Some(0), "{outcome:#?}");
            serde_json::from_str::<Value>(&outcome.stdout).unwrap()["scan"]["files"].clone()
        };
        assert_ne!(collect(), collect(), "{table} was read twice");
        assert_eq!(counts(&lake.0.json(&["show", "t"])), expected, "{table}");
    }
    let one_file = lake.run(&["inspect", "s3://folders/messy/table/not-yet-partitioned.parquet"], &[]);
    assert!(one_file.stdout.contains(r#""rows":90,"#), "{one_file:#?}");
    lake.fails("s3://delta/plain", &[], 2, "it holds a Delta table in table");
    lake.fails("s3://delta/plain/table", &[("AWS_SECRET_ACCESS_KEY", "wr0ng")], 3, "access was denied");
}

#[test]
#[ignore = "needs MinIO: cargo xtask test"]
fn a_stream_mirrors_a_folder_in_s3_and_a_table_of_a_catalog() {
    let lake = Lake::new("samples", &[]);
    let ingest = |source: &str, stream: &str, environment: &[(&str, &str)]| {
        let outcome = lake.run(
            &[&["coverage", "ingest", source, "--stream", stream][..], if stream == "t" { &AS_SAMPLES } else { &[] }]
                .concat(),
            environment,
        );
        assert_eq!(outcome.code, Some(0), "{outcome:#?}");
        serde_json::from_str::<Value>(&outcome.stdout).unwrap()
    };
    std::fs::create_dir_all(lake.0.path("logs/in/hr=1")).unwrap();
    for (name, text) in [("hr=1/a.jsonl", lines(0..70)), ("b.log", lines(70..100)), ("empty.csv", String::new())] {
        std::fs::write(lake.0.path("logs/in").join(name), text).unwrap();
    }
    upload(&lake.0.path("logs"), &S3.url(), "logs").unwrap();
    for (source, records) in [("s3://logs/in/b.log", 30), ("s3a://logs/in/", 70), ("s3://logs", 0)] {
        assert_eq!(ingest(source, "s", &[])["records"], records, "{source}");
    }

    lake.0.ok(&["store", "set", "--retention", "20y"]);
    let expected: Value =
        serde_json::from_slice(&std::fs::read(lake.0.path("first/expected/000.json")).unwrap()).unwrap();
    let rows: u64 = expected["partitions"].as_array().unwrap().iter().filter_map(|it| it["rows"].as_u64()).sum();
    for records in [rows, 0] {
        assert_eq!(ingest("db.first", "t", &[("FEATWATCH_CATALOG", "sqlite:///catalog.db")])["records"], records);
    }
    let refused =
        lake.run(&["coverage", "ingest", "s3://logs/in", "--stream", "s"], &[("AWS_SECRET_ACCESS_KEY", "wr0ng")]);
    assert!(refused.code == Some(3) && !refused.stderr.contains("wr0ng"), "{refused:#?}");
}

/// GCS's XML API reads objects as S3 does, so a public bucket in MinIO can stand in for it.
#[test]
#[ignore = "needs MinIO: cargo xtask test"]
fn gcs_through_a_service_account_file() {
    let lake = Lake::new("public", &[]);
    let account = serde_json::json!({
        "gcs_base_url": S3.url(), "disable_oauth": true, "client_email": "", "private_key": "", "private_key_id": "",
    });
    std::fs::write(lake.0.path("account.json"), account.to_string()).unwrap();
    let closed = format!("http://127.0.0.1:{}", free_port().unwrap());
    let environment = [
        ("GOOGLE_SERVICE_ACCOUNT", "account.json"),
        ("GOOGLE_SKIP_SIGNATURE", "true"),
        ("AWS_ENDPOINT_URL_S3", &closed),
    ];
    lake.inspects("gs://public/second", "second", &environment);
    let outcome = lake
        .run(&[&["coverage", "ingest", "gs://public/second", "--stream", "s"][..], &AS_SAMPLES].concat(), &environment);
    assert!(outcome.code == Some(0) && !outcome.stdout.contains(r#""files":0"#), "{outcome:#?}");
}

#[test]
#[ignore = "needs MinIO and a REST catalog: cargo xtask test"]
fn rest_catalog_with_a_token_or_client_credentials() {
    let mut rest = rest_catalog(&S3.url()).unwrap();
    let url = rest.url();
    let lake = Lake::new("rest", &["type=rest", &format!("uri={url}"), &format!("token={REST_TOKEN}")]);
    let catalog = ("FEATWATCH_CATALOG", url.as_str());
    lake.serves_its_namespace(&[catalog, ("FEATWATCH_CATALOG_TOKEN", REST_TOKEN)]);
    lake.inspects("db.second", "second", &[catalog, ("FEATWATCH_CATALOG_CREDENTIAL", "tester:secret")]);
    lake.fails("db.first", &[catalog, ("FEATWATCH_CATALOG_TOKEN", "wr0ng")], 3, "refused the credentials");
    rest.server.kill();
    lake.fails("db.first", &[catalog, ("FEATWATCH_CATALOG_TOKEN", "wr0ng")], 3, "cannot use the catalog");
}

#[test]
#[ignore = "needs MinIO and moto: cargo xtask test"]
fn glue_catalog() {
    let glue = moto().unwrap();
    let lake = Lake::new("glue", &["type=glue", &format!("glue.endpoint={}", glue.url())]);
    lake.serves_its_namespace(&[("FEATWATCH_CATALOG", &format!("glue://?region=us-east-1&endpoint={}", glue.url()))]);
}

#[test]
#[ignore = "needs MinIO and PostgreSQL: cargo xtask test"]
fn sql_catalog_in_postgresql() {
    let database = postgres(&["fsync=off"]).unwrap();
    let url = |password| format!("postgresql+psycopg2://tester:{password}@127.0.0.1:{}/postgres", database.ports[0]);
    let lake = Lake::new("postgres", &["type=sql", &format!("uri={}", url("s3cret"))]);
    lake.serves_its_namespace(&[("FEATWATCH_CATALOG", &url("s3cret"))]);
    assert!(!lake.0.ok(&["tables"]).contains("s3cret"));
    lake.fails("db.first", &[("FEATWATCH_CATALOG", &url("wr0ng"))], 3, "password authentication failed");
}

#[test]
#[ignore = "needs PyIceberg: cargo xtask test"]
fn a_namespace_of_local_tables_is_collected_past_the_one_that_needs_an_option() {
    let sandbox = Sandbox::new();
    let cases = cases().unwrap();
    let outcome = sandbox.run(&["collect", "db", "--catalog", &format!("sqlite:///{}/catalog.db", cases.display())]);
    assert!(
        outcome.stdout.contains("Collected 42 of 43 tables") && outcome.stderr.contains("db.two_date_keys"),
        "{outcome:#?}"
    );
    assert_eq!(counts(&sandbox.json(&["show", "db.rolled_back"])), expected_counts(&cases.join("rolled_back")));
}

mod long {
    use test_servers::tables::{hive_metastore, register_in_hive};

    use super::*;

    #[test]
    #[ignore = "needs MinIO and Hive: cargo xtask test --long"]
    fn a_hive_metastore_whose_first_server_is_down() {
        let mut metastore = hive_metastore().unwrap();
        let lake = Lake::new("hive", &[]);
        register_in_hive(&lake.0.path("catalog.db"), &metastore).unwrap();
        let url = format!("thrift://127.0.0.1:{},thrift://127.0.0.1:{}", free_port().unwrap(), metastore.port);
        let catalog = [("FEATWATCH_CATALOG", url.as_str())];
        lake.serves_its_namespace(&catalog);
        lake.fails("db.plain", &catalog, 2, "it is not an Iceberg table");
        metastore.server.kill();
        lake.fails("db.first", &catalog, 3, "cannot use the catalog thrift://");
        lake.fails("db.first", &[("FEATWATCH_CATALOG", &S3.url().replace("http", "thrift"))], 3, "without SASL");
    }
}
