//! Check results and incidents as text.

use featwatch::checks::{CheckResult, Event, Incident, Report, Silenced};
use featwatch::time::format_minute;

use crate::output::{printable, table};

/// A table of results, ending in a line break; nothing if there are none.
pub(super) fn results_table<'a>(results: impl IntoIterator<Item = &'a CheckResult>) -> String {
    let mut table = table(["STATUS", "NAME", "PERIOD", "CHECK", "WHY"]);
    for result in results {
        let status = result.status.to_string();
        let period = result.grain.label(result.ts);
        let cells = [status, result.table.to_string(), period, result.test.to_string(), result.message().to_string()];
        table.add_row(cells.map(|cell| printable(&cell)));
    }
    if table.is_empty() { String::new() } else { table.trim_fmt() + "\n" }
}

/// A line for each incident that a run has changed, with the cause of a new one, and for each that is silenced.
pub(crate) fn incident_lines(report: &Report) -> String {
    let mut lines = Vec::new();
    let line =
        |incident: &Incident, news: String| format!("Incident {} of {} {news}.", incident.id, incident.subject.name);
    for subject in &report.subjects {
        if let Some((event, incident)) = &subject.event {
            lines.push(line(incident, format!("{event}{}", end_of(incident))));
            lines.extend(incident.cause.iter().filter(|_| *event == Event::Opened).map(|line| format!("  {line}")));
        }
        if let Some((incident, silenced)) = subject.incident.as_ref().and_then(|it| Some((it, it.silenced.as_ref()?))) {
            lines.push(line(incident, format!("is silenced {}", silence_of(silenced))));
        }
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// How long a silence lasts, and why.
pub(super) fn silence_of(Silenced { silence, until, reason }: &Silenced) -> String {
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("until {} by {silence}{reason}", format_minute(*until))
}

/// What to add to "resolved", unless all is as it was before.
fn end_of(incident: &Incident) -> String {
    incident.caveat().map(|caveat| format!(". {}", caveat.trim_end_matches('.'))).unwrap_or_default()
}
