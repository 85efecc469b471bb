//! A JVM unloads a library with its class loader, but the runtime's threads outlive both, so the code must stay.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // macOS never unloads a library that has thread-local variables.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
