//! Reading settings from environment variables.

use std::time::Duration;

use crate::Error;

/// A variable's value; as in the OpenTelemetry specification, empty is unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// A variable's value, lower-cased and parsed.
pub(crate) fn parsed<T>(
    name: &str,
    expected: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    variable(name)
        .map(|value| parse(&value.to_lowercase()).ok_or(Error::Variable { name: name.into(), value, expected }))
        .transpose()
}

pub(crate) fn millis(name: &str) -> Result<Option<Duration>, Error> {
    parsed(name, "milliseconds above 0", |text| {
        text.parse().ok().filter(|&millis| millis > 0).map(Duration::from_millis)
    })
}

pub(crate) fn flag(name: &str) -> Result<bool, Error> {
    let value = parsed(name, "true or false", |text| match text {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    })?;
    Ok(value.unwrap_or(false))
}
