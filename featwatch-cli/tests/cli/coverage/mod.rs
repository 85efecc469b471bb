mod commands;
mod kafka;
mod oracle;
pub(crate) mod samples;
