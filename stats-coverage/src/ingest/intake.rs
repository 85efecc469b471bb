//! Taking in the parsed pieces of one source: reporting what is malformed, and passing the rest to the writer.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use stats_core::{Error, Hint, Result};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::dictionary::Dictionary;
use super::parse::{ABOUT_LABEL, JsonParsers};
use super::piece::{ParseRules, ParsedPiece};
use super::rejects::{Reject, RejectsFile};
use super::shares::{Shares, add_shares};
use super::writer::SegmentWriter;
use super::{Ingest, IngestOptions, IngestReport, rejects};
use crate::limits::MAX_EXPERIMENTS;
use crate::storage::merge_policy::MergeEffort;
use crate::storage::{ReadSet, StreamSnapshot};
use crate::upkeep::CROWDED_FROM;
use crate::{Fields, Label, NO_EXPERIMENT, Stream, cpu, names};

/// How long an endless source waits after a failure that an outage has caused.
pub(super) const PAUSE_AFTER_OUTAGE: Duration = Duration::from_secs(1);
/// How often an outage is reported.
const REPORT_EVERY: Duration = Duration::from_secs(30);

/// Names the source in an error, and keeps the error's kind, which may be an outage of the storage.
pub(super) fn failed_reading(name: &str, error: &Error) -> Error {
    error.context(format_args!("cannot read {name}"))
}

/// A piece of a source that is being parsed.
pub(super) type ParseJob = JoinHandle<Result<ParsedPiece>>;

/// Where a reading thread hands in pieces. It blocks while all workers are busy.
pub(super) struct ParseQueue(mpsc::Sender<ParseJob>);

impl ParseQueue {
    pub(super) fn channel() -> (Self, mpsc::Receiver<ParseJob>) {
        let (sender, receiver) = mpsc::channel(cpu::workers());
        (Self(sender), receiver)
    }

    /// Returns false once the ingest has stopped listening.
    pub(super) fn submit(&self, parse: impl FnOnce() -> Result<ParsedPiece> + Send + 'static) -> bool {
        self.0.blocking_send(tokio::task::spawn_blocking(parse)).is_ok()
    }
}

pub(super) struct Intake {
    stream: Stream,
    options: IngestOptions,
    rejects_file: Arc<RejectsFile>,
    source: String,
    pub rules: ParseRules,
    pub writer: SegmentWriter,
    /// The records taken since the last publication.
    pub tally: IngestReport,
    /// The hours that were too old.
    pub outside: BTreeSet<i64>,
    pub shares: Shares,
    pub held_shares: Shares,
    pub first_reject: Option<Reject>,
    is_endless: bool,
    rejected: u64,
    has_bad_labels: bool,
    /// Whether any good record has been negative, and whether any has been positive.
    classes_met: [bool; 2],
    next_outage_report: Instant,
    /// Whether any record has had an experiment, or its lack has been reported.
    seen_experiment: bool,
    /// The same for a label.
    seen_label: bool,
    /// The experiments met, by their skeleton.
    experiments: HashMap<String, Vec<String>>,
}

impl Intake {
    /// `window` is the times that the store keeps.
    pub(super) fn new(
        Ingest { stream, options, rejects_file, .. }: &Ingest,
        source: &str,
        dictionary: Arc<Dictionary>,
        window: RangeInclusive<i64>,
    ) -> Self {
        Self {
            stream: stream.clone(),
            options: options.clone(),
            rejects_file: rejects_file.clone(),
            source: source.to_owned(),
            writer: SegmentWriter::new(stream, dictionary.clone(), options.buffer_bytes),
            rules: ParseRules {
                fields: Arc::new(options.fields.clone()),
                spellings: Arc::new(options.spellings.clone()),
                folder: Arc::default(),
                dictionary,
                experiments: Arc::default(),
                window,
                json_parsers: JsonParsers::default(),
                share_salt: None,
                held_hours: None,
            },
            tally: IngestReport::default(),
            outside: BTreeSet::new(),
            shares: Shares::new(),
            held_shares: Shares::new(),
            first_reject: None,
            is_endless: false,
            rejected: 0,
            has_bad_labels: false,
            classes_met: [false; 2],
            next_outage_report: Instant::now(),
            seen_experiment: false,
            seen_label: false,
            experiments: HashMap::default(),
        }
    }

    /// For a source that goes on past bad records. `snapshot` must have the stream's names.
    pub(super) fn endless(ingest: &Ingest, source: &str, snapshot: &StreamSnapshot) -> Self {
        let dictionary = Dictionary::new(snapshot.taken_names()).into();
        Self { is_endless: true, ..Self::new(ingest, source, dictionary, snapshot.window()) }
    }

    /// Whether a malformed record stops the good ones from being stored.
    pub(super) fn is_refused(&self) -> bool {
        !self.is_endless && !self.options.skip_bad && self.tally.malformed > 0
    }

    pub(super) async fn take(&mut self, job: ParseJob) -> Result<()> {
        let parsed = cpu::join(job).await.map_err(|error| failed_reading(&self.source, &error))?;
        rejects::announce(&self.options, &self.source, &parsed.rejects, self.rejected);
        let path = self.options.rejects.as_ref().filter(|_| !parsed.rejects.is_empty());
        match path.map_or(Ok(()), |path| self.rejects_file.append(path, &self.source, &parsed.rejects)) {
            // An endless source must go on, or it would stop at the same record after every restart.
            Err(error) if self.is_endless => {
                (self.options.notify)(&format!("{error}; malformed records are only counted from now on"));
                self.options.rejects = None;
            }
            result => result?,
        }
        self.rejected += parsed.rejects.len() as u64;
        self.tally.malformed += parsed.rejects.len() as u64;
        self.tally.outside_retention += parsed.outside_retention;
        self.tally.records += parsed.records;
        self.has_bad_labels |= parsed.rejects.iter().any(|reject| reject.reason.starts_with(ABOUT_LABEL));
        self.outside.extend(&parsed.outside);
        add_shares(&mut self.shares, &parsed.shares);
        add_shares(&mut self.held_shares, &parsed.held_shares);
        self.first_reject = self.first_reject.take().or_else(|| parsed.rejects.first().cloned());
        for (_, experiment, rows) in &parsed.buckets {
            self.warn_of_lookalike(experiment);
            self.seen_experiment |= experiment != NO_EXPERIMENT;
            for (is_met, class) in self.classes_met.iter_mut().zip([Label::Negative, Label::Positive]) {
                *is_met = *is_met || rows.labels().contains(&class);
            }
        }
        self.seen_label |= self.classes_met.contains(&true);
        if self.is_refused() { Ok(()) } else { self.writer.add(parsed).await }
    }

    /// What a user can do about the malformed records. Skipping them is no remedy if it leaves nothing, or only one class.
    pub(super) fn remedies(&self) -> Vec<Hint> {
        let loses_a_class = self.has_bad_labels && self.classes_met.contains(&false);
        let remedies = [
            (self.has_bad_labels, Hint::DefineLabels),
            (self.tally.records > 0 && !loses_a_class, Hint::SkipBadRecords),
        ];
        remedies.into_iter().filter_map(|(helps, hint)| helps.then_some(hint)).collect()
    }

    /// Says now and then that an endless source is waiting.
    pub(super) fn report_outage(&mut self, error: &Error) {
        if Instant::now() >= self.next_outage_report {
            self.next_outage_report = Instant::now() + REPORT_EVERY;
            tracing::warn!(source = self.source, %error, "the ingest waits for an outage to end");
            (self.options.notify)(&format!("{error}; trying again"));
        }
    }

    /// Forgets what has been taken since the last publication.
    pub(super) async fn discard(&mut self) {
        self.tally = IngestReport::default();
        self.writer.discard().await;
    }

    /// What has been taken since the last call, for a publication.
    pub(super) fn take_tally(&mut self) -> IngestReport {
        self.warn_of_unused_fields();
        std::mem::take(&mut self.tally)
    }

    /// Warns of experiments such as `A` and `a.`. They are kept apart, but are more likely a mistake than meant.
    fn warn_of_lookalike(&mut self, experiment: &String) {
        if self.experiments.len() > 10 * MAX_EXPERIMENTS {
            self.experiments.clear();
        }
        let spellings = self.experiments.entry(names::skeleton(experiment)).or_default();
        if spellings.len() < 4 && !spellings.contains(experiment) {
            if let Some(other) = spellings.first() {
                (self.options.notify)(&format!(
                    "{}: {other:?} and {experiment:?} differ only in case, width or punctuation, but count as two \
                     experiments",
                    self.source
                ));
            }
            spellings.push(experiment.clone());
        }
    }

    /// Warns of a field that the user named but no record has. JSON has no header, so this is the only sign of a
    /// misspelt name.
    fn warn_of_unused_fields(&mut self) {
        let fields = &self.options.fields;
        let defaults = Fields::default();
        let chosen = [(&fields.experiment, defaults.experiment), (&fields.label, defaults.label)];
        for ((field, default), seen) in chosen.into_iter().zip([&mut self.seen_experiment, &mut self.seen_label]) {
            if self.tally.records > 0 && !std::mem::replace(seen, true) && *field != default {
                (self.options.notify)(&format!("{}: no record has a value in the field {field:?}", self.source));
            }
        }
    }

    /// Moves the tally to `report`, once an endless source's records have been published.
    pub(super) fn note_published(&mut self, report: &mut IngestReport) {
        let published = self.take_tally();
        self.first_reject = None;
        if published.outside_retention > 0 {
            let source = &self.source;
            let count = published.outside_retention;
            (self.options.notify)(&format!("{source}: skipped {count} records older than the store's retention"));
        }
        report.add_records(published);
    }

    /// Ends one interval of an endless source: compacts, and catches up with the clock. It has added to the `busy` hours.
    pub(super) async fn tidy(&mut self, busy: &BTreeSet<i64>) -> Result<()> {
        self.stream.maintain(MergeEffort::Normal, busy).await?;
        self.rules.window = self.stream.verified_retention().await?.window(self.stream.store.now_millis());
        if self.rules.dictionary.len() >= CROWDED_FROM && self.tally.records == 0 {
            self.forget_freed_names().await?;
        }
        Ok(())
    }

    /// Otherwise the features of hours that are long gone would count towards the limit until the next restart.
    async fn forget_freed_names(&mut self) -> Result<()> {
        let snapshot = self.stream.snapshot(ReadSet::NAMES).await?;
        if snapshot.taken_names().count() < self.rules.dictionary.len() {
            self.rules.dictionary = Dictionary::new(snapshot.taken_names()).into();
            self.rules.json_parsers = JsonParsers::default();
            self.writer = SegmentWriter::new(&self.stream, self.rules.dictionary.clone(), self.options.buffer_bytes);
        }
        Ok(())
    }
}
