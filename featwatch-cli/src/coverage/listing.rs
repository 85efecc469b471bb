//! What the store and its streams hold.

use anyhow::Result;
use featwatch::wording::thousands;
use indicatif::HumanBytes;

use super::query::percent;
use super::selection::StreamRange;
use crate::context::Context;
use crate::output::align_right;
use crate::output::printable;
use crate::output::table;
use featwatch::time::format_duration;
use featwatch::time::format_time;

pub(super) async fn streams(context: &Context) -> Result<()> {
    let streams = context.service().await?.streams().await?;
    context.output(&streams, || {
        if streams.is_empty() {
            return "There are no streams yet. `featwatch coverage ingest` makes one.".into();
        }
        let mut table =
            table(["Stream", "First hour", "Last hour", "Records", "Experiments", "Features", "Size", "Keep"]);
        for info in &streams {
            table.add_row([
                printable(&info.stream),
                info.first_hour.map_or("-".into(), format_time),
                info.last_hour.map_or("-".into(), format_time),
                thousands(info.records),
                info.experiments.len().to_string(),
                info.features.to_string(),
                HumanBytes(info.segment_bytes).to_string(),
                info.keep_millis.map_or("-".into(), format_duration),
            ]);
        }
        align_right(table, 3..)
    })
}

pub(super) async fn experiments(selection: &StreamRange, context: &Context) -> Result<()> {
    let (stream, range) = selection.open(context).await?;
    let names = stream.experiments(range).await?;
    context.output(&names, || names.iter().map(|name| printable(name)).collect::<Vec<_>>().join("\n"))
}

pub(super) async fn features(selection: &StreamRange, context: &Context) -> Result<()> {
    let range = selection.range()?;
    let features = context.service().await?.features(&selection.stream, range, &[]).await?;
    context.output(&features, || {
        let mut table = table(["Feature", "Covered", "Coverage"]);
        for row in &features {
            table.add_row([printable(&row.feature), thousands(row.covered), percent(row.coverage)]);
        }
        align_right(table, 1..)
    })
}
