//! Collecting batches one period at a time, without touching the other stored periods.

use stats_core::{Error, Grain, Period, Result, Update, Writer};
use stats_lake::moment::Moment;

/// Fits the `update` of a table of Arrow batches into what `writer` holds under `name`. `period` is the one that the
/// batches were given, if any.
///
/// A series has one grain and one way of being placed in time. So a period is refused unless the stored ones were given
/// too, at the same grain. Likewise a snapshot or a time column is refused where there are given periods.
pub(crate) fn fit_among_stored(update: &mut Update, period: Option<Moment>, name: &str, writer: &Writer) -> Result<()> {
    let stored_time_column = writer.record().and_then(|record| record.time_column.as_deref());
    match (period, stored_time_column) {
        (Some(_), Some(column)) => {
            return Err(Error::invalid(format!(
                "the rows of {name} are placed in time by {column}, not by a given period"
            )));
        }
        // The writer sets the history aside when the time column changes.
        (None, Some(_)) => return Ok(()),
        (_, None) => {}
    }
    for stored in live_stored_periods(writer) {
        // Snapshots can be set aside and brought back, but given periods could not be told from them afterwards.
        let fits = if update.time_column.is_some() { Grain::Snapshot } else { update.grain };
        if stored.grain != fits {
            let how = match stored.grain {
                Grain::Snapshot => "as snapshots".to_owned(),
                grain => format!("one {grain} at a time"),
            };
            return Err(Error::invalid(format!("{name} is collected {how}: do the same, or choose another name")));
        }
        if period.is_some_and(|period| period.millis != stored.start) {
            update.other_periods.push(stored.start);
        }
    }
    Ok(())
}

/// A period that cannot be read is left to the writer, which marks it as dropped.
pub(crate) fn live_stored_periods(writer: &Writer) -> Vec<Period> {
    let window = writer.window();
    let starts = writer.stored_starts().filter(|start| window.contains(start));
    starts.filter_map(|start| writer.stored_period(start, &[]).ok()).filter(|stored| !stored.dropped).collect()
}
