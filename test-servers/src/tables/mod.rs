//! Table writers, object stores and catalogs.
