//! The project's chores, run as `cargo xtask <task>`.

mod bench;
mod lint;
mod test;

use anyhow::{Result, bail};

const USAGE: &str = "\
usage: cargo xtask <task>

  test [FILTER]           every test, starting the servers that they need
  test --long [FILTER]    the Spark, soak, kill and full-scale runs
  conformance BACKEND     the store suite on embedded, bigtable, dynamo, cassandra or redis
  lint                    formatting, clippy, feature combinations, and the Python linters
  bench [AREA [ARGS]]     side by side with the peers: stores, tables, coverage, serving, checks or server";

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test", "--long", ref filters @ ..] => test::long(filters),
        ["test", ref filters @ ..] => test::all(filters),
        ["conformance", backend] => test::conformance(backend),
        ["lint"] => lint::run(),
        ["bench", ref args @ ..] => bench::run(args),
        _ => bail!("{USAGE}"),
    }
}
