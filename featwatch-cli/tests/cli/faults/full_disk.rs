use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::{env, io};

use tempfile::TempDir;

use super::{COLLECT, COMPACT, INGEST, Lake, append_samples, counts};
use crate::coverage::samples::{assert_holds, stored};
use crate::sandbox::Sandbox;

const DISK: &str = "FEATWATCH_TEST_SMALL_DISK";

#[test]
#[ignore = "needs a mount namespace: cargo xtask test"]
fn a_full_disk_is_named_and_loses_nothing() {
    if let Ok(disk) = env::var(DISK) {
        return fill_and_free(&disk);
    }
    // The test runs itself again, in a namespace where it may mount a small file system.
    let disk = TempDir::new().unwrap();
    let name = std::thread::current().name().unwrap().to_owned();
    let script = format!(r#"mount -t tmpfs -o size=8m none "${DISK}" && exec "$@""#);
    let mut inside = Command::new("unshare");
    inside.args(["--map-root-user", "--mount", "sh", "-c", &script, "sh"]).arg(env::current_exe().unwrap());
    let output = test_servers::tools::output(inside.args(["--exact", &name, "--ignored"]).env(DISK, disk.path()));
    assert!(output.unwrap().contains("1 passed"));
}

fn fill_and_free(disk: &str) {
    let sandbox = Sandbox::with_store(disk);
    let filler = Path::new(disk).join("filler");
    let mut lake = Lake::new(&sandbox);
    let mut random = fastrand::Rng::with_seed(6);
    let mut written = 2000;
    append_samples(&sandbox, 0..written);
    sandbox.ok(&COLLECT);
    sandbox.ok(&INGEST);

    let mut failures = 0;
    for free_kib in [0, 40, 80, 130, 200, 300, 450] {
        lake.change(&mut random);
        append_samples(&sandbox, written..written + 2000);
        written += 2000;
        let mut file = File::create(&filler).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut file).unwrap_err().kind(), io::ErrorKind::StorageFull);
        file.set_len(file.metadata().unwrap().len() - free_kib * 1024).unwrap();
        let [collected, ingested, _] = [&COLLECT[..], &INGEST, &COMPACT].map(|args| {
            let outcome = sandbox.run(args);
            let failed = outcome.code != Some(0);
            assert!(!failed || outcome.code == Some(3) && outcome.stderr.contains("disk is full"), "{outcome:#?}");
            failures += usize::from(failed);
            !failed
        });

        drop(file);
        fs::remove_file(&filler).unwrap();
        assert!(!collected || counts(&sandbox, "show") == counts(&sandbox, "inspect"));
        assert!(stored(&sandbox) == written || !ingested && stored(&sandbox) == written - 2000);
        sandbox.ok(&COLLECT);
        sandbox.ok(&INGEST);
        assert_eq!(counts(&sandbox, "show"), counts(&sandbox, "inspect"));
        assert_holds(&sandbox, 0..written);
    }
    assert!(failures >= 6, "{failures}");
}
