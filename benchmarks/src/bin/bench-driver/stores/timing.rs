//! Times puts and gets of each shape, taking turns between the store and the hand-written code.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use featwatch::kvstore::backend::Span;
use featwatch::kvstore::{Bytes, DAY_MILLIS, GetRequest, KVStore, KVStoreExt, PutRequest, Store, TimedValue};

use super::handwritten::{Handwritten, Row};
use crate::measure::{median, millis, print_header, time};

const SMALL: usize = 200;
const LARGE: usize = 32 << 10;
/// A value of this size does not fit in its row. It is stored in chunks, and the row holds a pointer to them.
const SPILLED: usize = 1 << 20;
/// The other combinations of these sizes would hold several gigabytes.
pub(super) const SHAPES: [Shape; 12] = [
    (1, 1, SMALL),
    (1, 90, SMALL),
    (100, 1, SMALL),
    (100, 90, SMALL),
    (10_000, 1, SMALL),
    (1, 1, LARGE),
    (1, 90, LARGE),
    (100, 1, LARGE),
    (1, 1, SPILLED),
    (100, 1, SPILLED),
    (10_000, 1, 8 << 10),
    (10_000, 90, SMALL),
];
/// How many requests are sent one after another; their time is scaled up to the whole batch.
const SERIAL_SAMPLE: usize = 100;

/// Keys, days and value size.
type Shape = (usize, i64, usize);

pub(super) fn parse_shape(text: &str) -> Result<Shape> {
    let [keys, days, size] = text.split('x').collect::<Vec<_>>()[..] else { bail!("a shape is KEYSxDAYSxBYTES") };
    let days = days.parse()?;
    let size = size.parse()?;
    ensure!(size <= 64 << 10 || (size >= SPILLED && days == 1), "values are up to 64 KiB, or from 1 MiB for one day");
    Ok((keys.parse()?, days, size))
}

/// The same cells as requests to the store, and as rows for the hand-written code.
struct Workload {
    puts: Vec<PutRequest>,
    gets: Vec<GetRequest>,
    rows: Vec<Row>,
    span: Span,
}

impl Workload {
    fn new((keys, days, size): Shape, now: i64, seed: u64) -> Self {
        let mut value = vec![0; size];
        fastrand::Rng::with_seed(seed).fill(&mut value);
        let value = Bytes::from(value);
        let span = Span { start: now - (days - 1) * DAY_MILLIS, end: now + 3_600_000 };
        let mut puts = Vec::new();
        let mut gets = Vec::new();
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for table in (0..keys).map(|nth| format!("db.table_{keys}_{days}_{size}_{nth}")) {
            let key = Bytes::from(format!("{table}#NULL_COUNTS"));
            gets.push(GetRequest::new("store", key.clone()).between(span.start, span.end));
            for millis in (0..days).map(|day| span.start + day * DAY_MILLIS) {
                puts.push(PutRequest::new("store", key.clone(), value.clone()).at(millis));
                let month = chrono::DateTime::from_timestamp_millis(millis).unwrap_or_default().format("%Y-%m");
                let row = rows.entry(format!("{table}#{month}#NULL_COUNTS").into_bytes()).or_default();
                row.push(TimedValue { millis, bytes: value.clone() });
            }
        }
        Self { puts, gets, rows: rows.into_iter().collect(), span }
    }

    /// The pointers and chunks of the values, as written in a given round.
    fn spilled(&self, round: usize, chunk_bytes: usize) -> (Vec<Row>, Vec<Row>) {
        let mut pointers = Vec::new();
        let mut chunks = Vec::new();
        for (nth, (row, cells)) in self.rows.iter().enumerate() {
            let TimedValue { bytes, millis } = &cells[0];
            pointers.push((row.clone(), vec![TimedValue { bytes: bytes.slice(..48), millis: *millis }]));
            chunks.extend(bytes.chunks(chunk_bytes).enumerate().map(|(piece, chunk)| {
                let key = format!("chunk#{}#{round}#{nth}#{piece}", self.rows.len());
                (key.into_bytes(), vec![TimedValue { bytes: bytes.slice_ref(chunk), millis: *millis }])
            }));
        }
        (pointers, chunks)
    }
}

pub(super) async fn compare(
    store: &Store,
    handwritten: &dyn Handwritten,
    chunk_bytes: usize,
    shapes: &[Shape],
) -> Result<()> {
    let columns = ["Keys × days × bytes", "Put ms", "Ratio", "Gain", "Get ms", "Ratio", "Gain"];
    print_header("The ratio is to the hand-written code, and the gain is over one request after another", &columns);
    for &shape @ (keys, days, size) in shapes {
        // Rounds alternate between two values, since a database may skip writing what it already holds.
        let now = store.now_millis();
        let workloads = [1, 2].map(|seed| Workload::new(shape, now, seed));
        let work = &workloads[0];
        let mut round = 0;
        let put = race(
            workloads.each_ref().map(|work| &work.puts[..]),
            async |puts| Ok(store.multi_put(puts).await.into_iter().try_for_each(|result| result.map(drop))?),
            async || {
                round += 1;
                let work = &workloads[round % 2];
                if size < SPILLED {
                    return handwritten.put(&work.rows).await;
                }
                let (pointers, chunks) = work.spilled(round, chunk_bytes);
                handwritten.put(&chunks).await?;
                handwritten.put(&pointers).await?;
                handwritten.delete(&work.spilled(round - 1, chunk_bytes).1).await
            },
        );
        let put = put.await?;
        let put_serially = serially(&work.puts, async |put| Ok(store.put(put).await.map(drop)?)).await?;

        let check = |bytes: usize| {
            ensure!(bytes == work.puts.len() * size, "a read came back with {bytes} bytes");
            Ok(())
        };
        let total = |cells: &[TimedValue]| cells.iter().map(|cell| cell.bytes.len()).sum::<usize>();
        let get = race(
            [&work.gets[..]; 2],
            async |gets| {
                let responses = store.multi_get(gets).await;
                check(responses.iter().flat_map(|response| &response.values).map(|cells| total(cells)).sum())
            },
            async || {
                let cells = handwritten.get(&work.rows, work.span).await?;
                if size < SPILLED {
                    return check(total(&cells));
                }
                let chunks = handwritten.get(&work.spilled(round, chunk_bytes).1, work.span).await?;
                let values: Vec<_> = chunks.chunks(size.div_ceil(chunk_bytes)).map(joined).collect();
                check(values.iter().map(Bytes::len).sum())
            },
        );
        let get = get.await?;
        let get_serially = serially(&work.gets, async |get| Ok(store.get(get).await.map(drop)?)).await?;

        let figures = |[ours, theirs]: [Duration; 2], serial: Duration| {
            let gain = if keys > 1 { format!("{:.1}×", serial.div_duration_f64(ours)) } else { String::new() };
            format!("{:.3} | {:.2} | {gain}", millis(ours), ours.div_duration_f64(theirs))
        };
        println!("| {keys} × {days} × {size} | {} | {} |", figures(put, put_serially), figures(get, get_serially));
    }
    Ok(())
}

/// Puts a value together from its chunks.
fn joined(chunks: &[TimedValue]) -> Bytes {
    match chunks {
        [whole] => whole.bytes.clone(),
        pieces => pieces.iter().map(|piece| &*piece.bytes).collect::<Vec<_>>().concat().into(),
    }
}

/// The median times of the store and of the hand-written code. They take turns at going first, and the first round is a
/// warm-up.
async fn race<R: Clone>(
    requests: [&[R]; 2],
    ours: impl AsyncFn(Vec<R>) -> Result<()>,
    mut theirs: impl AsyncFnMut() -> Result<()>,
) -> Result<[Duration; 2]> {
    let mut our_times = Vec::new();
    let mut their_times = Vec::new();
    let began = Instant::now();
    let rounds = || if began.elapsed() > Duration::from_secs(30) { 2 } else { 6 };
    while our_times.len() < rounds() || began.elapsed() < Duration::from_millis(1500) {
        let parity = our_times.len() % 2;
        if parity == 1 {
            their_times.push(time(theirs()).await?);
        }
        our_times.push(time(ours(requests[parity].to_vec())).await?);
        if parity == 0 {
            their_times.push(time(theirs()).await?);
        }
    }
    Ok([our_times, their_times].map(|times| median(times[1..].to_vec())))
}

/// An estimate of the time that it takes to send the requests one after another.
async fn serially<R: Clone>(requests: &[R], send: impl AsyncFn(R) -> Result<()>) -> Result<Duration> {
    let sample = &requests[..requests.len().min(SERIAL_SAMPLE)];
    let started = Instant::now();
    for request in sample {
        send(request.clone()).await?;
    }
    Ok(started.elapsed().mul_f64(requests.len() as f64 / sample.len() as f64))
}
