//! The driver's errors as the store's, which tell whether trying again may work.

use kvstore_api::{Error, ErrorKind, Result};
use redis::{FromRedisValue, RedisError, Value};

pub(crate) fn translate(error: RedisError) -> Error {
    // A transaction fails for the reason of its first failed command.
    let first = error.clone().into_server_errors().and_then(|errors| Some(errors.first()?.1.clone().into()));
    let error = first.unwrap_or(error);
    match error.code() {
        Some("OOM") => {
            Error::new(ErrorKind::Failed, format!("{error} Deleting, and shortening the retention, still work"))
        }
        _ => Error::new(classify(&error), error),
    }
}

pub(crate) fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    T::from_redis_value(reply).map_err(Error::corrupt)
}

fn classify(error: &RedisError) -> ErrorKind {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.to_string().contains(phrase));
    match (error.kind(), error.code()) {
        (redis::ErrorKind::AuthenticationFailed, _) | (_, Some("NOAUTH" | "WRONGPASS" | "NOPERM")) => {
            ErrorKind::PermissionDenied
        }
        // The cluster client gives the reason why no seed would have it only as text.
        (redis::ErrorKind::Io, _) if says(&["AuthenticationFailed", "NOAUTH", "WRONGPASS"]) => {
            ErrorKind::PermissionDenied
        }
        // A failover has demoted the server.
        _ if says(&["WAIT cannot be used with replica", "force unblock"]) => ErrorKind::Unavailable,
        (redis::ErrorKind::InvalidClientConfig, _) => ErrorKind::InvalidInput,
        // A reply cut short cannot be parsed, and READONLY means that a failover has demoted the server.
        (redis::ErrorKind::Io | redis::ErrorKind::Parse | redis::ErrorKind::ClusterConnectionNotFound, _)
        | (_, Some("LOADING" | "BUSY" | "TRYAGAIN" | "CLUSTERDOWN" | "MASTERDOWN" | "NOREPLICAS" | "READONLY"))
        | (_, Some("MOVED" | "ASK")) => ErrorKind::Unavailable,
        _ => ErrorKind::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_errors_are_classified() {
        for (reply, kind) in [
            ("-LOADING dataset\r\n", ErrorKind::Unavailable),
            ("-CLUSTERDOWN down\r\n", ErrorKind::Unavailable),
            ("-READONLY replica\r\n", ErrorKind::Unavailable),
            ("-ERR WAIT cannot be used with replica instances.\r\n", ErrorKind::Unavailable),
            ("-UNBLOCKED force unblock from blocking operation\r\n", ErrorKind::Unavailable),
            ("-NOAUTH needed\r\n", ErrorKind::PermissionDenied),
            ("-NOPERM no\r\n", ErrorKind::PermissionDenied),
            ("-OOM full\r\n", ErrorKind::Failed),
            ("-WRONGTYPE no\r\n", ErrorKind::Failed),
        ] {
            let error = redis::parse_redis_value(reply.as_bytes()).unwrap().extract_error().unwrap_err();
            assert_eq!(classify(&error), kind, "{reply}");
        }
    }
}
