//! Timed cells, ranges and batches.

use kvstore_api::{DAY_MILLIS, ErrorKind, HOUR_MILLIS, KVStore, KVStoreExt, PutOutcome};

use crate::harness::{Harness, KEY, cell, noise, plain, timed, value, whole};

pub(crate) async fn an_absent_key_is_empty(h: Harness) {
    assert_eq!(h.get(whole(KEY)).await, Ok(vec![]));
    assert_eq!(h.get(timed(KEY)).await, Ok(vec![]));
}

pub(crate) async fn timestamps_are_kept_to_the_millisecond(h: Harness) {
    h.fill([h.now - 1, h.now, h.now + 1]).await;
    assert_eq!(h.times(None, None).await, [h.now - 1, h.now, h.now + 1]);
}

pub(crate) async fn cells_come_oldest_first_across_months(h: Harness) {
    let days: Vec<_> = (-89..=31).map(|day| h.now + day * DAY_MILLIS).collect();
    let mut shuffled = days.clone();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    h.fill(shuffled).await;
    assert_eq!(h.times(None, None).await, days);
}

pub(crate) async fn a_range_includes_both_ends(h: Harness) {
    let t = h.now - DAY_MILLIS;
    h.fill(t - 2..=t + 2).await;
    assert_eq!(h.times(t - 1, t + 1).await, [t - 1, t, t + 1]);
    assert_eq!(h.times(t, t).await, [t]);
}

pub(crate) async fn either_end_may_be_open(h: Harness) {
    let early = h.now - 80 * DAY_MILLIS;
    let late = h.now + 30 * DAY_MILLIS;
    h.fill([early, h.now, h.now + 1, late]).await;
    assert_eq!(h.times(None, h.now).await, [early, h.now]);
    assert_eq!(h.times(h.now + 1, None).await, [h.now + 1, late]);
}

pub(crate) async fn a_month_boundary_loses_nothing(h: Harness) {
    h.fill([h.month - 1, h.month]).await;
    assert_eq!(h.times(h.month - 1, h.month).await, [h.month - 1, h.month]);
    assert_eq!(h.times(None, h.month - 1).await, [h.month - 1]);
    assert_eq!(h.times(h.month, None).await, [h.month]);
}

pub(crate) async fn an_inverted_range_is_empty(h: Harness) {
    h.fill([h.now]).await;
    assert!(h.times(h.now + 1, h.now - 1).await.is_empty());
}

pub(crate) async fn extreme_bounds_are_clamped(h: Harness) {
    h.fill([h.now]).await;
    assert_eq!(h.times(i64::MIN, i64::MAX).await, [h.now]);
    for (start, end) in [(i64::MIN, i64::MIN), (i64::MAX, i64::MAX), (-1, -1), (0, 0)] {
        assert!(h.times(start, end).await.is_empty());
    }
}

pub(crate) async fn the_last_write_to_a_cell_wins(h: Harness) {
    for bytes in ["zzzz", "m", "a", "zz", ""] {
        h.store_all([cell(KEY, h.now, bytes)]).await;
        assert_eq!(h.get(whole(KEY)).await, Ok(vec![value(h.now, bytes)]));
    }
}

pub(crate) async fn equal_values_at_different_times_are_different_cells(h: Harness) {
    h.store_all([cell(KEY, h.now, "same"), cell(KEY, h.now + 1, "same")]).await;
    assert_eq!(h.values(whole(KEY)).await, ["same", "same"]);
}

pub(crate) async fn a_cell_repeated_in_one_batch_keeps_its_last_value(h: Harness) {
    let filler = (1..60).map(|nth| cell(format!("other#{nth}"), h.now, "x"));
    let adjacent = [cell("a#m", h.now, "z"), cell("a#m", h.now, "last"), cell("b#m", h.now, "z")];
    h.store_all(adjacent.into_iter().chain(filler).chain([cell("b#m", h.now, "last")]).collect::<Vec<_>>()).await;
    assert_eq!(h.values(whole("a#m")).await, ["last"]);
    assert_eq!(h.values(whole("b#m")).await, ["last"]);
}

pub(crate) async fn each_request_of_a_batch_has_its_own_range(h: Harness) {
    h.fill((0..70).map(|day| h.now - day * DAY_MILLIS)).await;
    h.store_all([cell("other#m", h.now - DAY_MILLIS, "x")]).await;
    let ranges =
        [(0, 0), (3, 1), (60, 20), (2, 2), (69, 0)].map(|(a, b)| (h.now - a * DAY_MILLIS, h.now - b * DAY_MILLIS));
    let requests: Vec<_> =
        ranges.iter().flat_map(|(a, b)| [KEY, "other#m"].map(|key| whole(key).between(*a, *b))).collect();
    let responses = h.multi_get(requests).await;
    let lengths: Vec<_> = responses.iter().map(|response| response.values.as_ref().unwrap().len()).collect();
    assert_eq!(lengths, [1, 0, 3, 1, 41, 0, 1, 0, 70, 1]);
    for response in responses {
        assert_eq!(response.values, h.get(response.request).await);
    }
}

pub(crate) async fn answers_line_up_with_absent_and_repeated_keys(h: Harness) {
    h.store_all([cell("b#m", h.now, "b"), cell("a#m", h.now, "a"), plain("p#m", "p")]).await;
    let requests = ["b#m", "no#m", "p#m", "a#m", "b#m", "no#m", "p#m"].map(whole);
    let responses = h.multi_get(requests.to_vec()).await;
    assert!(responses.iter().map(|response| &response.request).eq(&requests));
    let found: Vec<_> = responses.into_iter().map(|response| response.values.unwrap()).collect();
    let expected = [Some("b"), None, Some("p"), Some("a"), Some("b"), None, Some("p")];
    assert_eq!(found, expected.map(|bytes| Vec::from_iter(bytes.map(|bytes| value(h.now, bytes)))));
}

pub(crate) async fn empty_batches_do_nothing(h: Harness) {
    h.fill([h.now]).await;
    assert_eq!(h.multi_get(vec![]).await, []);
    assert_eq!(h.multi_put(vec![]).await, []);
    assert_eq!(h.multi_delete(vec![]).await, []);
    assert_eq!(h.times(None, None).await, [h.now]);
}

pub(crate) async fn a_batch_may_exceed_what_the_database_takes_at_once(h: Harness) {
    let key = |nth| format!("table{nth}#m");
    h.store_all((0..1100).map(|nth| cell(key(nth), h.now, key(nth)))).await;
    let responses = h.multi_get((0..1100).map(|nth| whole(key(nth)).between(h.now, h.now)).collect()).await;
    assert!(responses.into_iter().map(|r| r.values).eq((0..1100).map(|nth| Ok(vec![value(h.now, key(nth))]))));
}

pub(crate) async fn a_row_of_several_megabytes_comes_back_whole(h: Harness) {
    let cells: Vec<_> = (0..230).map(|nth| value(h.month + nth * HOUR_MILLIS, noise(20_000, nth as u64))).collect();
    h.store_all(cells.iter().map(|c| cell(KEY, c.millis, c.bytes.clone()))).await;
    assert!(h.get(timed(KEY)).await.unwrap() == cells);
}

pub(crate) async fn a_bad_request_fails_alone(h: Harness) {
    let puts = vec![cell("a#m", h.now, "a"), cell("", h.now, "x"), cell("a#m", 5, "old"), cell("b#m", h.now, "b")];
    let outcomes: Vec<_> = h.multi_put(puts).await.into_iter().map(|result| result.map_err(|e| e.kind())).collect();
    let stored = Ok(PutOutcome::Stored);
    assert_eq!(outcomes, [stored, Err(ErrorKind::InvalidInput), Ok(PutOutcome::Expired), stored]);
    let responses = h.multi_get(["a#m", "", "b#m"].map(whole).into()).await;
    let lengths: Vec<_> = responses.into_iter().map(|response| response.values.ok().map(|v| v.len())).collect();
    assert_eq!(lengths, [Some(1), None, Some(1)]);
}
