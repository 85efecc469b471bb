use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use kvstore_api::backend::Span;
use kvstore_api::{Bytes, DAY_MILLIS, GetRequest, KVStore, KVStoreExt, PutRequest, Store, TimedValue};

use crate::handwritten::{Cells, Handwritten};

const SMALL: usize = 200;
const LARGE: usize = 32 << 10;
/// Too large for its row.
const SPILLED: usize = 1 << 20;
/// The shapes left out would hold several gigabytes.
pub(crate) const SHAPES: [Shape; 12] = [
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

pub(crate) fn parse_shape(text: &str) -> Result<Shape> {
    let [keys, days, size] = text.split('x').collect::<Vec<_>>()[..] else { bail!("a shape is KEYSxDAYSxBYTES") };
    let shape @ (_, days, size) = (keys.parse()?, days.parse()?, size.parse()?);
    ensure!(size <= 64 << 10 || (size >= SPILLED && days == 1), "values are up to 64 KiB, or from 1 MiB for one day");
    Ok(shape)
}

struct Workload {
    puts: Vec<PutRequest>,
    gets: Vec<GetRequest>,
    rows: Vec<Cells>,
    span: Span,
}

impl Workload {
    fn new((keys, days, size): Shape, now: i64, seed: u64) -> Self {
        let mut value = vec![0; size];
        fastrand::Rng::with_seed(seed).fill(&mut value);
        let (value, span) = (Bytes::from(value), Span { start: now - (days - 1) * DAY_MILLIS, end: now + 3_600_000 });
        let (mut puts, mut gets, mut rows) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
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
    fn spilled(&self, round: usize, chunk_bytes: usize) -> (Vec<Cells>, Vec<Cells>) {
        let (mut pointers, mut chunks) = (Vec::new(), Vec::new());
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

pub(crate) async fn compare(
    store: &Store,
    direct: &dyn Handwritten,
    chunk_bytes: usize,
    shapes: &[Shape],
) -> Result<()> {
    println!("| keys | days | value | put ms | vs hand-written | vs serial | get ms | vs hand-written | vs serial |");
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for &shape @ (keys, days, size) in shapes {
        // Rounds alternate between two values, since a database may skip writing what it already holds.
        let now = store.now_millis();
        let works = [1, 2].map(|seed| Workload::new(shape, now, seed));
        let work = &works[0];
        let mut round = 0;
        let put = race(
            works.each_ref().map(|work| &work.puts[..]),
            async |puts| Ok(store.multi_put(puts).await.into_iter().try_for_each(|result| result.map(drop))?),
            async || {
                round += 1;
                let work = &works[round % 2];
                if size < SPILLED {
                    return direct.put(&work.rows).await;
                }
                let (pointers, chunks) = work.spilled(round, chunk_bytes);
                direct.put(&chunks).await?;
                direct.put(&pointers).await?;
                direct.delete(&work.spilled(round - 1, chunk_bytes).1).await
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
                check(store.multi_get(gets).await.iter().flat_map(|r| &r.values).map(|cells| total(cells)).sum())
            },
            async || {
                let cells = direct.get(&work.rows, work.span).await?;
                if size < SPILLED {
                    return check(total(&cells));
                }
                let chunks = direct.get(&work.spilled(round, chunk_bytes).1, work.span).await?;
                let join = |value: &[TimedValue]| match value {
                    [whole] => whole.bytes.clone(),
                    pieces => pieces.iter().map(|piece| &*piece.bytes).collect::<Vec<_>>().concat().into(),
                };
                check(
                    chunks
                        .chunks(size.div_ceil(chunk_bytes))
                        .map(join)
                        .collect::<Vec<_>>()
                        .iter()
                        .map(Bytes::len)
                        .sum(),
                )
            },
        );
        let get = get.await?;
        let get_serially = serially(&work.gets, async |get| Ok(store.get(get).await.map(drop)?)).await?;

        let columns = |[ours, theirs]: [f64; 2], serial: f64| {
            let gain = if keys > 1 { format!("{:.1}× faster", serial / ours) } else { String::new() };
            format!("{:.3} | {:.2} | {gain}", ours * 1e3, ours / theirs)
        };
        println!("| {keys} | {days} | {size} | {} | {} |", columns(put, put_serially), columns(get, get_serially));
    }
    Ok(())
}

/// The median seconds of the store and of the hand-written code, taking turns after a warm-up.
async fn race<R: Clone>(
    requests: [&[R]; 2],
    ours: impl AsyncFn(Vec<R>) -> Result<()>,
    mut theirs: impl AsyncFnMut() -> Result<()>,
) -> Result<[f64; 2]> {
    let (mut times, began) = ([Vec::new(), Vec::new()], Instant::now());
    let rounds = || if began.elapsed() > Duration::from_secs(30) { 2 } else { 6 };
    while times[0].len() < rounds() || began.elapsed() < Duration::from_millis(1500) {
        for side in if times[0].len() % 2 == 0 { [0, 1] } else { [1, 0] } {
            let requests = if side == 0 { requests[times[0].len() % 2].to_vec() } else { Vec::new() };
            let started = Instant::now();
            if side == 0 {
                ours(requests).await?
            } else {
                theirs().await?
            }
            times[side].push(started.elapsed().as_secs_f64());
        }
    }
    Ok(times.map(|mut times| {
        times.remove(0);
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }))
}

async fn serially<R: Clone>(requests: &[R], send: impl AsyncFn(R) -> Result<()>) -> Result<f64> {
    let (sample, started) = (&requests[..requests.len().min(SERIAL_SAMPLE)], Instant::now());
    for request in sample {
        send(request.clone()).await?;
    }
    Ok(started.elapsed().as_secs_f64() * requests.len() as f64 / sample.len() as f64)
}
