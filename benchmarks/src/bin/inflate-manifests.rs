//! The lower limit for reading an Iceberg table: it inflates the Avro blocks of every manifest in a folder, on every
//! core, and decodes nothing.

use std::error::Error;
use std::path::Path;
use std::sync::Mutex;
use std::{env, fs, thread};

use libdeflater::Decompressor;

/// The length of the marker that stands between the blocks of an Avro file.
const SYNC_BYTES: usize = 16;

/// Takes an Avro number that is not negative off the front of `bytes`.
fn length(bytes: &mut &[u8]) -> Option<usize> {
    let digits = bytes.split_off(..=bytes.iter().position(|byte| *byte < 0x80)?)?;
    Some(digits.iter().rfold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)) / 2)
}

/// Takes a length, and then that many bytes, off the front of `bytes`.
fn sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = length(bytes)?;
    bytes.split_off(..length)
}

/// Returns how many bytes the blocks of one manifest inflate to.
fn inflate(path: &Path, decompressor: &mut Decompressor, output: &mut [u8]) -> Option<usize> {
    let file = fs::read(path).ok()?;
    let mut rest = file.get(4..)?;
    let mut inflated = 0;
    // After the magic bytes comes the header, which is a map that ends with a zero byte.
    for _ in 0..2 * length(&mut rest)? {
        sized(&mut rest)?;
    }
    rest = rest.get(1..)?;
    while rest.len() > SYNC_BYTES {
        rest = &rest[SYNC_BYTES..];
        let _records = length(&mut rest)?;
        inflated += decompressor.deflate_decompress(sized(&mut rest)?, output).ok()?;
    }
    Some(inflated)
}

fn main() -> Result<(), Box<dyn Error>> {
    let files = fs::read_dir(env::args().nth(1).ok_or("no folder")?)?.flatten();
    let manifests = Mutex::new(files.filter(|file| file.file_name().to_string_lossy().starts_with("bench-m")));
    let work = || {
        let mut decompressor = Decompressor::new();
        let mut output = vec![0; 1 << 20];
        let files = std::iter::from_fn(|| manifests.lock().ok()?.next());
        files.map(|file| inflate(&file.path(), &mut decompressor, &mut output)).sum::<Option<usize>>()
    };
    let threads = thread::available_parallelism()?.get();
    let bytes: Option<usize> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().ok()?).sum()
    });
    println!("{{\"bytes\": {}}}", bytes.ok_or("a manifest could not be inflated")?);
    Ok(())
}
