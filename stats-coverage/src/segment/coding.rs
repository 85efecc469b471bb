//! Turning records into a segment, and back.

use kvstore_api::Bytes;

use super::arrange;
use super::bitmap::CodedBitmap;
use super::matrix::{FeatureBitmaps, RecordRows};
use super::owners::CodedOwners;
use super::page::{self, ReadPages};
use crate::counts::{Counters, Counts, FeatureId, Label};
use crate::{bits, formats};

/// Records coded for storage.
#[derive(Clone, Debug)]
pub(crate) struct Segment {
    pub records: Counts,
    /// Words per record that its features need.
    pub width: usize,
    pub pages: Vec<Bytes>,
    /// Its encoded [`Counters`].
    pub counters: Bytes,
    /// One bit for each feature that any of its records has.
    pub features: Vec<u64>,
    pub owners: CodedOwners,
}

impl Segment {
    /// Codes `rows`, in which bit `i` stands for the feature `id_of(i)`.
    pub(crate) fn encode(rows: RecordRows, id_of: impl Fn(usize) -> FeatureId) -> Self {
        let labelled = |label| rows.labels().iter().filter(|other| **other == label).count() as u64;
        let records = Counts {
            negative: labelled(Label::Negative),
            positive: labelled(Label::Positive),
            unlabelled: labelled(Label::Unlabelled),
        };
        let families = arrange::families(&rows);
        let order = arrange::order(&rows, &families);
        let matrix = FeatureBitmaps::gather(&rows, &order);
        let owners = rows.owners.gather(&order).encode();
        drop((rows, order));

        let mut leaders = vec![None; matrix.features()];
        for family in &families {
            family.followers.iter().for_each(|follower| leaders[*follower] = Some(family.leader));
        }
        let mut columns = Vec::new();
        let mut counters = Vec::new();
        let mut scratch = Vec::new();
        for (feature, leader) in leaders.into_iter().enumerate() {
            let bitmap = matrix.column(feature);
            let covered = records.per_label(|range| bits::count_range(bitmap, range));
            if covered.all() > 0 {
                let leader = leader.map(|leader| (id_of(leader), matrix.column(leader)));
                columns
                    .push((id_of(feature), CodedBitmap::encode(bitmap, records.all() as usize, leader, &mut scratch)));
                counters.push((id_of(feature), covered));
            }
        }
        drop(matrix);

        counters.sort_by_key(|(feature, _)| *feature);
        let mut features = Vec::new();
        counters.iter().for_each(|(feature, _)| bits::insert(&mut features, *feature as usize));
        Self {
            records,
            width: features.len(),
            features,
            owners,
            pages: page::paginate(&columns),
            counters: formats::counters::encode(Counters(counters)),
        }
    }
}

/// Appends the records of a segment, all of whose pages have been read, to `rows`.
pub(crate) fn decode_into(rows: &mut RecordRows, pages: &ReadPages, records: Counts) {
    let count = records.all() as usize;
    let mut matrix = FeatureBitmaps::new(rows.width(), count);
    pages.features().for_each(|feature| pages.decode(feature, count, matrix.column_mut(feature as usize)));
    matrix.for_each_row(0..count, |record, present| {
        let label = match record as u64 {
            record if record < records.negative => Label::Negative,
            record if record < records.negative + records.positive => Label::Positive,
            _ => Label::Unlabelled,
        };
        rows.push(label, present);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Features in `groups` groups that go missing together, each also lost alone once in `noise` records.
    fn grouped(random: &mut fastrand::Rng, records: usize, features: usize, groups: usize, noise: u32) -> RecordRows {
        let rates: Vec<f64> = (0..groups).map(|_| [0.0, 0.01, 0.3, 0.6, 0.9, 0.99, 1.0][random.usize(..7)]).collect();
        let mut rows = RecordRows::default();
        for _ in 0..records {
            let served: Vec<bool> = rates.iter().map(|rate| random.f64() < *rate).collect();
            let mut present = Vec::new();
            for feature in (0..features).filter(|feature| served[feature % groups] && random.u32(..noise) > 0) {
                bits::insert(&mut present, feature);
            }
            rows.push([Label::Negative, Label::Positive, Label::Unlabelled][random.usize(..3)], &present);
        }
        rows
    }

    fn as_set(rows: &RecordRows) -> Vec<(u8, Vec<usize>)> {
        let record = |index| (rows.labels()[index] as u8, bits::ones(rows.row(index)).collect());
        let mut records: Vec<_> = (0..rows.len()).map(record).collect();
        records.sort();
        records
    }

    #[test]
    fn any_records_come_back_from_their_segment() {
        let mut random = fastrand::Rng::with_seed(1);
        for records in [1, 2, 63, 64, 65, 127, 128, 500, 1024, 4097, 6000] {
            for (features, groups, noise) in [(0, 1, 1), (1, 1, 9), (64, 4, 500), (65, 65, 500), (130, 7, 3)] {
                let rows = grouped(&mut random, records, features, groups, noise);
                let segment = Segment::encode(rows.clone(), |bit| bit as FeatureId);
                let mut pages = ReadPages::default();
                segment.pages.iter().for_each(|page| pages.add(page).unwrap());
                let mut decoded = RecordRows::with_capacity(segment.width, records);
                decode_into(&mut decoded, &pages, segment.records);
                assert!(as_set(&decoded) == as_set(&rows), "{records} records, {features} features");
            }
        }
    }

    #[test]
    fn grouped_features_take_a_fraction_of_a_bit() {
        let rows = grouped(&mut fastrand::Rng::with_seed(2), 10_000, 200, 20, 500);
        let bytes: usize = Segment::encode(rows, |bit| bit as FeatureId).pages.iter().map(Bytes::len).sum();
        assert!(bytes < 2 * 10_000, "{bytes} bytes");
    }
}
