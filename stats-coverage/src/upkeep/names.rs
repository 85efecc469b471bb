//! Freeing the ids of features that no live hour has, so that those do not count towards the limit.

use stats_core::Result;

use crate::limits::MAX_FEATURES;
use crate::storage::{self, FREE_NAME, ReadSet, StreamSnapshot, objects};
use crate::{Stream, bits, formats};

/// A stream with fewer names keeps them all, so that a query for a feature of the past is no error.
pub(crate) const CROWDED_FROM: usize = MAX_FEATURES / 2;

/// Which of the unused names to free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freeing {
    /// Only those that have been published. The others may belong to an ingest that is under way.
    Published,
    /// All of them. An ingest that is under way then starts again.
    All,
}

impl Stream {
    pub(crate) async fn free_names(&self, freeing: Freeing) -> Result<()> {
        let snapshot = self.snapshot(ReadSet::NAMES).await?;
        if snapshot.taken_names().count() < CROWDED_FROM {
            return Ok(());
        }
        let everything = ReadSet { hours: &|_, _| true, ledgers: true, ..ReadSet::NAMES };
        let Some(used_in_format_1) = self.features_of_format_1(&self.snapshot(everything).await?).await? else {
            return Ok(());
        };
        let Some(used_in_doubt) = self.features_of_doubtful_hours(&snapshot).await? else { return Ok(()) };
        let free = |stream: &mut StreamSnapshot| {
            if stream.doubtful_hours.iter().any(|(hour, entry)| snapshot.doubtful_hours.get(hour) != Some(entry)) {
                return Ok(());
            }
            let mut used = used_in_format_1.clone();
            bits::unite(&mut used, &used_in_doubt);
            stream.ledgers.values().for_each(|ledger| bits::unite(&mut used, &ledger.named));
            let mut freed = Vec::new();
            for (id, name) in stream.names.iter_mut().enumerate().filter(|(id, _)| !bits::get(&used, *id)) {
                if name != FREE_NAME && (freeing == Freeing::All || bits::get(&stream.root.named, id)) {
                    *name = FREE_NAME.to_owned();
                    bits::insert(&mut freed, id);
                }
            }
            bits::subtract(&mut stream.root.named, &freed);
            stream.root.names_epoch += u64::from(!freed.is_empty());
            Ok(())
        };
        self.commit(everything, free).await.map(drop)
    }

    /// If this clock is wrong, those hours are still live. `None` if their ledgers do not tell.
    async fn features_of_doubtful_hours(&self, stream: &StreamSnapshot) -> Result<Option<Vec<u64>>> {
        let ledgers = stream.doubtful_hours.values().map(|entry| Some((entry.ledger.filter(|_| entry.born > 0)?, 0)));
        let Some(first_parts) = ledgers.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let mut used = Vec::new();
        for part in objects::get(&*self.store, stream.root.generation, &first_parts).await?.into_iter().flatten() {
            bits::unite(&mut used, &formats::ledger::decode(&[&part])?.named);
        }
        Ok(Some(used))
    }

    /// The features of the hours that format 1 began, which their ledgers lack. `None` if those have just changed.
    async fn features_of_format_1(&self, stream: &StreamSnapshot) -> Result<Option<Vec<u64>>> {
        let mut used = Vec::new();
        for (_, manifest) in stream.hours.iter().filter(|(hour, _)| stream.root.hours[hour].born == 0) {
            let groups: Vec<_> = manifest.values().map(|bucket| &bucket.counters[..]).collect();
            let Some(sums) = storage::read_counters(&*self.store, stream.root.generation, &groups).await? else {
                return Ok(None);
            };
            let features = sums.iter().flat_map(|counters| &counters.0).map(|(feature, _)| *feature as usize);
            features.filter(|id| *id < MAX_FEATURES).for_each(|id| bits::insert(&mut used, id));
        }
        Ok(Some(used))
    }
}
