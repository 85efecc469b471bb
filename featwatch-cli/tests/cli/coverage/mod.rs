mod commands;
mod kafka;
mod oracle;
mod samples;
