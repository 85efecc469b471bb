mod commands;
pub(crate) mod kafka;
mod oracle;
pub(crate) mod samples;
