//! What each kind of channel is sent.

use serde_json::{Value, json};
use stats_core::time::{DAY, format_time};
use stats_core::wording::{counted, shortened};

use super::text::Message;
use crate::incident::Event;
use crate::policy::parse_url;
use crate::result::Status;
use crate::subject::{Subject, SubjectKind};

/// How long Alertmanager keeps an alert that is not repeated; longer than from one daily check to the next.
const ALERT_LIFETIME: i64 = 3 * DAY;
/// Slack cuts a message off at 40,000 characters, which a hundred such lines stay under.
const DIGEST_LINE_CHARS: usize = 350;

pub(super) fn slack(message: &Message<'_>, dashboard: Option<&str>) -> Value {
    slack_text(&text(message, dashboard))
}

/// One message with a line for each of `messages`.
pub(super) fn slack_digest(messages: &[&Message<'_>], dashboard: Option<&str>) -> Value {
    let title = format!("featwatch has {} at once:", counted(messages.len(), "alert"));
    let lines = messages.iter().map(|message| shortened(&message.summary(), DIGEST_LINE_CHARS));
    let lines: Vec<_> = [title].into_iter().chain(lines).chain(page(dashboard, "incidents", &[])).collect();
    slack_text(&lines.join("\n"))
}

pub(super) fn webhook(message: &Message<'_>, dashboard: Option<&str>) -> Value {
    let Message { event, incident, sequences } = message;
    json!({
        "version": 1,
        "event": event,
        "sequence": sequences.last(),
        "incident": incident,
        "text": text(message, dashboard),
        "url": link(&incident.subject, dashboard),
    })
}

pub(super) fn alertmanager(message: &Message<'_>, dashboard: Option<&str>, now: i64) -> Value {
    let Message { event, incident, .. } = *message;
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
            "annotations": {"summary": message.title(), "description": message.details().join("\n")},
            // An incident that a fast clock opened must not start in the future.
            "startsAt": format_time(incident.opened_at.min(now)),
            "endsAt": format_time(ends_at),
            "generatorURL": link(&incident.subject, dashboard).unwrap_or_default(),
        })
    };
    let current = alert(incident.status, if event == Event::Resolved { now } else { now + ALERT_LIFETIME });
    // Alertmanager tells alerts apart by their labels, and the severity is one. So the warning must be ended when the
    // failure begins.
    if event == Event::Escalated { json!([alert(Status::Warn, now), current]) } else { json!([current]) }
}

fn text(message: &Message<'_>, dashboard: Option<&str>) -> String {
    let lines =
        [message.title()].into_iter().chain(message.details()).chain(link(&message.incident.subject, dashboard));
    lines.collect::<Vec<_>>().join("\n")
}

/// The text is escaped and sent without formatting, so a name cannot mention a channel or hide a link.
fn slack_text(text: &str) -> Value {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false})
}

/// The subject's page on the dashboard.
fn link(subject: &Subject, dashboard: Option<&str>) -> Option<String> {
    match subject.kind {
        SubjectKind::Table => page(dashboard, "table", &[("name", &subject.name)]),
        SubjectKind::Stream => page(dashboard, "coverage", &[("stream", &subject.name)]),
    }
}

fn page(dashboard: Option<&str>, name: &str, parameters: &[(&str, &str)]) -> Option<String> {
    let mut url = parse_url(dashboard?)?;
    url.path_segments_mut().ok()?.pop_if_empty().push(name);
    if !parameters.is_empty() {
        url.query_pairs_mut().extend_pairs(parameters);
    }
    Some(url.into())
}
