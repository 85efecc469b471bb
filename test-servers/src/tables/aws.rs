//! The AWS settings that the servers and their clients share.

/// The dummy credentials that the test servers accept, and the settings that keep AWS's libraries from looking for
/// others.
pub const AWS_ENVIRONMENT: [(&str, &str); 5] = [
    ("AWS_ACCESS_KEY_ID", "test-access-key"),
    ("AWS_SECRET_ACCESS_KEY", "test-secret-key"),
    ("AWS_REGION", "us-east-1"),
    ("AWS_DEFAULT_REGION", "us-east-1"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
];
