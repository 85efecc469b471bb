//! The made-up tables, and what happens to them. An age counts days back: 1 is yesterday.

use std::ops::RangeInclusive;

use featwatch::stats::Grain;

pub(super) struct Pipeline {
    pub(super) name: &'static str,
    pub(super) grain: Grain,
    pub(super) days: i64,
    /// In an ordinary period.
    pub(super) rows: f64,
    pub(super) columns: &'static [Feature],
    /// The columns that have profiles.
    pub(super) profiled: &'static [&'static str],
    pub(super) faults: &'static [(RangeInclusive<i64>, PlantedFault)],
}

/// A name, the usual null rate, and the usual lowest and highest value of a number.
pub(super) type Feature = (&'static str, f64, Option<(f64, f64)>);

pub(super) enum PlantedFault {
    Nulls(&'static str, f64),
    Rows(f64),
    /// Every number is this many times the usual.
    Scaled(&'static str, f64),
    Missing,
    NotYetAdded(&'static str),
}

impl Pipeline {
    /// The ages of the days on which a check sees a fault or its end, ending with today.
    pub(super) fn eventful_days(&self) -> Vec<i64> {
        let days = self.faults.iter().flat_map(|(ages, fault)| match fault {
            PlantedFault::NotYetAdded(_) => 0..=0,
            // A period is late once the day after it has passed as well.
            PlantedFault::Missing => ages.start() - 2..=ages.end() - 2,
            _ => ages.start() - 2..=ages.end() - 1,
        });
        let mut days: Vec<_> = days.filter(|days| *days > 0).chain([0]).collect();
        days.sort_by_key(|days| -days);
        days.dedup();
        days
    }
}

const fn daily(
    name: &'static str,
    rows: f64,
    columns: &'static [Feature],
    faults: &'static [(RangeInclusive<i64>, PlantedFault)],
) -> Pipeline {
    Pipeline { name, grain: Grain::Day, days: 75, rows, columns, profiled: &[], faults }
}

const USER: &[Feature] = &[
    ("user_id", 0.0, None),
    ("ctr_7d", 0.031, Some((0.0, 0.62))),
    ("ctr_30d", 0.012, Some((0.0, 0.48))),
    ("clicks_7d", 0.031, Some((0.0, 2400.0))),
    ("sessions_7d", 0.0, Some((1.0, 310.0))),
    ("dwell_seconds_p50", 0.054, Some((0.4, 880.0))),
    ("user_embedding", 0.024, None),
    ("last_query", 0.41, None),
    ("days_since_purchase", 0.63, Some((0.0, 720.0))),
    ("cart_value", 0.78, Some((0.99, 4200.0))),
    ("geo.country", 0.002, None),
    ("geo.city", 0.087, None),
    ("device.os", 0.0, None),
    ("device.model", 0.016, None),
    ("churn_score", 0.045, Some((0.01, 0.93))),
];
const ITEM: &[Feature] = &[
    ("item_id", 0.0, None),
    ("price", 0.004, Some((0.49, 3800.0))),
    ("brand", 0.142, None),
    ("category", 0.001, None),
    ("item_ctr", 0.11, Some((0.0, 0.41))),
    ("rating", 0.34, Some((1.0, 4.8))),
    ("image_embedding", 0.019, None),
];
const SEARCH: &[Feature] = &[
    ("session_id", 0.0, None),
    ("query_length", 0.0, Some((1.0, 190.0))),
    ("first_click_rank", 0.38, Some((1.0, 96.0))),
    ("query_embedding", 0.008, None),
    ("locale", 0.003, None),
];
const PAYMENT: &[Feature] = &[
    ("account_id", 0.0, None),
    ("amount_sum_24h", 0.0, Some((0.5, 18000.0))),
    ("declines_30d", 0.021, Some((0.0, 44.0))),
    ("card_country", 0.035, None),
    ("device_trust", 0.12, Some((0.02, 0.94))),
];
const AD: &[Feature] = &[
    ("campaign_id", 0.0, None),
    ("spend_7d", 0.0, Some((0.01, 92000.0))),
    ("conversion_rate", 0.18, Some((0.0, 0.37))),
    ("bid_p90", 0.006, Some((0.02, 14.0))),
];

pub(super) const PIPELINES: &[Pipeline] = &[
    Pipeline {
        profiled: &["ctr_7d", "device.os"],
        ..daily(
            "user_activity",
            48.2e6,
            USER,
            &[
                (1..=3, PlantedFault::Nulls("ctr_7d", 0.38)),
                (1..=3, PlantedFault::Nulls("clicks_7d", 0.38)),
                (17..=17, PlantedFault::Rows(0.42)),
                (27..=99, PlantedFault::NotYetAdded("churn_score")),
                (34..=35, PlantedFault::Nulls("geo.city", 0.71)),
                (48..=48, PlantedFault::Nulls("ctr_7d", 0.16)),
            ],
        )
    },
    daily("payment_risk", 3.1e6, PAYMENT, &[(1..=3, PlantedFault::Missing)]),
    daily("item_catalog", 9.4e6, ITEM, &[(1..=5, PlantedFault::Nulls("brand", 0.157))]),
    daily("item_engagement", 6.7e6, ITEM, &[(11..=12, PlantedFault::Nulls("image_embedding", 1.0))]),
    daily("user_profile", 112e6, USER, &[]),
    Pipeline {
        profiled: &["conversion_rate", "bid_p90"],
        ..daily(
            "ad_campaigns",
            84e3,
            AD,
            &[(1..=2, PlantedFault::Scaled("bid_p90", 1.9)), (23..=23, PlantedFault::Rows(2.05))],
        )
    },
    Pipeline { grain: Grain::Hour, days: 15, ..daily("search_sessions", 620e3, SEARCH, &[]) },
    Pipeline { days: 3, ..daily("ad_creatives", 410e3, AD, &[]) },
];
