use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A home and working folder of its own, so that the default store is empty and the user's is never touched.
pub(crate) struct Sandbox {
    dir: TempDir,
    store: Option<String>,
}

/// How a command ended.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self { dir: TempDir::new().unwrap(), store: None }
    }

    /// Uses a stats dataset of its own in the store at `url`.
    pub(crate) fn with_store(url: &str) -> Self {
        Self { store: Some(url.to_owned()), ..Self::new() }
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The command, for tests that need its standard input, its environment or its process.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_featwatch"));
        command.args(args);
        command
    }

    /// Any program, in the sandbox's folder and environment.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir.path()).env_clear().env("HOME", self.dir.path());
        command.envs([
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        if let Some(url) = &self.store {
            let unique = self.dir.path().file_name().unwrap().to_str().unwrap().replace('.', "");
            command.env("FEATWATCH_STORE", url).env("FEATWATCH_STATS_DATASET", unique);
        }
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args))
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> String {
        let outcome = self.run(args);
        assert_eq!(outcome.code, Some(0), "{args:?}: {outcome:#?}");
        outcome.stdout
    }

    /// The `--json` output of a command that must succeed.
    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    /// Asserts that a command exits with `code` and a message that contains `cause`, and returns the message.
    #[track_caller]
    pub(crate) fn fails(&self, args: &[&str], code: i32, cause: &str) -> String {
        let outcome = self.run(args);
        assert!(outcome.code == Some(code) && outcome.stderr.contains(cause), "{args:?}, {cause:?}: {outcome:#?}");
        outcome.stderr
    }
}

impl Outcome {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}
