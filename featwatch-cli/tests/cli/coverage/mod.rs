mod commands;
pub(crate) mod kafka;
mod oracle;
mod registry;
pub(crate) mod samples;
mod sources;
