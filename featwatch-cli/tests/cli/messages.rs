//! Standard error: what `-v` adds to it, and that losing it stops nothing.

use std::fs::{self, File};
use std::process::Stdio;

use featwatch::kvstore::{Clock, SystemClock};
use featwatch::tables::write_sample_table;

use crate::sandbox::Sandbox;

#[test]
fn verbose_logs_the_libraries_steps_and_leaves_the_answer_alone() {
    let sandbox = Sandbox::new();
    write_sample_table(&sandbox.path("t"), SystemClock.now_millis()).unwrap();
    assert!(!sandbox.run(&["collect", "t"]).stderr.contains("DEBUG"));
    let verbose = sandbox.run(&["collect", "t", "-v", "--json"]);
    assert!(verbose.stderr.contains("stats_tables") && verbose.stderr.contains("collecting"), "{verbose:?}");
    assert_eq!(verbose.stdout, sandbox.ok(&["collect", "t", "--json"]));
}

#[test]
fn a_closed_or_full_standard_error_changes_no_exit_code() {
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let full = || Stdio::from(File::options().write(true).open("/dev/full").unwrap());
    for stderr in [&closed as &dyn Fn() -> Stdio, &full] {
        let sandbox = Sandbox::new();
        fs::write(sandbox.path("a.csv"), format!("ts,age\n{},1\nnever,2\n", SystemClock.now_millis())).unwrap();
        let commands = [
            (&["-v", "coverage", "ingest", "a.csv", "--stream", "s", "--skip-bad"][..], 0),
            (&["collect", "missing", "--best-effort"], 0),
            (&["show", "missing"], 2),
            (&["no-such-command"], 2),
        ];
        for (args, code) in commands {
            assert_eq!(sandbox.command(args).stderr(stderr()).output().unwrap().status.code(), Some(code), "{args:?}");
        }
        assert_eq!(sandbox.json(&["coverage", "streams"])[0]["records"], 1);
    }
}
