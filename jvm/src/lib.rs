//! The JNI library inside the jar.
