//! The example server as a child process, which is how tests give it an environment.

use std::process::{Command, Output};

pub(crate) fn command() -> Command {
    let mut path = std::env::current_exe().expect("the test binary's path");
    path.pop();
    path.set_file_name("examples/fetcher");
    assert!(path.exists(), "{} is missing; `cargo test -p stats-serving` builds it", path.display());
    let mut command = Command::new(path);
    command.env_clear();
    command
}

pub(crate) fn run(responses: u32, variables: &[(&str, &str)]) -> Output {
    command().args(["--responses", &responses.to_string()]).envs(variables.iter().copied()).output().expect("it starts")
}

const ON: (&str, &str) = ("FEATWATCH_METRICS_ENABLED", "TRUE");

#[test]
fn metrics_are_off_until_enabled() {
    for variables in [&[][..], &[("FEATWATCH_METRICS_ENABLED", "false")], &[ON, ("OTEL_SDK_DISABLED", "true")]] {
        assert!(run(1, variables).stdout.starts_with(b"metrics are off"), "{variables:?}");
    }
}

#[test]
fn the_standard_variables_choose_the_prometheus_endpoint() {
    let output = run(
        1,
        &[
            ON,
            ("OTEL_METRICS_EXPORTER", "prometheus"),
            ("OTEL_EXPORTER_PROMETHEUS_HOST", "127.0.0.1"),
            ("OTEL_EXPORTER_PROMETHEUS_PORT", "0"),
        ],
    );
    assert!(output.stdout.starts_with(b"serving http://127.0.0.1:"));
}

#[test]
fn a_malformed_variable_is_named() {
    for (name, value) in [
        ("FEATWATCH_METRICS_ENABLED", "ture"),
        ("FEATWATCH_METRICS_MAX_SERIES", "many"),
        ("OTEL_METRICS_EXPORTER", "statsd"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "5s"),
        ("FEATWATCH_METRICS_SAMPLE_RATE", "1%"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "gprc"),
        ("OTEL_EXPORTER_OTLP_METRICS_TIMEOUT", "5s"),
        ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "deltas"),
    ] {
        let output = run(1, &[ON, ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:0"), (name, value)]);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("{name} is \"{value}\"")));
    }
}
