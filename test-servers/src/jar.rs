//! Builds the jar, and the Java programs that use it.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::path::{Path, PathBuf, absolute};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::tools::{self, cargo, output, workspace_root};

/// A build folder for Maven that already holds the JNI library.
#[derive(Debug)]
pub struct JarBuild {
    /// Where Maven puts all that it makes.
    pub folder: PathBuf,
    /// Whether the JNI library is optimised.
    pub is_release: bool,
}

impl JarBuild {
    /// A build that is quick to make after the workspace's tests, and only good for testing.
    pub fn debug() -> Result<Self> {
        tools::debug_build()?;
        Self::with_library("debug")
    }

    /// An optimised build with the library's own features only. That leaves out Kafka, and with it libssl and libz.
    pub fn release() -> Result<Self> {
        tools::run(cargo().args(["build", "--release", "--package", "featwatch-jvm"]))?;
        Self::with_library("release")
    }

    fn with_library(profile: &str) -> Result<Self> {
        let target = absolute(tools::target_dir())?;
        let library = format!("{DLL_PREFIX}featwatch_jni{DLL_SUFFIX}");
        let folder = target.join("jar").join(profile);
        let native = folder.join(format!("native/{OS}-{ARCH}"));
        fs::create_dir_all(&native)?;
        fs::copy(target.join(profile).join(&library), native.join(library))?;
        Ok(Self { folder, is_release: profile == "release" })
    }

    /// Where the jar is, once Maven has packaged it.
    pub fn jar(&self) -> PathBuf {
        self.folder.join("featwatch.jar")
    }

    /// A Maven command that works on this build.
    pub fn maven(&self, args: &[&str]) -> Command {
        let mut command = maven(&self.folder);
        command.arg(format!("-Dfeatwatch.compress={}", self.is_release)).args(args);
        command
    }

    /// Packages the jar without testing it, and returns its path.
    pub fn package(&self) -> Result<PathBuf> {
        output(&mut self.maven(&["package", "-Dmaven.test.skip"]))?;
        Ok(self.jar())
    }
}

/// A Maven command on the jar's project, which builds in `folder`.
pub fn maven(folder: &Path) -> Command {
    let mut command = Command::new("mvn");
    command.args(["--batch-mode", "--no-transfer-progress"]).arg(format!("-Dfeatwatch.build={}", folder.display()));
    command.current_dir(workspace_root().join("jvm"));
    command
}

/// Compiles programs that use the jar. Any warning is an error, except those about other people's jars.
pub fn javac(sources: &[&str], class_path: &[&Path], classes: &Path) -> Result<()> {
    let mut command = Command::new("javac");
    command.args(["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-d"]).arg(classes);
    tools::run(command.arg("-cp").arg(env::join_paths(class_path)?).args(sources).current_dir(workspace_root()))
}
