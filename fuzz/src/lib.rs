//! Fuzz targets for the parsers that featwatch has of its own. `cargo xtask fuzz TARGET` runs one under libFuzzer.
//!
//! A *target* feeds one input to a parser and panics if that shows a fault. Its *seeds* are valid inputs, which
//! libFuzzer changes at random. Each fault that a target has found has become a test in the crate that had it.
#![expect(clippy::unwrap_used, reason = "a panic is how a target reports")]

mod expressions;
mod manifests;
mod parquet;
mod records;
mod runtime;
mod seeds;
mod stored;
mod urls;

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
