//! The generated tables and samples that the benchmarks read.
//!
//! Each is made once and cached. It is made anew when its generator or its options change.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result};
use test_servers::tools::{self, cached};

use crate::programs::{self, DATA_FRAME_PACKAGES, FORMAT_PACKAGES, ICEBERG_PACKAGES, Packages};

/// The name of one size of input, and the generator's options for it.
pub(crate) type Shape = (&'static str, &'static [&'static str]);

/// A script that writes a table in one of several shapes.
pub(crate) struct Generator {
    script: &'static str,
    packages: Packages,
    pub(crate) shapes: &'static [Shape],
    /// A table that ends on the day before it is made must be made anew after this many days. Its periods would
    /// otherwise fall out of the store's retention.
    fresh_for_days: Option<u64>,
}

pub(crate) const ICEBERG_TABLES: Generator = Generator {
    script: "tables/make_table.py",
    packages: ICEBERG_PACKAGES,
    shapes: &[
        ("default", &[]),
        ("wide", &["--columns=3000", "--files=900", "--manifests=90", "--copies=4"]),
        ("tiny-manifests", &["--files=2000", "--manifests=1000", "--copies=20"]),
        ("million-files", &["--columns=20", "--files=50000", "--manifests=25", "--copies=20"]),
        ("footers", &["--files=3000", "--manifests=10", "--footers"]),
    ],
    fresh_for_days: Some(180),
};

/// The same Parquet files as a folder and as a Delta table.
pub(crate) const FILE_TABLES: Generator = Generator {
    script: "formats/make_table.py",
    packages: FORMAT_PACKAGES,
    shapes: &[
        ("default", &[]),
        ("narrow", &["--columns=5", "--rows=20"]),
        ("wide", &["--files=1000", "--columns=300", "--rows=200"]),
    ],
    fresh_for_days: Some(180),
};

pub(crate) const PROFILE_TABLES: Generator = Generator {
    script: "profiles/make_table.py",
    packages: DATA_FRAME_PACKAGES,
    shapes: &[
        ("tall", &["--rows=10000000", "--columns=200", "--days=20"]),
        ("wide", &["--rows=300000", "--columns=3000", "--days=10"]),
        ("small", &["--rows=1000000", "--columns=200", "--days=2"]),
        ("dictionaries", &["--rows=600000", "--columns=100", "--days=6", "--pyarrow-defaults"]),
    ],
    fresh_for_days: None,
};

/// Folders that serve both as a table and as a coverage stream. The options are days, rows a day and features.
pub(crate) const SAMPLES: Generator = Generator {
    script: "interfaces/make_samples.py",
    packages: DATA_FRAME_PACKAGES,
    shapes: &[
        ("small", &["7", "2000", "30"]),
        ("large", &["45", "100000", "120"]),
        ("3000-columns", &["10", "400", "3000"]),
        ("30000-columns", &["10", "400", "30000"]),
        ("2000-features", &["2", "5000", "2000"]),
        ("20000-features", &["2", "5000", "20000"]),
    ],
    fresh_for_days: Some(30),
};

impl Generator {
    /// The folder that holds the input of the named shape.
    pub(crate) fn make(&self, shape: &str) -> Result<PathBuf> {
        let (_, options) = self.shapes.iter().find(|(name, _)| *name == shape).context("there is no such shape")?;
        let today = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() / (24 * 3600);
        let recipe = (fs::read(programs::file(self.script))?, options, self.fresh_for_days.map(|days| today / days));
        let generate = |cache: &Path| {
            println!("Making the input: {} {}", self.script, options.join(" "));
            tools::run(programs::script(self.packages, self.script)?.arg(cache.join(shape)).args(*options))
        };
        Ok(cached("bench-input", recipe, generate)?.join(shape))
    }
}

/// Where the coverage scripts keep the samples and stores that they make.
///
/// It is not the tool cache in the home folder. Under root, OpenSearch runs as a user who cannot read that.
pub(crate) fn coverage_folder() -> PathBuf {
    env::temp_dir().join("featwatch-coverage-bench")
}
