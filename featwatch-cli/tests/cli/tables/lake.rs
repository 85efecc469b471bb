//! Tables in an S3 server that all tests share.

use std::sync::LazyLock;

use serde_json::Value;
use test_servers::tables::{AWS_ENVIRONMENT, Service, publish, s3};

use super::{counts, expected_counts};
use crate::sandbox::{Outcome, Sandbox};

pub(super) static S3: LazyLock<Service> = LazyLock::new(|| s3().unwrap());

/// A sandbox with the tables of [`publish`] in a bucket of its own.
pub(super) struct Lake(pub(super) Sandbox);

impl Lake {
    pub(super) fn new(bucket: &str, catalog: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let sqlite = format!("uri=sqlite:///{}", sandbox.path("catalog.db").display());
        let catalog = if catalog.is_empty() { vec![sqlite.as_str()] } else { catalog.to_vec() };
        publish(&sandbox.path(""), &S3.url(), bucket, &catalog).unwrap();
        Self(sandbox)
    }

    pub(super) fn run(&self, args: &[&str], environment: &[(&str, &str)]) -> Outcome {
        let mut command = self.0.command(&[args, &["--json"]].concat());
        Outcome::of(
            command.envs(AWS_ENVIRONMENT).env("AWS_ENDPOINT_URL_S3", S3.url()).envs(environment.iter().copied()),
        )
    }

    #[track_caller]
    pub(super) fn inspects(&self, table: &str, expected: &str, environment: &[(&str, &str)]) {
        let outcome = self.run(&["inspect", table], environment);
        assert_eq!(outcome.code, Some(0), "{outcome:#?}");
        assert_eq!(counts(&serde_json::from_str(&outcome.stdout).unwrap()), expected_counts(&self.0.path(expected)));
    }

    #[track_caller]
    pub(super) fn fails(&self, table: &str, environment: &[(&str, &str)], code: i32, cause: &str) {
        let outcome = self.run(&["collect", table], environment);
        assert!(outcome.code == Some(code) && outcome.stderr.contains(cause), "{cause}: {outcome:#?}");
        assert!(!outcome.stderr.contains("wr0ng"), "a secret is in {}", outcome.stderr);
    }

    /// One table, the whole namespace with its broken table, and names that are not there.
    #[track_caller]
    pub(super) fn serves_its_namespace(&self, environment: &[(&str, &str)]) {
        self.inspects("db.first", "first", environment);
        let outcome = self.run(&["collect", "db"], environment);
        assert!(outcome.code == Some(2) && outcome.stderr.contains("1 of 3 tables were not collected"), "{outcome:#?}");
        assert_eq!(serde_json::from_str::<Value>(&outcome.stdout).unwrap()["failures"][0]["name"], "db.broken");
        for table in ["first", "second"] {
            assert_eq!(counts(&self.0.json(&["show", &format!("db.{table}")])), expected_counts(&self.0.path(table)));
        }
        for missing in ["db.absent", "absent", "db.a' OR '1'='1"] {
            self.fails(missing, environment, 2, "no table or namespace");
        }
    }
}
