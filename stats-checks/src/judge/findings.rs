//! Sees to it that each open finding is judged again, or ends when its period is gone.

use super::judgement::Circumstances;
use super::series::Judge;
use super::timeline::Timeline;
use crate::incident::Finding;
use crate::result::{Check, Occasion, Outcome};

impl Timeline<'_> {
    /// Marks the periods that open findings are about. A missing period is judged with the one after it.
    pub(super) fn mark_findings(&mut self, circumstances: &Circumstances, experiment: Option<&str>) {
        for finding in circumstances.memory.on_periods(experiment) {
            let from = self.points.partition_point(|point| point.period.start < finding.ts);
            if let Some(point) = self.points[from..].iter_mut().find(|point| !point.period.dropped)
                && !point.judged
            {
                point.mark(point.occasion.unwrap_or(Occasion::Recheck));
            }
        }
    }
}

impl Judge<'_> {
    /// Ends the findings on rewritten periods that no check can judge any more.
    pub(super) fn end_findings_without_period(&mut self, experiment: Option<&str>) {
        for finding in self.circumstances.memory.on_periods(experiment).filter(|finding| finding.is_rewrite) {
            if let Some((outcome, note)) = self.loss_of_period(finding) {
                let mut result = finding.restated(&self.table).ending(outcome, note);
                result.observed = None;
                self.results.push(result);
            }
        }
    }

    fn loss_of_period(&self, finding: &Finding) -> Option<(Outcome, &'static str)> {
        let points = &self.timeline.points;
        // Age goes by the newest period and not by the clock, which may be wrong.
        if finding.ts < points.first()?.period.start {
            let has_expired = finding.ts <= points.last()?.period.start - self.circumstances.retention;
            return has_expired.then_some((Outcome::Expired, "The period has expired, and was never repaired."));
        }
        let is_live = self.timeline.find(finding.ts).is_some_and(|point| !point.period.dropped);
        if finding.test.check != Check::MissingPartition {
            let is_gone = !is_live && !self.timeline.unfinished.contains(&finding.ts);
            return is_gone.then_some((Outcome::Expired, "The period has left the table."));
        }
        if is_live {
            return Some((Outcome::Repaired, "The period is back."));
        }
        let oldest_live = points.iter().find(|point| !point.period.dropped)?;
        // The loss of most of a table is not its own expiry.
        let live = points.iter().filter(|point| !point.period.dropped).count();
        (finding.ts < oldest_live.period.start && finding.evidence.observed <= Some(live as f64))
            .then_some((Outcome::Expired, "The table no longer reaches that far back."))
    }
}
