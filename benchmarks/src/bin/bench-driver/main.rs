//! All that the benchmarks time inside a Rust process. The first argument names the area, whose module explains the
//! rest.

mod checks;
mod coverage;
mod interfaces;
mod jvm;
mod measure;
mod profiles;
mod server;
mod serving;
mod stores;

use std::env;
use std::hint::black_box;

use anyhow::{Result, bail};
use tokio::runtime::Runtime;

fn main() -> Result<()> {
    keep_freed_buffers();
    let args: Vec<String> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["checks", ref args @ ..] => block_on(checks::run(args)),
        ["coverage", ref args @ ..] => block_on(coverage::run(args)),
        ["interfaces"] => block_on(interfaces::run()),
        ["jvm", url] => block_on(jvm::run(url)),
        ["profiles", table, store] => block_on(profiles::run(table, store)),
        ["server", folder, scale] => block_on(server::fill_store(folder, scale.parse()?)),
        ["serving", ref args @ ..] => serving::run(args),
        ["stores", ref args @ ..] => block_on(stores::run(args)),
        _ => bail!("run the benchmarks with `cargo xtask bench`"),
    }
}

fn block_on(area: impl Future<Output = Result<()>>) -> Result<()> {
    Runtime::new()?.block_on(area)
}

/// Tunes the allocator as the `featwatch` binary does, so that the library and the command can be compared.
///
/// Until glibc has seen a large block freed, it gives every freed buffer back to the system. The next buffer then costs
/// a page fault for each 4 KiB.
fn keep_freed_buffers() {
    drop(black_box(Vec::<u8>::with_capacity(8 << 20)));
}
