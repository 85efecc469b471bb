//! Azure, Google's credentials, S3's regions and odd keys.

use std::fs;
use std::path::{Path, PathBuf};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;
use test_servers::tables::{
    AWS_ENVIRONMENT, AZURE_ACCOUNT, AZURE_KEY, azurite, cases, delta_tables, fake_gcs, folders, moto, pyiceberg, s3_in,
    upload, upload_to_azure,
};
use test_servers::tools::output;

use super::lake::Lake;
use super::{counts, expected_counts};
use crate::mock::{answering, gate, header};
use crate::sandbox::Sandbox;

/// A table of each format: a name for its bucket, the folder of its writer, and its path in that folder.
fn tables() -> [(&'static str, PathBuf, &'static str); 3] {
    let [iceberg, delta, folders] = [cases(), delta_tables(), folders()].map(Result::unwrap);
    [
        ("iceberg", iceberg.join("metrics_none"), ""),
        ("delta", delta.join("wide"), "/table"),
        ("folder", folders.join("messy"), "/table"),
    ]
}

#[track_caller]
fn assert_reads(location: &str, written: &Path, environment: &[(&str, &str)]) {
    let outcome = Lake(Sandbox::new()).run(&["inspect", location, "--exact-ranges"], environment);
    assert_eq!(outcome.code, Some(0), "{location}: {outcome:#?}");
    assert_eq!(counts(&serde_json::from_str(&outcome.stdout).unwrap()), expected_counts(written), "{location}");
}

#[test]
#[ignore = "needs Azurite: cargo xtask test"]
fn azure_with_an_account_key_or_a_signature() {
    let server = azurite().unwrap();
    let endpoint = format!("{}/{AZURE_ACCOUNT}", server.url());
    let endpoint = ("AZURE_STORAGE_ENDPOINT", endpoint.as_str());
    let host = format!("{AZURE_ACCOUNT}.dfs.core.windows.net");
    for (name, written, path) in tables() {
        let signature = upload_to_azure(&written, &server, name).unwrap();
        assert_reads(
            &format!("abfss://{name}@{host}{path}"),
            &written,
            &[endpoint, ("AZURE_STORAGE_ACCOUNT_KEY", AZURE_KEY)],
        );
        assert_reads(
            &format!("abfs://{name}@{host}{path}/"),
            &written,
            &[endpoint, ("AZURE_STORAGE_SAS_TOKEN", &signature)],
        );
    }
    let lake = Lake(Sandbox::new());
    let forged = [endpoint, ("AZURE_STORAGE_SAS_TOKEN", "sv=2025-01-05&sr=c&sp=rl&se=2999-01-01&sig=wr0ng")];
    lake.fails(&format!("abfss://delta@{host}/table"), &forged, 3, "access was denied");
    lake.fails(
        &format!("abfss://delta@{host}/absent"),
        &[endpoint, ("AZURE_STORAGE_ACCOUNT_KEY", AZURE_KEY)],
        2,
        "is not a table",
    );
    lake.fails("abfss://delta@account.invalid/table", &forged, 2, "cannot set up a client");
}

#[test]
#[ignore = "needs fake-gcs-server: cargo xtask test"]
fn gcs_through_an_emulator_a_federated_identity_and_impersonation() {
    let tables = tables();
    let server = fake_gcs(&tables.each_ref().map(|(name, written, _)| (*name, written.as_path()))).unwrap();
    for (name, written, path) in &tables {
        assert_reads(&format!("gs://{name}{path}"), written, &[("STORAGE_EMULATOR_HOST", &server.url())]);
    }

    let google = answering(|request| match (request.uri().path(), header(request, "authorization")) {
        ("/token", _) => Json(json!({
            "access_token": "own", "token_type": "Bearer", "expires_in": 3600,
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
        }))
        .into_response(),
        (_, "Bearer own") => {
            Json(json!({"accessToken": "borrowed", "expireTime": "2100-01-01T00:00:00Z"})).into_response()
        }
        _ => StatusCode::UNAUTHORIZED.into_response(),
    });
    let storage = gate(server.url(), |request| {
        (header(request, "authorization") != "Bearer borrowed").then(|| StatusCode::UNAUTHORIZED.into_response())
    });
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("assertion"), "signed elsewhere").unwrap();
    let token_url = format!("{google}/token");
    let impersonation =
        format!("{google}/v1/projects/-/serviceAccounts/reader@p.iam.gserviceaccount.com:generateAccessToken");
    let federated = json!({
        "type": "external_account", "audience": "pool", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": token_url, "credential_source": {"file": sandbox.path("assertion")},
        "service_account_impersonation_url": impersonation,
    });
    let user = json!({"type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "r", "token_uri": token_url});
    let impersonated = json!({
        "type": "impersonated_service_account", "service_account_impersonation_url": impersonation, "source_credentials": user,
    });
    let file = sandbox.path("credentials.json");
    let environment = [("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap()), ("GOOGLE_BASE_URL", &storage)];
    for credentials in [federated, impersonated] {
        fs::write(&file, credentials.to_string()).unwrap();
        assert_reads("gs://delta/table", &tables[1].1, &environment);
    }
    fs::write(&file, user.to_string()).unwrap();
    Lake(Sandbox::new()).fails("gs://delta/table", &environment, 3, "access was denied");
}

#[test]
#[ignore = "needs MinIO: cargo xtask test"]
fn a_bucket_in_another_region_is_found_there() {
    let server = s3_in("eu-west-1").unwrap();
    for (name, written, path) in tables() {
        upload(&written, &server.url(), name).unwrap();
        assert_reads(&format!("s3://{name}{path}"), &written, &[("AWS_ENDPOINT_URL_S3", &server.url())]);
    }
}

#[test]
#[ignore = "needs moto: cargo xtask test"]
fn keys_with_two_slashes_are_listed_and_read() {
    const ODD_KEYS: &str = "
import boto3, sys
s3 = boto3.client('s3', endpoint_url=sys.argv[1])
for key in ['table/_logs//run.txt', 'table/_logs/./run.txt', '/stray']:
    s3.put_object(Bucket='odd', Key=key, Body=b'text')
for item in s3.list_objects_v2(Bucket='odd', Prefix='table/ds=')['Contents']:
    body = s3.get_object(Bucket='odd', Key=item['Key'])['Body'].read()
    s3.put_object(Bucket='odd', Key='//'.join(item['Key'].rsplit('/', 1)), Body=body)
    s3.delete_object(Bucket='odd', Key=item['Key'])
";
    let server = moto().unwrap();
    let written = folders().unwrap().join("every_type");
    upload(&written, &server.url(), "odd").unwrap();
    let mut python = std::process::Command::new(pyiceberg().unwrap());
    output(python.args(["-c", ODD_KEYS, &server.url()]).envs(AWS_ENVIRONMENT)).unwrap();
    assert_reads("s3://odd/table", &written, &[("AWS_ENDPOINT_URL_S3", &server.url())]);
}
