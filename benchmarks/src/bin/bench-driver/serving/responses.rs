//! The responses that every part of the serving benchmark records.

use featwatch::serving::{Context, Value};
use opentelemetry::KeyValue;

pub(super) const FEATURES: usize = 200;
pub(super) const CONTEXT: Context<'static> =
    Context::join("ranking_v1").group_by("user_profile").team("search").production(true);

/// The features of one served response.
pub(super) struct Response {
    pub(super) names: Vec<String>,
    pub(super) nulls: Vec<bool>,
    pub(super) values: Vec<Value<'static>>,
}

impl Response {
    pub(super) fn features(&self) -> impl Iterator<Item = (&str, bool)> {
        self.names.iter().map(String::as_str).zip(self.nulls.iter().copied())
    }
}

/// Names of 13 to 47 bytes, in no pattern.
pub(super) fn names() -> Vec<String> {
    let stems = ["item_ctr_", "user_purchases_sum_", "merchant_profile_refund_amount_average_30d_"];
    let mut random = fastrand::Rng::with_seed(1);
    (0..FEATURES).map(|n| format!("{}{n:04}", stems[random.usize(..stems.len())])).collect()
}

/// Responses that own their names, as if just decoded, with a tenth of the values null and a fifth text.
pub(super) fn responses(shuffled: bool) -> Vec<Response> {
    let mut random = fastrand::Rng::with_seed(2);
    let response = |_| {
        let mut names = names();
        if shuffled {
            random.shuffle(&mut names);
        }
        let value = |feature: usize| match feature % 5 {
            _ if random.u8(..10) == 0 => Value::Null,
            0 => Value::from(&*format!("category_{}", random.u16(..)).leak()),
            1 => Value::Integer(random.i64(..1000)),
            _ => Value::Float(random.f64()),
        };
        let values: Vec<_> = (0..FEATURES).map(value).collect();
        Response { names, nulls: values.iter().map(|value| *value == Value::Null).collect(), values }
    };
    (0..32).map(response).collect()
}

/// The tags that featwatch gives a feature, for the SDK.
pub(super) fn attributes(feature: &str, join: &str) -> [KeyValue; 6] {
    // Static strings are the SDK's cheapest values.
    let leak = |text: &str| -> &'static str { text.to_owned().leak() };
    [
        KeyValue::new("environment", "join.fetch"),
        KeyValue::new("feature", leak(feature)),
        KeyValue::new("group_by", "user_profile"),
        KeyValue::new("join", leak(join)),
        KeyValue::new("production", "true"),
        KeyValue::new("team", "search"),
    ]
}
