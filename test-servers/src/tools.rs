//! Installs programs and packages from their registries, once, into a cache outside the checkout.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

/// The root of the checkout.
pub fn workspace_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Cargo's build folder.
pub fn target_dir() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| workspace_root().join("target"), PathBuf::from)
}

/// `$FEATWATCH_TOOL_CACHE`, or `~/.cache/featwatch`.
pub fn cache_dir() -> Result<PathBuf> {
    match env::var_os("FEATWATCH_TOOL_CACHE") {
        Some(dir) => Ok(dir.into()),
        None => Ok(env::home_dir().context("no home folder: set FEATWATCH_TOOL_CACHE")?.join(".cache/featwatch")),
    }
}

/// A Cargo command at the root of the checkout, through the Cargo that started this program.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(workspace_root());
    // Build scripts watch these, so passing on the values that `cargo run` set would rebuild their crates each time.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

/// Builds the `featwatch` binary with optimisations and every feature, for benchmarks and long tests.
pub fn release_binary() -> Result<PathBuf> {
    run(cargo().args(["build", "--release", "--package", "featwatch-cli", "--all-features"]))?;
    Ok(target_dir().join("release/featwatch"))
}

/// Builds the debug JNI library and binaries.
///
/// Asking for the examples brings in the features of the dev-dependencies. That makes this the very build that
/// `cargo xtask test` uses, so nothing is compiled twice.
pub fn debug_build() -> Result<()> {
    run(cargo().args(["build", "--workspace", "--all-features", "--lib", "--bins", "--examples"]))
}

/// Runs a command to its end, showing its output.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_run(command))?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}

/// Runs a command to its end and returns its standard output. A failure carries all that it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cannot_run(command))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed ({}):\n{stdout}{stderr}", output.status);
    Ok(stdout.into_owned())
}

fn cannot_run(command: &Command) -> String {
    format!("cannot run {}; docs/testing.md lists what the tests need", command.get_program().display())
}

/// A cache folder that `fill` has filled. It runs once per `recipe`, even when processes race.
pub fn cached(name: &str, recipe: impl Hash, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    recipe.hash(&mut hasher);
    let name = format!("{name}-{:016x}", hasher.finish());
    let cache = cache_dir()?;
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    let dir = cache.join(&name);
    let done = dir.join(".installed");
    if !done.exists() {
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fs::create_dir(&dir)?;
        fill(&dir).with_context(|| format!("cannot install {name}"))?;
        File::create(done)?;
    }
    Ok(dir)
}

/// The interpreter of a virtual environment that holds these pip requirements. Their programs lie beside it.
pub fn python(requirements: &[&str]) -> Result<PathBuf> {
    let dir = cached("python", requirements, |dir| {
        output(Command::new("python3").args(["-m", "venv"]).arg(dir))?;
        output(Command::new(dir.join("bin/pip")).args(["install", "--quiet"]).args(requirements)).map(drop)
    })?;
    Ok(dir.join("bin/python"))
}

/// The `bin` folder of an environment that holds these conda-forge packages.
pub fn conda(packages: &[&str]) -> Result<PathBuf> {
    let dir = cached("conda", packages, |dir| {
        let create = ["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"];
        output(Command::new("micromamba").args(create).arg(dir.join("env")).args(packages)).map(drop)
    })?;
    Ok(dir.join("env/bin"))
}

/// A folder into which these Debian packages are unpacked, without installing them, and which `adjust` has then seen.
pub fn debian(packages: &[&str], adjust: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    cached("debian", packages.join(" "), |dir| {
        // A fresh machine has no package lists, and updating the system's takes root. So apt gets lists of its own.
        let lists = tempfile::tempdir()?;
        fs::create_dir(lists.path().join("partial"))?;
        let option = format!("Dir::State::Lists={}", lists.path().display());
        for args in [&["update"][..], &[&["download"], packages].concat()] {
            output(Command::new("apt-get").args(["-o", &option]).args(args).current_dir(dir))?;
        }
        let unpack = r#"for file in *.deb; do dpkg-deb --extract "$file" . && rm "$file" || exit; done"#;
        output(Command::new("sh").args(["-c", unpack]).current_dir(dir))?;
        adjust(dir)
    })
}

/// A folder with the program of this Go package.
pub fn go(package: &str) -> Result<PathBuf> {
    cached("go", package, |dir| output(Command::new("go").args(["install", package]).env("GOBIN", dir)).map(drop))
}

/// A folder with the jars of these `group:artifact:version` Maven artifacts and their runtime dependencies.
/// `<folder>/*` is their class path.
pub fn maven(artifacts: &[&str]) -> Result<PathBuf> {
    maven_jars("maven", artifacts, &[])
}

/// As [`maven`], without their dependencies. That is often enough to compile against, and far less to fetch.
pub fn maven_alone(artifacts: &[&str]) -> Result<PathBuf> {
    maven_jars("maven-alone", artifacts, &["*"])
}

/// As [`maven`], without the dependencies of some groups.
pub fn maven_without(artifacts: &[&str], groups: &[&str]) -> Result<PathBuf> {
    maven_jars(&format!("maven-without-{}", groups.join("-")), artifacts, groups)
}

fn maven_jars(cache_name: &str, artifacts: &[&str], excluded_groups: &[&str]) -> Result<PathBuf> {
    let exclusion = |group| format!("<exclusion><groupId>{group}</groupId><artifactId>*</artifactId></exclusion>");
    let exclusions: String = excluded_groups.iter().map(exclusion).collect();
    let dir = cached(cache_name, artifacts, |dir| {
        let mut dependencies = String::new();
        for artifact in artifacts {
            let [group, name, version] = artifact.split(':').collect::<Vec<_>>()[..] else {
                bail!("{artifact} is not group:artifact:version");
            };
            dependencies += &format!(
                "<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>\
                 <version>{version}</version><exclusions>{exclusions}</exclusions></dependency>"
            );
        }
        let pom = format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>featwatch</groupId><artifactId>tools</artifactId>\
             <version>0</version><dependencies>{dependencies}</dependencies></project>"
        );
        fs::write(dir.join("pom.xml"), pom)?;
        let copy = ["-B", "-q", "dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=jars"];
        output(Command::new("mvn").args(copy).current_dir(dir)).map(drop)
    })?;
    Ok(dir.join("jars"))
}
