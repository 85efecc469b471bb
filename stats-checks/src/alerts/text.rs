//! An incident's news in plain words.

use stats_core::time::roughly;
use stats_core::wording::{counted, shortened, thousands};

use crate::incident::{Event, Finding, Incident};
use crate::result::Outcome;
use crate::subject::Subject;

/// How many findings a message lists.
const LISTED: usize = 10;
const LINE_CHARS: usize = 400;

/// What one channel is told of one incident.
pub(super) struct Message<'a> {
    pub(super) event: Event,
    pub(super) incident: &'a Incident,
    /// The notices that it stands for. A repeat has none.
    pub(super) sequences: Vec<u64>,
}

impl Message<'_> {
    pub(super) fn title(&self) -> String {
        let incident = self.incident;
        let Subject { kind, name } = &incident.subject;
        let problems = counted(incident.finding_count, "problem");
        let status = incident.findings.iter().map(|finding| finding.status).max().unwrap_or(incident.status);
        let status = status.to_string().to_uppercase();
        let news = match self.event {
            Event::Opened => format!("{status}: {kind} {name} has {problems}"),
            Event::Escalated => format!("NOW FAILING: {kind} {name} has {problems}"),
            Event::Updated => format!("{status}, NEW PROBLEM: {kind} {name} now has {problems}"),
            Event::Resolved => self.resolution(),
            Event::Explained => format!("CAUSE: {kind} {name} has {problems}"),
        };
        let owner = incident.owner.as_ref().map(|owner| format!(", owner {owner}")).unwrap_or_default();
        one_line(&format!("{news} (incident {}{owner})", incident.id))
    }

    /// Only an incident whose every finding has recovered is called resolved.
    fn resolution(&self) -> String {
        let Incident { subject: Subject { kind, name }, findings, opened_at, resolved_at, still_bad, .. } =
            self.incident;
        let length = roughly(resolved_at.unwrap_or(*opened_at) - opened_at);
        let endings = findings.iter().filter_map(|finding| finding.ending.as_ref());
        match endings.map(|ending| ending.outcome).filter(|outcome| !outcome.is_recovery()).min() {
            None if still_bad.is_empty() => format!("RESOLVED: {kind} {name} is as expected again after {length}"),
            None => format!(
                "RESOLVED: the newest period of {kind} {name} is healthy after {length}, but earlier ones are still bad"
            ),
            Some(Outcome::NewNormal) => {
                format!("CLOSED: {kind} {name} has changed for {length}, and that is now its new normal")
            }
            Some(Outcome::Accepted) => format!("CLOSED: the findings on {kind} {name} were accepted"),
            Some(Outcome::Expired) => format!("CLOSED: the bad periods of {kind} {name} have expired or were removed"),
            Some(_) => format!("CLOSED: {kind} {name} is no longer checked for what was wrong"),
        }
    }

    /// The lines below the title.
    pub(super) fn details(&self) -> Vec<String> {
        let incident = self.incident;
        let mut lines: Vec<_> = incident.still_bad_sentence().into_iter().collect();
        let listed: Vec<_> = incident.findings.iter().filter(|finding| !finding.has_recovered()).take(LISTED).collect();
        if self.event == Event::Resolved {
            lines.extend(
                listed.into_iter().filter_map(|finding| Some(line(finding, &finding.ending.as_ref()?.message))),
            );
            return lines;
        }
        lines.extend(listed.iter().map(|finding| line(finding, &finding.message)));
        if let Some(more) = incident.finding_count.checked_sub(listed.len()).filter(|more| *more > 0) {
            lines.push(format!(
                "and {} more; {} affected so far",
                thousands(more),
                counted(incident.column_count, "column")
            ));
        }
        lines.extend(incident.cause.iter().map(|sentence| one_line(sentence)));
        lines
    }

    /// The title and the first of the details, for a digest.
    pub(super) fn summary(&self) -> String {
        let first = self.details().into_iter().next().unwrap_or_default();
        one_line(format!("{} {first}", self.title()).trim_end())
    }
}

fn line(finding: &Finding, message: &str) -> String {
    let since = (finding.began < finding.ts).then(|| format!(" (since {})", finding.grain.label(finding.began)));
    let period = finding.grain.label(finding.ts);
    one_line(&format!("- {}, {period}{}: {message}", finding.test, since.unwrap_or_default()))
}

/// Puts a text on one short line, so that a name in it can neither fake a line of the message nor flood it.
fn one_line(text: &str) -> String {
    shortened(text, LINE_CHARS).replace(char::is_control, " ")
}
