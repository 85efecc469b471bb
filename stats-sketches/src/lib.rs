//! Mergeable profiles of values.
