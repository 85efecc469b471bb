//! The project's chores, run as `cargo xtask <task>`.

mod fuzz;
mod jar;
mod lint;
mod test;

use anyhow::{Result, bail};

const USAGE: &str = "\
usage: cargo xtask <task>

  test [FILTER]           every test, starting the servers that they need
  test --long [FILTER]    the Spark, soak, kill and full-scale runs
  conformance BACKEND     the store suite on embedded, bigtable, dynamo, cassandra, postgres or redis
  jar [--skip-tests]      the optimised jar, tested on the embedded store, Redis and Cassandra
  jar --debug             the same tests on a debug jar, as `test` runs them
  fuzz TARGET [OPTIONS]   libFuzzer on expressions, manifests, parquet, records, segments, urls or values
  lint                    formatting, clippy, feature combinations, and the Python, Java and Scala linters
  bench [AREA [ARGS]]     side by side with the peers: interfaces, tenfold, stores, tables, formats, profiles,
                          grouped, explain, coverage, serving, checks, server or jvm
  bench against OLD_BINARY [--new BINARY] [JOB...]
                          time and memory of today's featwatch, in turns with an older one";

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if std::env::var_os(fuzz::AS_WRAPPER).is_some() {
        return fuzz::instrument(&args);
    }
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test", "--long", ref filters @ ..] => test::long(filters),
        ["test", ref filters @ ..] => test::all(filters),
        ["conformance", backend] => test::conformance(backend),
        ["jar", ref options @ ..] => jar::run(options),
        ["fuzz", target, ref options @ ..] => fuzz::run(target, options),
        ["lint"] => lint::run(),
        ["bench", ref args @ ..] => benchmarks::run(args),
        _ => bail!("{USAGE}"),
    }
}
