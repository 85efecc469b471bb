use std::collections::BTreeSet;

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS, KVStoreExt, ListRequest, PutRequest, Store};
use stats_core::sketches::{Profile, ValueKind};
use stats_core::{ColumnProfiles, EncodedProfile, ErrorKind, Grain, PeriodProfiles, ProfileWriter, Reader, Writer};

use crate::store::{day, raw, store, table, update, write};

const DAYS: [i64; 3] = [3, 2, 1];

async fn profiler(store: &Store) -> ProfileWriter<'_> {
    ProfileWriter::open(store, "db.t").await.unwrap()
}

/// Field 1 holds one number, and field 2 one word, which it keeps.
fn profiles(number: i64) -> Vec<EncodedProfile> {
    let mut numbers = Profile::new(ValueKind::Number);
    let mut words = Profile::new(ValueKind::Text).with_frequent_values();
    numbers.add(number);
    words.add("word");
    vec![EncodedProfile::new(1, numbers), EncodedProfile::new(2, words)]
}

/// Three days of 9 rows, each profiled with the stamp 7 and its age as its number.
async fn profiled() -> Store {
    let store = store().await;
    write(&store, update("score", Grain::Day, &DAYS.map(|age| (day(age), 9)))).await;
    for age in DAYS {
        profiler(&store)
            .await
            .write(vec![PeriodProfiles { start: day(age), stamp: 7, profiles: profiles(age) }])
            .await
            .unwrap();
    }
    store
}

async fn column(store: &Store, id: i32) -> ColumnProfiles {
    Reader::new(store).profiles("db.t", &[id], None, None).await.unwrap().remove(0)
}

async fn stamps(store: &Store) -> Vec<(i64, u64)> {
    let [other, stamps] = Reader::new(store).profile_stamps(&["db.other", "db.t"]).await.try_into().unwrap();
    assert!(other.unwrap().is_empty());
    stamps.unwrap().profiled
}

async fn current(store: &Store) -> Vec<i64> {
    let starts: Vec<_> = column(store, 1).await.starts().collect();
    assert_eq!(stamps(store).await.iter().map(|(start, _)| *start).collect::<Vec<_>>(), starts);
    starts
}

#[tokio::test]
async fn any_range_of_any_columns_merges() {
    let store = profiled().await;
    let reader = Reader::new(&store);
    let [words, numbers, absent] =
        reader.profiles("db.t", &[2, 1, 3], Some(day(2)), None).await.unwrap().try_into().unwrap();
    assert_eq!(numbers.merged(..).unwrap().unwrap().quantiles(&[0.0, 1.0]).unwrap(), [1.0, 2.0]);
    assert_eq!(numbers.period(day(1)).unwrap().unwrap().count(), 1);
    assert!(numbers.merged(..day(2)).unwrap().is_none() && numbers.missing.is_empty());
    assert_eq!(words.merged(..).unwrap().unwrap().frequent_values().unwrap()[0].count, 2);
    assert_eq!((absent.starts().count(), absent.missing), (0, vec![day(2), day(1)]));
}

#[tokio::test]
async fn a_changed_dropped_or_regrained_period_has_no_current_profile() {
    let store = profiled().await;
    write(&store, update("score", Grain::Day, &[(day(2), 10), (day(1), 9)])).await;
    assert_eq!((current(&store).await, column(&store, 1).await.missing), (vec![day(1)], vec![day(2)]));
    let refused = profiler(&store)
        .await
        .write(vec![PeriodProfiles { start: day(3), stamp: 7, profiles: profiles(0) }])
        .await
        .unwrap_err();
    assert!(refused.to_string().contains("has no period"), "{refused}");

    write(&store, update("score", Grain::Hour, &[(day(1), 9)])).await;
    assert_eq!(current(&store).await, [0; 0]);
}

#[tokio::test]
async fn the_stamp_decides_where_the_counts_cannot() {
    let store = profiled().await;
    write(&store, update("score", Grain::Day, &[(day(3), 9), (day(2), 10), (day(1), 9)])).await;
    let withdrawn = profiler(&store).await.confirm([(day(3), 8), (day(2), 7), (day(1), 7)]).await.unwrap();
    assert_eq!((withdrawn, current(&store).await), (vec![day(3)], vec![day(2), day(1)]));

    // One column of the new rows must not bring back the other's profile of the old ones.
    let mut writer = profiler(&store).await;
    writer.write(vec![PeriodProfiles { start: day(2), stamp: 8, profiles: profiles(0)[..1].to_vec() }]).await.unwrap();
    assert!(writer.has_profile(day(2), 1, false) && !writer.has_profile(day(2), 2, false));
    assert_eq!(column(&store, 2).await.missing, [day(3), day(2)]);
}

#[tokio::test]
async fn frequent_values_leave_every_period_with_their_name() {
    let store = profiled().await;
    write(&store, update("score", Grain::Day, &[(day(1), 9)])).await;
    assert_eq!(profiler(&store).await.keep_frequent_values_of(&BTreeSet::from([2]), 0).await, Ok(0));
    assert_eq!(raw(&store, "FW_PROFILE_VALUES_2").await.len(), 3);
    let before = stamps(&store).await;

    assert_eq!(profiler(&store).await.keep_frequent_values_of(&BTreeSet::from([1]), 0).await, Ok(1));
    assert_eq!(raw(&store, "FW_PROFILE_VALUES_2").await, []);
    assert_ne!(stamps(&store).await, before);
    let words = column(&store, 2).await.merged(..).unwrap().unwrap();
    assert_eq!((words.distinct(), words.frequent_values()), (1, None));
    assert!(!profiler(&store).await.has_profile(day(1), 2, true));
}

#[tokio::test]
async fn a_replaced_table_leaves_no_profile_behind() {
    let store = profiled().await;
    let writer = Writer::open(&store, "db.t", table("b", "/u"), true).await.unwrap();
    writer.commit(update("score", Grain::Day, &DAYS.map(|age| (day(age), 9)))).await.unwrap();
    assert_eq!(current(&store).await, [0; 0]);
    assert_eq!(store.list_all(ListRequest::new("db.t_BATCH", "db.t#FW_PROFILE")).await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn every_hour_of_two_months_is_kept() {
    let store = store().await;
    let hours: Vec<_> = (day(62)..day(0)).step_by(HOUR_MILLIS as usize).map(|start| (start, 1)).collect();
    write(&store, update("score", Grain::Hour, &hours)).await;
    let periods = hours.iter().map(|(start, _)| PeriodProfiles { start: *start, stamp: 1, profiles: profiles(*start) });
    profiler(&store).await.write(periods.collect()).await.unwrap();
    let all = column(&store, 1).await.merged(..).unwrap().unwrap();
    assert_eq!(all.distinct() as i64, 62 * DAY_MILLIS / HOUR_MILLIS);
}

#[tokio::test]
async fn damage_is_an_error_and_a_damaged_entry_is_written_anew() {
    let store = profiled().await;
    let damage =
        |metric: &str, value: Vec<u8>| PutRequest::new("db.t_BATCH", format!("db.t#{metric}"), value).at(day(3));
    let cell = raw(&store, "FW_PROFILE_COLUMN_1").await.remove(0).1;
    assert_eq!(cell[..10], [1, 7, 0, 0, 0, 0, 0, 0, 0, 1]);
    store.put(damage("FW_PROFILE_COLUMN_1", cell[..20].to_vec())).await.unwrap();
    assert_eq!(column(&store, 1).await.merged(..).unwrap_err().kind(), ErrorKind::Corrupt);

    store.put(damage("FW_PROFILES", vec![1])).await.unwrap();
    let error = Reader::new(&store).profiles("db.t", &[1], None, None).await.unwrap_err();
    assert!(error.to_string().contains("cannot read the profiles of db.t"), "{error}");
    assert_eq!(profiler(&store).await.confirm([(day(3), 7)]).await.unwrap(), [day(3)]);
    assert_eq!(current(&store).await, [day(2), day(1)]);
}
