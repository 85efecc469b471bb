//! Runs the target that `FUZZ_TARGET` names, after writing its seeds into the working folder.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let wanted = env::var("FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == wanted);
    target.unwrap_or_else(|| panic!("choose a target from {:?}", TARGETS.map(|target| target.name)))
});

libfuzzer_sys::fuzz_target!(
    init: {
        for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
            fs::write(format!("seed-{number}"), seed).expect("the corpus can be written");
        }
    },
    |input: &[u8]| {
        (TARGET.run)(input);
    }
);
