//! Fuzz targets for the parsers that featwatch has of its own. `cargo xtask fuzz TARGET` runs one under libFuzzer.
//!
//! A target panics on a fault. Each fault that one has found is a test in the crate that had it.
#![expect(clippy::unwrap_used, reason = "a panic is how a target reports")]

mod expressions;
mod manifests;
mod parquet;
mod records;
mod stored;
mod urls;

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// A parser under test.
#[derive(Debug)]
pub struct Target {
    /// Its name on the command line.
    pub name: &'static str,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Parses an input, checks the result, and says whether the input was accepted.
    pub run: fn(&[u8]) -> bool,
}

/// Every target.
pub const TARGETS: [Target; 7] = [
    Target { name: "expressions", seeds: expressions::seeds, run: expressions::run },
    Target { name: "manifests", seeds: manifests::seeds, run: manifests::run },
    Target { name: "parquet", seeds: parquet::seeds, run: parquet::run },
    Target { name: "records", seeds: records::seeds, run: records::run },
    Target { name: "segments", seeds: stored::coverage_seeds, run: stored::run_coverage },
    Target { name: "urls", seeds: urls::seeds, run: urls::run },
    Target { name: "values", seeds: stored::table_seeds, run: stored::run_tables },
];

fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
    RUNTIME.block_on(future)
}

fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect()
}

/// For targets that replace one of several originals: each, after two bytes that say which.
fn numbered(originals: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<Vec<u8>> {
    (0_u16..).zip(originals).map(|(number, bytes)| [&number.to_le_bytes(), bytes.as_ref()].concat()).collect()
}

/// The original that an input of [`numbered`] replaces, and its replacement.
fn chosen<'a, T>(originals: &'a [T], input: &'a [u8]) -> Option<(&'a T, &'a [u8])> {
    let (number, rest) = input.split_first_chunk()?;
    Some((originals.get(usize::from(u16::from_le_bytes(*number)))?, rest))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_target_accepts_its_seeds_and_refuses_noise() {
        for target in super::TARGETS {
            let seeds = (target.seeds)();
            assert!(!seeds.is_empty() && seeds.iter().all(|seed| (target.run)(seed)), "{}", target.name);
            let noise = |seed: &Vec<u8>| [&seed[..2], b"\xff://\xff(@"].concat();
            assert!(seeds.iter().any(|seed| !(target.run)(&noise(seed))), "{}", target.name);
        }
    }
}
