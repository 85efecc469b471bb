package featwatch;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** Loads the JNI library that the jar carries. */
final class NativeLibrary {
  private static final String FILE = System.mapLibraryName("featwatch_jni");

  private static boolean loaded;

  private NativeLibrary() {}

  /** Not a static initializer, whose failure would be explained only to the first caller. */
  static synchronized void load() {
    if (loaded) {
      return;
    }
    String own = System.getProperty("featwatch.library");
    try {
      if (own == null) {
        unpackAndLoad(Path.of(System.getProperty("featwatch.tmpdir", System.getProperty("java.io.tmpdir"))));
      } else {
        System.load(Path.of(own).toAbsolutePath().toString());
      }
    } catch (IOException | UnsatisfiedLinkError error) {
      String advice = own == null ? "; -Dfeatwatch.tmpdir names another folder, which must allow execution" : "";
      String message = "cannot load featwatch's library on " + platform() + ": " + error + advice;
      throw new FeatwatchException(FeatwatchException.Kind.FAILED, message, error);
    }
    loaded = true;
  }

  /** Every JVM and class loader gets a file of its own, so they can neither race nor be refused a second load. */
  private static void unpackAndLoad(Path folder) throws IOException {
    String resource = "/featwatch/native/" + platform() + "/" + FILE;
    try (InputStream library = NativeLibrary.class.getResourceAsStream(resource)) {
      if (library == null) {
        throw new FeatwatchException(
            FeatwatchException.Kind.FAILED,
            "this featwatch jar has no library for " + platform() + "; run `cargo xtask jar` on that platform",
            null);
      }
      Path file = Files.createTempFile(folder, "featwatch-", "-" + FILE).toAbsolutePath();
      try {
        try (OutputStream out = Files.newOutputStream(file)) {
          library.transferTo(out);
        }
        System.load(file.toString());
      } finally {
        // A loaded library needs its file no longer, so even a JVM that is killed leaves nothing behind.
        file.toFile().delete();
      }
    }
  }

  /** The system and the processor as Rust names them, such as {@code linux-x86_64}. */
  private static String platform() {
    String os = System.getProperty("os.name").toLowerCase(Locale.ROOT).split(" ")[0];
    String arch = System.getProperty("os.arch").toLowerCase(Locale.ROOT);
    return (os.equals("mac") ? "macos" : os) + "-" + (arch.equals("amd64") ? "x86_64" : arch);
  }
}
