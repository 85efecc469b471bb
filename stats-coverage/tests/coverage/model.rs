//! Records, and their counts worked out one record at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray};
use kvstore_api::HOUR_MILLIS;
use serde_json::{Map, Value, json};
use stats_coverage::{Counts, Coverage};

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub ts: i64,
    pub experiment: String,
    pub label: Option<bool>,
    pub features: BTreeSet<String>,
}

pub(crate) const FEATURES: usize = 70;

type Test = fn(&dyn Fn(usize) -> bool) -> bool;

/// `f0` and `f5` go missing together, `f1` is rare, `f2` nearly always there, and `f69` is in a row's second word.
pub(crate) const QUESTIONS: [(&str, Test); 7] = [
    ("f0", |has| has(0)),
    ("!f69", |has| !has(69)),
    ("f3|!f3", |_| true),
    ("f0&f5&f69", |has| has(0) && has(5) && has(69)),
    ("f1|f2&!f8", |has| has(1) || (has(2) && !has(8))),
    ("!(f10|f4)&f7", |has| !(has(10) || has(4)) && has(7)),
    ("!f1&!f6", |has| !has(1) && !has(6)),
];

pub(crate) fn records(seed: u64, count: usize, times: Range<i64>) -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(seed);
    let record = |_| {
        let served = [0.5, 0.03, 0.99, 0.8, 0.3].map(|rate| random.f64() < rate);
        let features = (0..FEATURES).filter(|feature| served[feature % 5] && random.f64() > 0.01);
        let features = features.map(|feature| format!("f{feature}")).collect();
        let label = [Some(false), Some(false), Some(true), None][random.usize(..4)];
        Record { ts: random.i64(times.clone()), experiment: format!("exp{}", random.u8(..2)), label, features }
    };
    (0..count).map(record).collect()
}

pub(crate) fn json_lines(records: &[Record]) -> String {
    let line = |record: &Record| {
        let mut fields: Map<_, _> = record.features.iter().map(|name| (name.clone(), json!(0))).collect();
        // So that even a few records name every feature that the questions use.
        for name in ["f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8", "f10", "f69"] {
            fields.entry(name).or_insert(Value::Null);
        }
        fields.extend([("ts", json!(record.ts)), ("experiment", json!(record.experiment))].map(|(k, v)| (k.into(), v)));
        fields.extend(record.label.map(|label| ("label".into(), json!(u8::from(label)))));
        format!("{}\n", Value::Object(fields))
    };
    records.iter().map(line).collect()
}

pub(crate) fn csv(records: &[Record]) -> String {
    let names: Vec<_> = (0..FEATURES).map(|feature| format!("f{feature}")).collect();
    let line = |Record { ts, experiment, label, features }: &Record| {
        let cells: Vec<_> = names.iter().map(|name| if features.contains(name) { "17" } else { "" }).collect();
        let label = label.map_or("", |label| if label { "1" } else { "0" });
        format!("{ts},{experiment},{label},{}\n", cells.join(","))
    };
    format!("ts,experiment,label,{}\n{}", names.join(","), records.iter().map(line).collect::<String>())
}

pub(crate) fn parquet(records: &[Record]) -> Vec<u8> {
    let numbers =
        |of: &dyn Fn(&Record) -> Option<i64>| Arc::new(Int64Array::from_iter(records.iter().map(of))) as ArrayRef;
    let mut columns = vec![
        ("ts".to_owned(), numbers(&|record| Some(record.ts))),
        ("experiment".to_owned(), Arc::new(StringArray::from_iter_values(records.iter().map(|it| &it.experiment)))),
        ("label".to_owned(), numbers(&|record| record.label.map(i64::from))),
    ];
    for name in (0..FEATURES).map(|feature| format!("f{feature}")) {
        columns.push((name.clone(), numbers(&|record| record.features.contains(&name).then_some(17))));
    }
    crate::formats::parquet(columns, Default::default())
}

/// By experiment, hour and expression: all records, and the matching ones.
pub(crate) type Answer = BTreeMap<(String, i64, String), (Counts, Option<Counts>)>;

pub(crate) fn expected(records: &[Record]) -> Answer {
    let mut answer = Answer::new();
    for record in records {
        let count = |label| u64::from(record.label == label);
        let one = Counts { negative: count(Some(false)), positive: count(Some(true)), unlabelled: count(None) };
        for (text, test) in QUESTIONS {
            let key = (record.experiment.clone(), record.ts / HOUR_MILLIS * HOUR_MILLIS, text.to_owned());
            let (total, covered) = answer.entry(key).or_default();
            let matches = test(&|feature| record.features.contains(&format!("f{feature}")));
            *total += one;
            *covered.get_or_insert_default() += if matches { one } else { Counts::default() };
        }
    }
    answer
}

pub(crate) fn answer(rows: Vec<Coverage>) -> Answer {
    let entry =
        |row: Coverage| ((row.experiment.to_string(), row.hour, row.feature.to_string()), (row.total, row.covered));
    rows.into_iter().map(entry).collect()
}
