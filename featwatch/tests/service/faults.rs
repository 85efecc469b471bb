//! Faults of feature pipelines in a table's rows, from collecting it to the verdict.

use std::sync::Arc;

use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use featwatch::answers::ShowOptions;
use featwatch::checks::{CheckResult, Report, Status};
use featwatch::kvstore::{DAY_MILLIS, HOUR_MILLIS, ManualClock};
use featwatch::stats::Grain;
use featwatch::tables::{CollectOptions, Table};
use featwatch::{CheckOptions, Config, Service, Store};

/// 2025-08-01.
const FIRST_DAY: i64 = 20_301 * DAY_MILLIS;
const HISTORY: i64 = 21;
const USERS: i64 = 3000;
const FULL: &str = "profile: true, key: [id], slices: [country]";

#[derive(Clone)]
struct User {
    id: i64,
    country: &'static str,
    device: &'static str,
    /// It changes every day.
    spend: Option<f64>,
    /// It never changes, and a fifth are null.
    age: Option<f64>,
    vector: Vec<f32>,
}

fn users(day: i64) -> Vec<User> {
    let mut today = fastrand::Rng::with_seed(day as u64);
    let user = |id: i64| {
        let mut own = fastrand::Rng::with_seed(1000 + id as u64);
        let countries = [("NO", 4), ("FR", 30), ("IN", 100)];
        let draw = own.u8(..100);
        User {
            id,
            country: countries.iter().find(|(_, below)| draw < *below).unwrap().0,
            device: ["Phone", "Tablet", "TV"][own.usize(..3)],
            spend: Some(10.0 + 90.0 * today.f64()),
            age: (own.u8(..5) > 0).then(|| own.u8(18..80).into()),
            vector: (0..4).map(|_| own.f32()).collect(),
        }
    };
    (day * 10..day * 10 + USERS).map(user).collect()
}

struct Watched {
    service: Service,
    clock: Arc<ManualClock>,
    days: i64,
}

impl Watched {
    /// Three weeks of healthy days, under these settings.
    async fn new(settings: &str) -> Self {
        let clock = Arc::new(ManualClock::at(FIRST_DAY + HOUR_MILLIS));
        let store = Arc::new(Store::in_memory(clock.clone()).await.unwrap());
        let mut watched = Self { service: Service::new(store), clock, days: 0 };
        watched.configure(settings);
        for _ in 0..HISTORY {
            watched.add_day(|_| {}).await;
        }
        watched
    }

    fn configure(&mut self, settings: &str) {
        self.service =
            self.service.clone().with_config(Config::parse(&format!("tables: [{{name: t, {settings}}}]")).unwrap());
    }

    async fn add_day(&mut self, fault: impl FnOnce(&mut Vec<User>)) {
        self.clock.advance(DAY_MILLIS);
        self.days += 1;
        self.rewrite(fault).await;
    }

    /// Writes the newest day again.
    async fn rewrite(&self, fault: impl FnOnce(&mut Vec<User>)) {
        let mut users = users(self.days - 1);
        fault(&mut users);
        let vectors = users.iter().map(|it| Some(it.vector.iter().copied().map(Some)));
        let columns: [(_, ArrayRef, _); 6] = [
            ("id", Arc::new(Int64Array::from_iter_values(users.iter().map(|it| it.id))), true),
            ("country", Arc::new(StringArray::from_iter_values(users.iter().map(|it| it.country))), true),
            ("device", Arc::new(StringArray::from_iter_values(users.iter().map(|it| it.device))), true),
            ("spend", Arc::new(Float64Array::from_iter(users.iter().map(|it| it.spend))), true),
            ("age", Arc::new(Float64Array::from_iter(users.iter().map(|it| it.age))), true),
            ("vector", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(vectors)), true),
        ];
        let table = Table::from_batches("t", [RecordBatch::try_from_iter_with_nullable(columns).unwrap()]).unwrap();
        let table = table.in_period(FIRST_DAY + (self.days - 1) * DAY_MILLIS, Grain::Day).unwrap();
        self.service.collect_table(&table, &CollectOptions::default()).await.unwrap();
    }

    async fn check(&self, dry_run: bool) -> Report {
        let report = self.service.check(&CheckOptions { dry_run, ..CheckOptions::default() }).await.unwrap();
        assert_eq!(report.errors, []);
        report
    }
}

fn problems(report: &Report) -> Vec<String> {
    let told = |result: &CheckResult| format!("{}: {}", result.test, result.message());
    report.results().filter(|result| result.is_problem()).map(told).collect()
}

/// Changes every `nth` user.
fn every(nth: usize, change: fn(&mut User)) -> impl Fn(&mut Vec<User>) {
    move |users| users.iter_mut().step_by(nth).for_each(change)
}

fn in_norway(change: fn(&mut User)) -> impl Fn(&mut Vec<User>) {
    move |users| users.iter_mut().filter(|user| user.country == "NO").for_each(change)
}

/// Each fault, with the one problem that it must give and some words of its message.
type Faults<'a> = &'a [(&'a dyn Fn(&mut Vec<User>), &'a str, &'a str)];

async fn assert_caught(settings: &str, faults: Faults<'_>) {
    let watched = Watched::new(settings).await;
    assert_eq!(problems(&watched.check(true).await), [""; 0]);
    let mut wrong = Vec::new();
    for (fault, test, words) in faults {
        watched.rewrite(fault).await;
        let found = problems(&watched.check(true).await);
        if !matches!(&found[..], [only] if only.starts_with(&format!("{test}:")) && only.contains(words)) {
            wrong.push(format!("wanted {test} with {words:?}, found {found:#?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn counts_and_extremes_alone_show_many_faults() {
    let faults: Faults = &[
        (&every(1, |it| it.age = it.age.or(Some(40.0))), "filled_nulls age", "null rate is 0%"),
        (&every(100, |it| it.spend = None), "null_rate spend", "1%"),
        (&every(1000, |it| it.spend = Some(-9999.0)), "minimum spend", "-9999"),
        (&every(1, |it| it.spend = Some(f64::NAN)), "nans spend", "100%"),
        (&|all| *all = users(HISTORY - 2), "repeated_partition", "very counts"),
        (&|all| all.truncate(2400), "row_count", "2400"),
    ];
    assert_caught("profile: false", faults).await;
}

#[tokio::test]
async fn two_new_values_in_a_closed_set_count_however_small_the_table_is() {
    let watched = Watched::new("profile: true, automatic: {skip: [row_count]}").await;
    for (strays, expected) in [(1, 0), (2, 1)] {
        let fault = |users: &mut Vec<User>| {
            users.truncate(20);
            users[..strays].iter_mut().for_each(|user| user.device = "Watch");
        };
        watched.rewrite(fault).await;
        let found = problems(&watched.check(true).await);
        assert_eq!(found.iter().filter(|problem| problem.contains("not seen before")).count(), expected, "{found:?}");
    }
}

#[tokio::test]
async fn each_fault_of_values_keys_and_slices_is_one_finding_that_says_what_it_is() {
    let stale = |all: &mut Vec<User>| {
        all.iter_mut().zip(&users(HISTORY - 2)[10..]).for_each(|(now, old)| now.spend = old.spend)
    };
    let shifted = |all: &mut Vec<User>| (1..all.len()).for_each(|at| all[at - 1].age = all[at].age);
    let faults: Faults = &[
        (&every(20, |it| it.spend = Some(0.0)), "zeros spend", "share of zeros is 5%"),
        (&every(100, |it| it.spend = Some(f64::INFINITY)), "infinities spend", "1%"),
        (&every(3, |it| it.spend = Some(f64::NAN)), "drift spend", "The share with NaN is 33"),
        (&every(10, |it| it.spend = Some(55.0)), "top_share spend", "commonest"),
        (&every(25, |it| it.spend = it.spend.map(|it| 110.0 + it / 10.0)), "beyond_range spend", "beyond"),
        (&every(10, |it| it.device = ""), "empty device", "10%"),
        (&every(10, |it| it.device = "None"), "null_like device", "10%"),
        (&every(10, |it| it.device = "phone"), "upper_case device", "90%"),
        (&every(20, |it| it.device = "Watch"), "unseen device", "5%"),
        (&every(10, |it| it.vector.fill(0.0)), "zeros vector", "10%"),
        (&every(50, |it| it.vector[1] = f32::NAN), "nans vector", "2%"),
        (&every(1, |it| it.vector.truncate(2)), "length vector", "mean length is 2"),
        (&every(1, |it| it.vector[0] *= -1.0), "centroid vector", "centroid"),
        (&|all| all.extend_from_within(..60), "duplicate_keys", "repeat a key"),
        (&stale, "changed_values spend", "below"),
        (&shifted, "changed_values age", "above"),
        (&|all| all.retain(|it| it.country != "NO"), "slice_rows country in country=NO", "is 0%"),
        (&in_norway(|it| it.spend = None), "null_rate spend", "in country=NO is 100%"),
        (&in_norway(|it| it.spend = it.spend.map(|it| it / 3.0)), "slice_size spend in country=NO", "below"),
    ];
    assert_caught(FULL, faults).await;
}

#[tokio::test]
async fn a_finding_lasts_as_long_as_its_fault_and_a_lasting_change_becomes_normal() {
    let mut watched = Watched::new(FULL).await;
    watched.check(false).await;
    for (days, is_new_normal) in [(3, false), (8, true)] {
        for _ in 0..days {
            watched.add_day(every(20, |it| it.device = "Watch")).await;
            let found = problems(&watched.check(false).await);
            assert!(found.iter().any(|it| it.starts_with("unseen device")), "day {}: {found:?}", watched.days);
        }
        watched.add_day(every(20, if is_new_normal { |it| it.device = "Watch" } else { |_| {} })).await;
        let report = watched.check(false).await;
        assert_eq!(problems(&report), [""; 0]);
        assert_eq!(report.results().any(|it| it.message().to_string().contains("new normal")), is_new_normal);
        // The value is forgotten again.
        for _ in 0..14 {
            watched.add_day(|_| {}).await;
        }
        watched.check(false).await;
    }
}

#[tokio::test]
async fn a_holiday_excuses_other_traffic_and_no_lost_values() {
    let mut watched = Watched::new(FULL).await;
    watched.rewrite(|all| all.truncate(1000)).await;
    assert!(problems(&watched.check(true).await)[0].starts_with("row_count"));
    for holiday in ["2025-08-21", "08-21"] {
        watched.configure(&format!("automatic: {{holidays: [{holiday}]}}"));
        let report = watched.check(true).await;
        assert_eq!(problems(&report), [""; 0]);
        assert!(
            report.results().any(|it| it.status == Status::Unknown && it.message().to_string().contains("holiday"))
        );
    }
    watched.rewrite(every(2, |it| it.spend = None)).await;
    assert!(problems(&watched.check(true).await)[0].starts_with("null_rate spend"));
}

#[tokio::test]
async fn rules_metrics_and_show_have_the_figures_of_values_and_slices() {
    let mut watched = Watched::new(FULL).await;
    watched.rewrite(every(10, |it| it.spend = Some(0.0))).await;
    let mut all = users(HISTORY - 1);
    every(10, |it| it.spend = Some(0.0))(&mut all);
    let sum = |country: Option<&str>| {
        all.iter().filter(|it| country.is_none_or(|only| it.country == only)).filter_map(|it| it.spend).sum::<f64>()
    };
    let norwegians = all.iter().filter(|it| it.country == "NO").count() as f64;
    let expected = [
        ("metric: {name: m, expression: 'sum(spend)', max: -1}", sum(None)),
        ("metric: {name: m, expression: 'MEAN(spend) * rows', max: -1}", sum(None)),
        ("metric: {name: m, expression: 'zeros(spend) + duplicate_keys', max: -1}", 300.0),
        ("metric: {name: m, expression: 'distinct(device) + quantile(spend, 0.05)', max: -1}", 3.0),
        ("metric: {name: m, expression: 'uniqueness(device)', max: -1}", 0.001),
        ("metric: {name: m, expression: 'mean(spend) * rows', slice: country=NO, max: -1}", sum(Some("NO"))),
        ("row_count: {slice: 'country=*', min: 500}", norwegians),
        ("null_rate: {columns: spend, slice: country=FR, min: 0.1}", 0.0),
    ];
    for (rule, value) in expected {
        watched.configure(&format!("automatic: {{skip: [values, drift]}}, rules: [{rule}]"));
        let report = watched.check(true).await;
        let broken: Vec<_> = report.results().filter(|it| it.is_problem()).map(|it| it.observed.unwrap()).collect();
        assert!(
            matches!(broken[..], [found] if (found - value).abs() <= value * 1e-6),
            "{rule}: {broken:?}, not {value}"
        );
    }
    watched.configure("automatic: {skip: [values, drift]}, rules: [row_count: {slice: country=SE, min: 1}]");
    assert!(problems(&watched.check(true).await)[0].contains("No recent period has the slice country=SE"));

    let options = ShowOptions { column: Some("spend".into()), ..ShowOptions::default() };
    let shown = serde_json::json!(watched.service.show("t", &options).await.unwrap());
    assert_eq!(shown["slices"][0]["slices"][2]["value"], "NO");
    assert_eq!(shown["slices"][0]["slices"][2]["rows"], norwegians);
    let zeros = shown["figures"].as_array().unwrap().iter().find(|figure| figure["check"] == "zeros").unwrap();
    assert_eq!([&zeros["last"], &zeros["range"]], [0.1, 300.0 / (USERS * HISTORY) as f64]);
}

#[test]
fn a_mistake_in_an_expression_or_a_slice_is_named() {
    for (rule, cause) in [
        ("metric: {name: m, expression: 'maen(x)'}", "maen is unknown"),
        ("metric: {name: m, expression: 'zero(x) / rows'}", "zeros"),
        ("metric: {name: m, expression: 'mean(x'}", "brackets"),
        ("metric: {name: m, expression: 'mean + 1'}", "takes the name of one column"),
        ("metric: {name: m, expression: 'quantile(x)'}", "rank from 0 to 1"),
        ("metric: {name: m, expression: 'quantile(x, 95)'}", "rank from 0 to 1"),
        ("metric: {name: m, expression: 'rows *'}", "missing or misplaced"),
        ("metric: {name: m, expression: 'distinct(x)', slice: a=b}", "can use only"),
        ("row_count: {slice: country, min: 1}", "a column and a value"),
    ] {
        let error = Config::parse(&format!("tables: [{{name: t, rules: [{rule}]}}]")).unwrap_err().to_string();
        assert!(error.contains(cause), "{rule}: {error}");
    }
}
