//! Builds the jar, and runs its tests through Maven.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;

use anyhow::{Result, bail};
use test_servers::stores::shared_url;
use test_servers::tools::{self, cargo, output, workspace_root};

/// The name that a filter of `cargo xtask test` selects the jar's tests by.
pub(crate) const TESTS: &str = "jar";
const MEMORY_TEST: &str = "jar::long::memory";
const SPARK_TEST: &str = "jar::long::spark";
pub(crate) const LONG_TESTS: [&str; 2] = [MEMORY_TEST, SPARK_TEST];

const SPARK_VERSION: &str = "4.1.2";
pub(crate) const SPARK_SOURCES: [&str; 2] =
    ["jvm/examples/spark/CoverageBackfill.java", "jvm/src/test/spark/FailingTasks.java"];

/// Maven's build folder, with the JNI library in it.
pub(crate) struct Build {
    folder: PathBuf,
    is_release: bool,
}

pub(crate) fn run(options: &[&str]) -> Result<()> {
    let build = match options {
        ["--debug"] => Build::debug()?,
        [] | ["--skip-tests"] => Build::release()?,
        _ => bail!("the only options are --debug and --skip-tests, one at a time"),
    };
    if options == ["--skip-tests"] { build.package().map(drop) } else { build.test() }?;
    println!("The jar is {}", build.jar().canonicalize()?.display());
    Ok(())
}

impl Build {
    /// Quick to make after the workspace's tests, and only good for testing.
    pub(crate) fn debug() -> Result<Self> {
        test_build()?;
        Self::with_library("debug")
    }

    /// Optimised, and with the library's own features only. That leaves out Kafka, and with it libssl and libz.
    pub(crate) fn release() -> Result<Self> {
        tools::run(cargo().args(["build", "--release", "--package", "featwatch-jvm"]))?;
        Self::with_library("release")
    }

    fn with_library(profile: &str) -> Result<Self> {
        let (target, library) = (absolute(tools::target_dir())?, format!("{DLL_PREFIX}featwatch_jni{DLL_SUFFIX}"));
        let folder = target.join("jar").join(profile);
        let native = folder.join(format!("native/{OS}-{ARCH}"));
        fs::create_dir_all(&native)?;
        fs::copy(target.join(profile).join(&library), native.join(library))?;
        Ok(Self { folder, is_release: profile == "release" })
    }

    fn jar(&self) -> PathBuf {
        self.folder.join("featwatch.jar")
    }

    fn maven(&self, args: &[&str]) -> Command {
        let mut command = maven(&self.folder);
        command.arg(format!("-Dfeatwatch.compress={}", self.is_release)).args(args);
        command
    }

    pub(crate) fn package(&self) -> Result<PathBuf> {
        output(&mut self.maven(&["package", "-Dmaven.test.skip"]))?;
        Ok(self.jar())
    }

    pub(crate) fn test(&self) -> Result<()> {
        let mut verify = self.verify("-DexcludedGroups=long")?;
        tools::run(verify.env("FEATWATCH_TEST_CASSANDRA", shared_url("cassandra")?))
    }

    /// Runs one of [`LONG_TESTS`].
    pub(crate) fn test_long(&self, name: &str) -> Result<()> {
        if name == MEMORY_TEST {
            return tools::run(&mut self.verify("-Dtest=MemoryTest")?);
        }
        let python = tools::python(&[&format!("pyspark=={SPARK_VERSION}")])?;
        let home = output(Command::new(python).args(["-c", "import pyspark; print(pyspark.__path__[0])"]))?;
        let (classes, job) = (self.folder.join("spark"), self.folder.join("spark-job.jar"));
        javac(&SPARK_SOURCES, &[&self.package()?, &spark_jars()?], &classes)?;
        output(Command::new("jar").arg("cf").arg(&job).arg("-C").arg(classes).arg("."))?;
        let mut verify = self.verify("-Dtest=SparkTest")?;
        tools::run(verify.env("FEATWATCH_TEST_SPARK_HOME", home.trim()).env("FEATWATCH_TEST_SPARK_JOB", job))
    }

    fn verify(&self, selection: &str) -> Result<Command> {
        // The tests read the store with the debug binary, which a debug jar was built with.
        if self.is_release {
            test_build()?;
        }
        let cli = absolute(tools::target_dir())?.join("debug/featwatch");
        let mut command = self.maven(&["verify", selection]);
        command.env("FEATWATCH_TEST_CLI", cli).env("FEATWATCH_TEST_REDIS", shared_url("redis")?);
        Ok(command)
    }
}

/// Builds the debug library and binary. Asking for the examples brings in the features of the dev-dependencies, which
/// makes this the very build that `cargo xtask test` uses.
fn test_build() -> Result<()> {
    tools::run(cargo().args(["build", "--workspace", "--all-features", "--lib", "--bins", "--examples"]))
}

/// Maven on the jar's project, building in `folder`.
pub(crate) fn maven(folder: &Path) -> Command {
    let mut command = Command::new("mvn");
    command.args(["--batch-mode", "--no-transfer-progress"]).arg(format!("-Dfeatwatch.build={}", folder.display()));
    command.current_dir(workspace_root().join("jvm"));
    command
}

/// The class path to compile [`SPARK_SOURCES`] against.
pub(crate) fn spark_jars() -> Result<PathBuf> {
    let spark = |name| format!("org.apache.spark:spark-{name}_2.13:{SPARK_VERSION}");
    let (scala, hadoop) = ("org.scala-lang:scala-library:2.13.17", "org.apache.hadoop:hadoop-client-api:3.4.2");
    let artifacts = [&spark("core"), &spark("common-utils"), &spark("common-utils-java"), scala, hadoop];
    Ok(tools::maven_alone(&artifacts)?.join("*"))
}

/// Compiles programs that stand beside the jar. Any warning is an error, except those about other people's jars.
pub(crate) fn javac(sources: &[&str], class_path: &[&Path], classes: &Path) -> Result<()> {
    let mut command = Command::new("javac");
    command.args(["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-d"]).arg(classes);
    tools::run(command.arg("-cp").arg(std::env::join_paths(class_path)?).args(sources).current_dir(workspace_root()))
}
