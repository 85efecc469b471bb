//! `cargo xtask jar`: builds the jar, and runs its tests through Maven.

use std::path::{PathBuf, absolute};
use std::process::Command;

use anyhow::{Result, bail};
use test_servers::jar::{JarBuild, javac};
use test_servers::stores::shared_url;
use test_servers::tools::{self, output};

/// The name that a filter of `cargo xtask test` selects the jar's tests by.
pub(crate) const TESTS: &str = "jar";
const MEMORY_TEST: &str = "jar::long::memory";
const SPARK_TEST: &str = "jar::long::spark";
pub(crate) const LONG_TESTS: [&str; 2] = [MEMORY_TEST, SPARK_TEST];

const SPARK_VERSION: &str = "4.1.2";
pub(crate) const SPARK_SOURCES: [&str; 2] =
    ["jvm/examples/spark/CoverageBackfill.java", "jvm/src/test/spark/FailingTasks.java"];

pub(crate) fn run(options: &[&str]) -> Result<()> {
    let build = match options {
        ["--debug"] => JarBuild::debug()?,
        [] | ["--skip-tests"] => JarBuild::release()?,
        _ => bail!("the only options are --debug and --skip-tests, one at a time"),
    };
    if options == ["--skip-tests"] {
        build.package()?;
    } else {
        test(&build)?;
    }
    println!("The jar is {}", build.jar().canonicalize()?.display());
    Ok(())
}

/// Runs all of the jar's tests but the long ones.
pub(crate) fn test(build: &JarBuild) -> Result<()> {
    let mut verify = maven_verify(build, "-DexcludedGroups=long")?;
    tools::run(verify.env("FEATWATCH_TEST_CASSANDRA", shared_url("cassandra")?))
}

/// Runs one of [`LONG_TESTS`].
pub(crate) fn test_long(build: &JarBuild, name: &str) -> Result<()> {
    if name == MEMORY_TEST {
        return tools::run(&mut maven_verify(build, "-Dtest=MemoryTest")?);
    }
    let python = tools::python(&[&format!("pyspark=={SPARK_VERSION}")])?;
    let home = output(Command::new(python).args(["-c", "import pyspark; print(pyspark.__path__[0])"]))?;
    let classes = build.folder.join("spark");
    let job = build.folder.join("spark-job.jar");
    javac(&SPARK_SOURCES, &[&build.package()?, &spark_jars()?], &classes)?;
    output(Command::new("jar").arg("cf").arg(&job).arg("-C").arg(classes).arg("."))?;
    let mut verify = maven_verify(build, "-Dtest=SparkTest")?;
    tools::run(verify.env("FEATWATCH_TEST_SPARK_HOME", home.trim()).env("FEATWATCH_TEST_SPARK_JOB", job))
}

/// The command that packages the jar and runs the tests that the Maven option `selection` picks.
fn maven_verify(build: &JarBuild, selection: &str) -> Result<Command> {
    // The tests read the store with the debug binary. Building a debug jar has already built that.
    if build.is_release {
        tools::debug_build()?;
    }
    let cli = absolute(tools::target_dir())?.join("debug/featwatch");
    let mut command = build.maven(&["verify", selection]);
    command.env("FEATWATCH_TEST_CLI", cli).env("FEATWATCH_TEST_REDIS", shared_url("redis")?);
    Ok(command)
}

/// The class path to compile [`SPARK_SOURCES`] against.
pub(crate) fn spark_jars() -> Result<PathBuf> {
    let spark = |name| format!("org.apache.spark:spark-{name}_2.13:{SPARK_VERSION}");
    let scala = "org.scala-lang:scala-library:2.13.17";
    let hadoop = "org.apache.hadoop:hadoop-client-api:3.4.2";
    let artifacts = [&spark("core"), &spark("common-utils"), &spark("common-utils-java"), scala, hadoop];
    Ok(tools::maven_alone(&artifacts)?.join("*"))
}
