//! Judges a figure by its own past.

use stats_core::Period;

use super::series::{Direction, Judge};
use super::timeline::Point;
use crate::detector::{Assessment, Band, Baseline, Detector, Measure, Sample};
use crate::policy::Severity;
use crate::result::{CheckResult, Occasion, Outcome, Status, Test};

impl Judge<'_> {
    pub(super) fn anomalies(
        &mut self,
        test: &Test,
        detector: &Detector,
        direction: Direction,
        severity: Severity,
        figure: impl Fn(&Period) -> Option<f64>,
    ) {
        let sample_of = |Point { period, .. }: &Point| {
            Some(Sample { ts: period.start, value: figure(period)?, rows: period.rows.unwrap_or(1) as f64 })
        };
        let memory = &self.circumstances.memory;
        let has_finding = !memory.findings(test).is_empty();
        let points = &self.timeline.points[..self.judged.end];
        let (past, rest) = points.split_at(self.judged.start);
        self.history.clear();
        self.history.extend(past.iter().filter(|point| !point.open).filter_map(sample_of));
        let mut baseline = Baseline::new(*detector, test.check.watch(), memory.prior(test));
        baseline.learn_all(&self.history);

        for (index, point) in rest.iter().enumerate() {
            let sample = sample_of(point);
            if point.judged && (has_finding || point.occasion != Some(Occasion::Recheck)) {
                let result = match sample {
                    None => self.without_figure(test, point),
                    Some(sample) => self.assess(test, point, &sample, &mut baseline, direction, severity),
                };
                self.push(result);
            }
            if let Some(sample) = sample.filter(|_| !point.open && index + 1 < rest.len()) {
                baseline.learn(&sample);
            }
        }
    }

    fn assess(
        &self,
        test: &Test,
        point: &Point,
        sample: &Sample,
        baseline: &mut Baseline,
        direction: Direction,
        severity: Severity,
    ) -> CheckResult {
        let compared = |band: Band| self.compared(test, point, sample.value, band.into(), direction, severity);
        let mut result = match baseline.assess(sample) {
            Assessment::Decided(band) => compared(band),
            Assessment::TooFewRows(band) => {
                let note = format!("With {} rows, even the loss of every value could be chance.", sample.rows);
                compared(band).overruled(Status::Unknown, note)
            }
            Assessment::NotYetBack(band) => {
                let result = compared(band);
                let note = format!("{} But it is nearer to the problem before it than to that.", result.message());
                result.overruled(Status::Unknown, note)
            }
            Assessment::TooLittleHistory { found, needed } => {
                let note = format!("Too little history: {found} of the {needed} earlier periods needed.");
                CheckResult { observed: Some(sample.value), ..self.noted(test, sample.ts, Status::Unknown, note) }
            }
        };
        if result.is_problem() {
            result.grounds.began = baseline.streak_began().unwrap_or(sample.ts);
        } else if result.status == Status::Pass && self.is_at_new_level(&result, baseline) {
            let note = format!("The change has lasted, and is the new normal. {}", result.message());
            return result.ending(Outcome::NewNormal, note);
        }
        result
    }

    /// Whether a pass would end a finding only because what is expected has moved.
    fn is_at_new_level(&self, pass: &CheckResult, baseline: &Baseline) -> bool {
        let Some(finding) = self.circumstances.memory.ongoing(&pass.test) else { return false };
        let was_adopted = baseline.adopted_at() >= Some(finding.began);
        let failed = finding.evidence.expected;
        // The range of an amount changes with the season, so the one that failed says little about a later period.
        if pass.test.check.watch().measure() == Measure::Amount || failed.value.is_none() {
            return was_adopted;
        }
        let would_have_failed =
            |rate: Option<f64>| rate.is_some_and(|rate| failed.is_below(rate) || failed.is_above(rate));
        let is_nearer_to_new = match (pass.observed, pass.expected.value, failed.value) {
            (Some(rate), Some(new), Some(old)) => (rate - new).abs() < (rate - old).abs(),
            _ => false,
        };
        is_nearer_to_new && (was_adopted || would_have_failed(pass.expected.value))
    }
}
