//! `featwatch silence` and `featwatch incidents`.

use anyhow::Result;
use clap::{ArgGroup, Subcommand};
use featwatch::checks::Silence;
use featwatch::time::{format_second, format_time, parse_duration, parse_time};

use super::results::silence_of;
use crate::context::Context;
use crate::output;
use crate::output::printable;

#[derive(Debug, Subcommand)]
pub(crate) enum SilenceCommand {
    /// Hold back the alerts of tables or streams; results and exit codes stay as they are
    #[command(group = ArgGroup::new("end").required(true))]
    Add {
        /// A table or stream; * and ? are wildcards
        name: String,
        /// Only for problems of these columns
        #[arg(long, value_name = "PATTERN")]
        column: Option<String>,
        /// For this long, such as 12h
        #[arg(long = "for", group = "end", value_name = "DURATION", value_parser = parse_duration)]
        duration: Option<i64>,
        /// Until this time
        #[arg(long, group = "end", value_name = "TIME", value_parser = parse_time)]
        until: Option<i64>,
        /// A note for colleagues
        #[arg(long)]
        reason: Option<String>,
    },
    /// List the silences in force
    List,
    /// End a silence early
    Remove { id: String },
}

pub(super) async fn silence(command: SilenceCommand, context: &Context) -> Result<()> {
    let service = context.service().await?;
    match command {
        SilenceCommand::Add { name, column, duration, until, reason } => {
            let until =
                until.unwrap_or_else(|| service.store().now_millis().saturating_add(duration.unwrap_or_default()));
            let silence = Silence::new(name, column, until, reason);
            service.add_silence(&silence).await?;
            context.output(&silence, || format!("Silence {} lasts until {}.", silence.id, format_time(until)))
        }
        SilenceCommand::Remove { id } => {
            context.output(&service.remove_silence(&id).await?, || format!("Silence {id} has ended."))
        }
        SilenceCommand::List => {
            let silences = service.silences().await?;
            let rows = silences.iter().cloned().map(|Silence { id, table, column, until, reason }| {
                [id, table, column.unwrap_or_default(), format_time(until), reason.unwrap_or_default()]
            });
            context.output(&silences, || {
                listing(["ID", "NAME", "COLUMN", "UNTIL", "REASON"], rows, "No silence is in force.")
            })
        }
    }
}

pub(super) async fn incidents(all: bool, context: &Context) -> Result<()> {
    let incidents = context.service().await?.incidents(all).await?;
    let rows = incidents.iter().map(|incident| {
        let first = incident.findings.first().map(|finding| finding.test.to_string()).unwrap_or_default();
        [
            incident.id.clone(),
            incident.subject.name.to_string(),
            incident.status.to_string(),
            incident.owner.clone().unwrap_or_default(),
            format_second(incident.opened_at),
            incident.resolved_at.map(format_second).unwrap_or_default(),
            if incident.finding_count > 1 { format!("{first} and {} more", incident.finding_count - 1) } else { first },
            incident
                .silenced
                .as_ref()
                .map(|it| format!("Silenced {}", silence_of(it)))
                .or_else(|| incident.caveat())
                .unwrap_or_default(),
        ]
    });
    let header = ["ID", "NAME", "STATUS", "OWNER", "OPENED", "RESOLVED", "PROBLEMS", "NOTE"];
    context.output(&incidents, || {
        listing(header, rows, if all { "There has been no incident." } else { "No incident is open." })
    })
}

fn listing<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>, if_none: &str) -> String {
    let mut table = output::table(header);
    table.add_rows(rows.map(|row| row.map(|cell| printable(&cell))));
    if table.is_empty() { if_none.to_owned() } else { table.trim_fmt() }
}
