//! What a parser makes of one piece of a source.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use stats_core::time::{DAY, format_minute};

use super::dictionary::{Dictionary, Experiments};
use super::folder_fields::FolderFields;
use super::parse::JsonParsers;
use super::rejects::Reject;
use super::shares::Shares;
use super::{Fields, NO_EXPERIMENT, Spellings};
use crate::segment::RecordRows;
use crate::time_range::hour_of;
use crate::{Label, bits, names};

/// The start of 1980. Leaving out an earlier record as too old would hide that its time was misread.
const FIRST_LIKELY_TIME: i64 = 3652 * DAY;

/// What parsers need to know about the ingest.
#[derive(Clone)]
pub(super) struct ParseRules {
    pub fields: Arc<Fields>,
    pub spellings: Arc<Spellings>,
    pub folder: Arc<FolderFields>,
    pub dictionary: Arc<Dictionary>,
    /// They have learnt the bits of that dictionary.
    pub json_parsers: JsonParsers,
    pub experiments: Arc<Experiments>,
    /// The times that the store keeps.
    pub window: RangeInclusive<i64>,
    /// Set for a file, whose records are summed up in shares. It stands for the values of the file's folders.
    pub share_salt: Option<u64>,
    /// Set when part of a file is read again. The stream has its records of these hours, so they are only summed up.
    /// Malformed and old ones are not reported a second time.
    pub held_hours: Option<Arc<BTreeSet<i64>>>,
}

/// The fields of a record that are not features.
#[derive(Clone, Copy, Debug)]
pub(super) struct SpecialFields<'a> {
    pub millis: i64,
    /// As written. An empty one is none.
    pub experiments: &'a [Cow<'a, [u8]>],
    pub label: Label,
}

#[derive(Debug, Default)]
pub(super) struct ParsedPiece {
    /// The records, by hour and experiment.
    pub buckets: Vec<(i64, String, RecordRows)>,
    /// How many records they are. A record of several experiments is in the bucket of each.
    pub records: u64,
    /// The features named by a header, or by a key of an accepted record.
    pub named: Vec<u64>,
    pub rejects: Vec<Reject>,
    /// How many records were older than the store's retention.
    pub outside_retention: u64,
    /// Their hours.
    pub outside: BTreeSet<i64>,
    /// The sums of the records in `buckets`, and of those that the stream has already.
    pub shares: Shares,
    pub held_shares: Shares,
}

pub(super) struct PieceBuilder<'a> {
    pub rules: &'a ParseRules,
    parsed: ParsedPiece,
    /// For each bucket, its records' milliseconds within the hour.
    offsets: Vec<Vec<u32>>,
    /// For each hour, how many more rows it has than records.
    repeats: HashMap<i64, u64>,
    /// Each experiment as it was written, with its position in `experiments`.
    as_written: HashMap<Box<[u8]>, usize>,
    experiments: Vec<String>,
    /// The position of each bucket in the result, by its hour and its position in `experiments`.
    buckets: HashMap<(i64, usize), usize>,
}

impl<'a> PieceBuilder<'a> {
    pub(super) fn new(rules: &'a ParseRules) -> Self {
        Self {
            rules,
            parsed: ParsedPiece::default(),
            offsets: Vec::new(),
            repeats: HashMap::default(),
            as_written: HashMap::default(),
            experiments: Vec::new(),
            buckets: HashMap::default(),
        }
    }

    /// Adds a record and says whether it is wanted, or says why it is malformed.
    #[inline]
    pub(super) fn push(&mut self, head: SpecialFields<'_>, present: &[u64]) -> Result<bool, String> {
        let hour = hour_of(head.millis);
        if hour < *self.rules.window.start() {
            if hour < FIRST_LIKELY_TIME {
                let time = format_minute(head.millis);
                return Err(format!("the time {time} UTC must be a placeholder, or a count in another unit"));
            }
            self.parsed.outside_retention += u64::from(self.rules.held_hours.is_none());
            self.parsed.outside.insert(hour);
            return Ok(false);
        }
        if hour > *self.rules.window.end() {
            return Err(format!("the time {} UTC is more than 31 days ahead", format_minute(head.millis)));
        }
        let label = match (head.label, self.rules.folder.label) {
            (Label::Unlabelled, Some(of_folder)) => of_folder,
            (own, _) => own,
        };
        let offset = (head.millis - hour) as u32;
        match head.experiments {
            [only] => {
                let bucket = self.bucket(hour, only)?;
                self.push_row(bucket, offset, label, present);
            }
            several => {
                let buckets = self.distinct_buckets(hour, several)?;
                *self.repeats.entry(hour).or_default() += buckets.len() as u64 - 1;
                buckets.into_iter().for_each(|bucket| self.push_row(bucket, offset, label, present));
            }
        }
        self.parsed.records += 1;
        Ok(true)
    }

    #[inline(always)]
    fn push_row(&mut self, bucket: usize, offset: u32, label: Label, present: &[u64]) {
        self.parsed.buckets[bucket].2.push(label, present);
        self.offsets[bucket].push(offset);
    }

    /// The position of a bucket in the result.
    #[inline(always)]
    fn bucket(&mut self, hour: i64, spelling: &[u8]) -> Result<usize, String> {
        let experiment = match self.as_written.get(spelling) {
            Some(experiment) => *experiment,
            None => self.add_experiment(spelling)?,
        };
        match self.buckets.get(&(hour, experiment)) {
            Some(bucket) => Ok(*bucket),
            None => self.add_bucket(hour, experiment),
        }
    }

    /// One bucket for each experiment of a list, however often and in whichever way the list spells it.
    fn distinct_buckets(&mut self, hour: i64, spellings: &[Cow<'_, [u8]>]) -> Result<Vec<usize>, String> {
        let named = spellings.iter().filter(|spelling| !spelling.trim_ascii().is_empty());
        let mut buckets = named.map(|spelling| self.bucket(hour, spelling)).collect::<Result<Vec<_>, _>>()?;
        if buckets.is_empty() {
            buckets.push(self.bucket(hour, b"")?);
        }
        buckets.sort_unstable_by_key(|bucket| &self.parsed.buckets[*bucket].1);
        buckets.dedup_by_key(|bucket| &self.parsed.buckets[*bucket].1);
        Ok(buckets)
    }

    #[cold]
    fn add_experiment(&mut self, spelling: &[u8]) -> Result<usize, String> {
        let name = str::from_utf8(spelling).map_err(|_| "the experiment is not UTF-8 text; save the file as UTF-8")?;
        let of_folder = self.rules.folder.experiment.as_deref().filter(|_| name.trim().is_empty());
        let name = names::checked("experiment", of_folder.unwrap_or(name))?;
        self.experiments.push(if name.is_empty() { NO_EXPERIMENT.into() } else { name });
        self.as_written.insert(spelling.into(), self.experiments.len() - 1);
        Ok(self.experiments.len() - 1)
    }

    #[cold]
    fn add_bucket(&mut self, hour: i64, experiment: usize) -> Result<usize, String> {
        let name = &self.experiments[experiment];
        self.rules.experiments.admit(hour, name)?;
        self.buckets.insert((hour, experiment), self.parsed.buckets.len());
        self.parsed.buckets.push((hour, name.clone(), RecordRows::default()));
        self.offsets.push(Vec::new());
        Ok(self.parsed.buckets.len() - 1)
    }

    #[inline]
    pub(super) fn name(&mut self, features: &[u64]) {
        bits::unite(&mut self.parsed.named, features);
    }

    pub(super) fn reject(&mut self, reject: Reject) {
        if self.rules.held_hours.is_none() {
            self.parsed.rejects.push(reject);
        }
    }

    pub(super) fn finish(mut self) -> ParsedPiece {
        let FolderFields { named, present, .. } = &*self.rules.folder;
        self.name(named);
        self.parsed.buckets.iter_mut().for_each(|(.., rows)| rows.add_to_each(present));
        if let Some(salt) = self.rules.share_salt {
            self.sum_up(salt);
        }
        let mut parsed = self.parsed;
        let is_held = |hour: &i64| self.rules.held_hours.as_ref().is_some_and(|held| held.contains(hour));
        parsed.held_shares = parsed.shares.extract_if(.., |hour, _| is_held(hour)).collect();
        parsed.records -= parsed.held_shares.values().map(|share| share.records).sum::<u64>();
        // A record that was refused for its last experiment has opened buckets for the others.
        parsed.buckets.retain(|(hour, _, rows)| rows.len() > 0 && !is_held(hour));
        parsed
    }

    fn sum_up(&mut self, salt: u64) {
        let hasher = self.rules.dictionary.hasher();
        let ParsedPiece { buckets, shares, .. } = &mut self.parsed;
        for ((hour, experiment, rows), offsets) in buckets.iter().zip(&self.offsets).filter(|(_, it)| !it.is_empty()) {
            hasher.add(shares.entry(*hour).or_default(), experiment, salt, rows, offsets);
        }
        self.repeats.iter().for_each(|(hour, repeats)| shares.entry(*hour).or_default().records -= repeats);
    }
}
