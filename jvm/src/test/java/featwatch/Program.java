package featwatch;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Another process, which ends at the latest when this is closed. */
final class Program implements AutoCloseable {
  private final Path out = Files.createTempFile("featwatch-out-", "");
  private final Path err = Files.createTempFile("featwatch-err-", "");
  private final Process process;

  Program(ProcessBuilder command) throws IOException {
    process = command.redirectOutput(out.toFile()).redirectError(err.toFile()).start();
  }

  /** A fresh JVM with the jar, which checks every use of JNI. */
  static Program java(List<String> options, Class<?> main, String... args) throws IOException {
    List<String> command = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
    command.addAll(List.of("-Xcheck:jni", "-cp", System.getProperty("java.class.path")));
    command.addAll(options);
    command.add(main.getName());
    command.addAll(List.of(args));
    return new Program(new ProcessBuilder(command));
  }

  /** Waits for it to exit with {@code code}, and returns its standard output. */
  String finish(int code) throws Exception {
    try {
      assertTrue(process.waitFor(15, TimeUnit.MINUTES), "it has not exited");
      assertEquals(code, process.exitValue(), Files.readString(out) + Files.readString(err));
      return Files.readString(out).strip();
    } finally {
      close();
    }
  }

  /** Waits for the first line of its standard output. */
  String firstLine() throws Exception {
    while (!Files.readString(out).contains("\n")) {
      assertTrue(process.isAlive(), Files.readString(err));
      Thread.sleep(20);
    }
    return Files.readAllLines(out).get(0);
  }

  @Override
  public void close() throws IOException {
    process.descendants().forEach(ProcessHandle::destroyForcibly);
    process.destroyForcibly();
    Files.deleteIfExists(out);
    Files.deleteIfExists(err);
  }
}
