//! Runs the target that `FUZZ_TARGET` names under libFuzzer.
//!
//! If `FUZZ_CORPUS` names a folder, the target's seeds are first written into it. They are written nowhere else.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let wanted = env::var("FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == wanted);
    target.unwrap_or_else(|| panic!("choose a target from {:?}", TARGETS.map(|target| target.name)))
});

fn write_seeds(corpus: &Path) {
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus can be written");
    }
}

libfuzzer_sys::fuzz_target!(
    init: {
        if let Some(corpus) = env::var_os("FUZZ_CORPUS").filter(|corpus| !corpus.is_empty()) {
            write_seeds(corpus.as_ref());
        }
    },
    |input: &[u8]| {
        (TARGET.run)(input);
    }
);
