//! What each kind of channel is sent.

use serde_json::{Value, json};
use stats_core::time::{DAY, format_time, roughly};
use {crate::subject::Subject, stats_core::wording::counted};

use crate::incident::{Event, Incident};
use crate::result::Status;

/// How many findings a message lists.
const LISTED: usize = 10;
const MAX_LINE_CHARS: usize = 400;
/// How long Alertmanager keeps an alert that is not repeated; longer than from one daily check to the next.
const ALERT_LIFETIME: i64 = 3 * DAY;

fn title(event: Event, incident: &Incident) -> String {
    let Subject { kind, name } = &incident.subject;
    let problems = counted(incident.finding_count, "problem");
    let owner = incident.owner.as_ref().map(|owner| format!(", owner {owner}")).unwrap_or_default();
    let news = match (event, incident.resolved_at) {
        (_, Some(end)) => {
            format!("RESOLVED: {kind} {name} is as expected again after {}", roughly(end - incident.opened_at))
        }
        (Event::Escalated, _) => format!("NOW FAILING: {kind} {name} has {problems}"),
        _ => format!("{}: {kind} {name} has {problems}", incident.status.to_string().to_uppercase()),
    };
    one_line(&format!("{news} (incident {}{owner})", incident.id))
}

fn details(incident: &Incident) -> String {
    let listed = incident.findings.iter().take(LISTED);
    let lines = listed.map(|finding| {
        one_line(&format!("- {}, {}: {}", finding.test, finding.grain.label(finding.ts), finding.message))
    });
    let more = (incident.finding_count > LISTED).then(|| format!("and {} more", incident.finding_count - LISTED));
    lines.chain(more).collect::<Vec<_>>().join("\n")
}

/// Puts a text on one short line, so that a name in it can neither fake a line of the message nor flood it.
fn one_line(text: &str) -> String {
    text.chars().take(MAX_LINE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

fn text(event: Event, incident: &Incident) -> String {
    let title = title(event, incident);
    if event == Event::Resolved { title } else { format!("{title}\n{}", details(incident)) }
}

pub(super) fn slack(event: Event, incident: &Incident) -> Value {
    // The text is escaped and sent without formatting, so a name cannot mention a channel or hide a link.
    let text = text(event, incident).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false})
}

pub(super) fn webhook(event: Event, incident: &Incident) -> Value {
    json!({"version": 1, "event": event, "incident": incident, "text": text(event, incident)})
}

pub(super) fn alertmanager(event: Event, incident: &Incident, now: i64) -> Value {
    let alert = |status: Status, ends_at: i64| {
        let mut labels = json!({
            "alertname": "FeatwatchIncident",
            "incident": incident.id,
            "severity": if status == Status::Fail { "critical" } else { "warning" },
        });
        labels[incident.subject.kind.to_string()] = json!(incident.subject.name);
        incident.owner.iter().for_each(|owner| labels["owner"] = json!(owner));
        json!({
            "labels": labels,
            "annotations": {"summary": title(event, incident), "description": details(incident)},
            "startsAt": format_time(incident.opened_at),
            "endsAt": format_time(ends_at.max(incident.opened_at)),
        })
    };
    let current = alert(incident.status, if event == Event::Resolved { now } else { now + ALERT_LIFETIME });
    // Alertmanager tells alerts apart by their labels, and the severity is one. So the warning must be ended when the
    // failure begins.
    if event == Event::Escalated { json!([alert(Status::Warn, now), current]) } else { json!([current]) }
}
