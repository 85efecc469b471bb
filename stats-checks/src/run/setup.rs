//! What all subjects of one run are checked with, and what the store remembers of each.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use futures::future::join_all;
use futures::lock::Mutex;
use kvstore_api::KVStore;
use stats_core::{Column, Period, Result};

use crate::alerts::Notifier;
use crate::bookmark::{Bookmark, BookmarkWrites};
use crate::formats::StateKind;
use crate::incident::{Silences, SubjectState};
use crate::judge::{CheckProgress, Circumstances, Judgement, Memory};
use crate::policy::{Policy, SubjectRule};
use crate::report::StatusCounts;
use crate::shared_record::SharedRecord;
use crate::streams::StreamFeatures;
use crate::subject::Subject;
use crate::subject_settings::Applied;

pub(super) struct RunSetup<'a> {
    pub(super) store: &'a Arc<dyn KVStore>,
    pub(super) policy: &'a Policy,
    pub(super) streams: Arc<StreamFeatures>,
    pub(super) silences: Silences,
    /// `None` in a dry run.
    pub(super) notifier: Option<Notifier<'a>>,
    pub(super) retention: i64,
    /// Judges only the periods that touch this span.
    pub(super) only: Option<RangeInclusive<i64>>,
    pub(super) problems_only: bool,
    /// The tables and streams that this run has tried to collect, each with the reason if that failed.
    pub(super) collected: HashMap<Subject, Option<String>>,
    /// Profiles are large, so they are read for one table at a time.
    pub(super) measuring: Mutex<()>,
}

/// What the store remembers of a subject from earlier runs.
pub(super) struct Remembered<R> {
    pub(super) subject: Subject,
    pub(super) applied: Arc<Applied<R>>,
    pub(super) circumstances: Arc<Circumstances>,
    pub(super) state: SharedRecord<SubjectState>,
}

/// What judging a subject's figures has given.
#[derive(Default)]
pub(super) struct Judged {
    pub(super) judgement: Judgement,
    /// Of the results that were left out of the judgement to save memory.
    pub(super) left_out: StatusCounts,
    /// They are written only after the incident, so that after a crash the same periods are judged again.
    pub(super) bookmarks: BookmarkWrites,
    /// As in [`SubjectReport`](crate::SubjectReport).
    pub(super) newest: Option<(Vec<Column>, Period)>,
    pub(super) recent: Vec<Period>,
    pub(super) location: Option<String>,
}

impl RunSetup<'_> {
    /// This comes before the statistics are read, so that it is never ahead of them.
    pub(super) async fn recall<R: SubjectRule>(
        &self,
        subjects: &[Subject],
    ) -> Vec<Result<(Remembered<R>, Bookmark<CheckProgress>)>> {
        let store = &**self.store;
        let keys = |kind: StateKind| subjects.iter().map(|subject| kind.key(subject)).collect();
        let (bookmarks, states, settings) = futures::join!(
            Bookmark::read_many(store, keys(StateKind::Progress)),
            SharedRecord::<SubjectState>::read_many(store, keys(StateKind::Incidents)),
            SharedRecord::read_many(store, keys(StateKind::Settings)),
        );
        let mut all = Vec::new();
        for (((subject, bookmark), state), settings) in subjects.iter().zip(bookmarks).zip(states).zip(settings) {
            all.push(async move {
                let bookmark = bookmark?;
                let state = state?;
                let applied = self.policy.apply(store, &subject.name, settings?, self.notifier.is_some()).await?;
                let circumstances = Arc::new(Circumstances {
                    memory: Memory::new(state.value.findings(), state.value.decisions.clone()),
                    now: store.now_millis(),
                    retention: self.retention,
                    is_just_collected: self.collection_of(subject) == Some(&None),
                    only: self.only.clone(),
                });
                Ok((
                    Remembered { subject: subject.clone(), applied: Arc::new(applied), circumstances, state },
                    bookmark,
                ))
            });
        }
        join_all(all).await
    }

    /// If this run has tried to collect the subject, the reason why that failed, if it did.
    pub(super) fn collection_of(&self, subject: &Subject) -> Option<&Option<String>> {
        self.collected.get(subject)
    }
}

impl Judged {
    /// Adds a judgement. With `problems_only`, the results that can change no finding are only counted.
    pub(super) fn add(&mut self, mut more: Judgement, memory: &Memory, problems_only: bool) {
        more.results.retain(|result| {
            let is_kept = !problems_only || result.is_problem() || !memory.findings(&result.test).is_empty();
            self.left_out.add((!is_kept).then_some(result));
            is_kept
        });
        let Judgement { results, newest, bad_periods } = &mut self.judgement;
        if results.is_empty() && !problems_only {
            *results = more.results;
        } else {
            results.append(&mut more.results);
        }
        *newest = more.newest.max(*newest);
        bad_periods.append(&mut more.bad_periods);
    }
}
