//! Figures over time, with the range that was expected of them.

use featwatch::checks::CheckResult;
use maud::{Markup, Render, html};

use super::axis::{AxisUnit, ValueAxis};
use super::geometry::broken_line;
use super::hover::HoverValues;
use super::timeline::{Slot, Timeline};
use super::unknown::{UNKNOWN, unknown_key};

/// How many colours the style sheet has for series.
pub(crate) const MAX_SERIES: usize = 8;

pub(crate) struct Series {
    pub(crate) name: String,
    /// One for each slot of the timeline.
    pub(crate) values: Vec<Option<f64>>,
    /// What to show on hover, where the number does not say it all.
    pub(crate) texts: Vec<Option<String>>,
}

impl Series {
    pub(crate) fn new(name: &str, values: Vec<Option<f64>>) -> Self {
        Self { name: name.to_owned(), values, texts: Vec::new() }
    }
}

pub(crate) struct LineChart<'a> {
    title: &'a str,
    unit: AxisUnit,
    timeline: &'a Timeline,
    series: Vec<Series>,
    /// For each slot, the lowest and highest value that its history allowed.
    band: Vec<Option<(f64, f64)>>,
    /// For each slot, the worst of the checks that fired.
    problems: Vec<Option<&'a CheckResult>>,
}

impl<'a> LineChart<'a> {
    pub(crate) fn new(title: &'a str, unit: AxisUnit, timeline: &'a Timeline, series: Vec<Series>) -> Self {
        Self { title, unit, timeline, series, band: Vec::new(), problems: Vec::new() }
    }

    /// Adds what the checks made of the first series. `results` are oldest first.
    pub(crate) fn judged(mut self, results: &'a [CheckResult]) -> Self {
        for slot in &self.timeline.slots {
            let later = &results[results.partition_point(|result| result.ts < slot.start)..];
            let own = || later.iter().take_while(|result| result.ts == slot.start);
            let automatic = own().find(|result| result.test.rule.is_none()).map(|result| result.expected);
            let top = if self.unit == AxisUnit::Count { f64::MAX } else { 1.0 };
            self.band.push(automatic.and_then(|band| Some((band.low.unwrap_or(0.0).max(0.0), band.high?.min(top)))));
            self.problems.push(own().filter(|result| result.is_problem()).max_by_key(|result| result.status));
        }
        self
    }

    fn tips(&self) -> String {
        let mut tips = HoverValues::along(self.timeline);
        for series in &self.series {
            let text = |(index, value): (usize, &Option<f64>)| {
                let given = series.texts.get(index).cloned().flatten();
                given.or(value.map(|value| self.unit.show(value))).unwrap_or_else(|| UNKNOWN.into())
            };
            tips.series.push((&series.name, series.values.iter().enumerate().map(text).collect()));
        }
        for ((remark, band), problem) in tips.remarks.iter_mut().zip(&self.band).zip(&self.problems) {
            let expected =
                band.map(|(low, high)| format!("Expected {} to {}", self.unit.show(low), self.unit.show(high)));
            if let Some(verdict) = problem.map(|result| result.message().to_string()).or(expected) {
                *remark = format!("{verdict}\n{remark}").trim_end().to_owned();
            }
        }
        tips.json()
    }

    /// The outline of the band. It goes right along each slot's upper limit, and back along the lower ones.
    fn band_path(&self, scale: &ValueAxis) -> String {
        let slots: Vec<_> = self.timeline.slots.iter().zip(&self.band).collect();
        let outline = |run: &[(&Slot, &Option<(f64, f64)>)]| {
            let x = |millis| self.timeline.x(millis);
            let known = || run.iter().filter_map(|(slot, band)| Some((slot, (**band)?)));
            let upper = known().map(|(slot, (_, high))| format!("V{}H{}", scale.y(high), x(slot.end)));
            let lower = known().rev().map(|(slot, (low, _))| format!("V{}H{}", scale.y(low), x(slot.start)));
            let (first, (low, _)) = known().next()?;
            Some(format!("M{} {}{}z", x(first.start), scale.y(low), upper.chain(lower).collect::<String>()))
        };
        slots.chunk_by(|a, b| a.1.is_some() == b.1.is_some()).filter_map(outline).collect()
    }

    /// The stretches in which no series has a value.
    fn unknown(&self) -> Vec<(i64, i64)> {
        let mut stretches: Vec<(i64, i64)> = Vec::new();
        for (index, slot) in self.timeline.slots.iter().enumerate() {
            if self.series.iter().all(|series| series.values[index].is_none()) {
                match stretches.last_mut() {
                    Some((_, end)) if *end == slot.start => *end = slot.end,
                    _ => stretches.push((slot.start, slot.end)),
                }
            }
        }
        stretches
    }

    fn legend(&self, has_unknown: bool) -> Markup {
        let swatch = |class| html! { svg.key { rect class=(class) width="100%" height="100%" rx="2" {} } };
        html! {
            ul.legend {
                @for (index, series) in self.series.iter().enumerate() {
                    li { svg.key { path.line.{ "s" (index) } d="M1 6h12" {} } (series.name) }
                }
                @if self.band.iter().any(Option::is_some) { li { (swatch("band")) "Expected" } }
                @if self.problems.iter().any(Option::is_some) {
                    li { svg.key { circle.point.fail cx="7" cy="6" r="4" {} } "Out of range" }
                }
                @if self.timeline.events.iter().any(|event| event.end.is_some()) {
                    li { (swatch("during")) "Incident" }
                }
                (self.timeline.change_key())
                @if has_unknown { (unknown_key()) }
            }
        }
    }
}

impl Render for LineChart<'_> {
    fn render(&self) -> Markup {
        let Self { timeline, series, .. } = self;
        let values = || series.iter().flat_map(|series| series.values.iter().flatten().copied());
        // A band that was learnt from a few wild points must not flatten the line.
        let band_limit = if self.unit == AxisUnit::Count { 2.0 * values().fold(0.0, f64::max) } else { 1.0 };
        let scale =
            ValueAxis::fit(self.unit, values().chain(self.band.iter().flatten().map(|(_, high)| high.min(band_limit))));
        let point = |series: &Series, index: usize| {
            Some((timeline.middle(&timeline.slots[index]), scale.y(series.values[index]?)))
        };
        let unknown = self.unknown();
        html! {
            figure.chart.wide-labels[scale.ticks().any(|(_, label)| label.len() > 6)] {
                figcaption { h2 { (self.title) } (self.legend(!unknown.is_empty())) }
                .plot tabindex="0" role="group" aria-label={ (self.title) ". Arrow keys read the values." }
                    data-tips=(self.tips()) {
                    svg.canvas aria-hidden="true" {
                        (scale.grid())
                        @for (start, end) in &unknown { (timeline.stripe("unknown", *start, *end)) }
                        @for event in &timeline.events {
                            @if let Some(end) = event.end { (timeline.stripe("during", event.start, end)) }
                        }
                        svg viewBox="0 0 100 100" preserveAspectRatio="none" {
                            path.band d=(self.band_path(&scale)) {}
                            @for (index, series) in series.iter().enumerate() {
                                path.line.{ "s" (index) }.few[timeline.slots.len() == 1]
                                    d=(broken_line((0..timeline.slots.len()).map(|slot| point(series, slot)))) {}
                            }
                        }
                        @for (index, problem) in self.problems.iter().enumerate() {
                            @if let Some((problem, (x, y))) = problem.zip(point(&series[0], index)) {
                                circle.point.(problem.status) cx={ (x) "%" } cy={ (y) "%" } r="4" {}
                            }
                        }
                        (timeline.axis())
                    }
                }
            }
        }
    }
}
