//! The fuzzer writes its seeds only where it is told to.
#![cfg(test)]

use std::fs;
use std::path::Path;
use std::process::Command;

/// Runs the fuzzer on one input that it is given, so that it ends at once.
fn run_once(working_folder: &Path, corpus: Option<&Path>) {
    let input = tempfile::NamedTempFile::new().unwrap();
    let mut fuzzer = Command::new(env!("CARGO_BIN_EXE_fuzz"));
    fuzzer.arg(input.path()).current_dir(working_folder).env_clear().env("FUZZ_TARGET", "urls");
    let output = fuzzer.envs(corpus.map(|corpus| ("FUZZ_CORPUS", corpus))).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn seeds_go_to_the_corpus_and_never_to_the_working_folder() {
    let working_folder = tempfile::tempdir().unwrap();
    let corpus = tempfile::tempdir().unwrap();
    run_once(working_folder.path(), None);
    run_once(working_folder.path(), Some(corpus.path()));
    assert_eq!(fs::read_dir(working_folder.path()).unwrap().count(), 0);
    assert!(corpus.path().join("seed-0").exists());
}
