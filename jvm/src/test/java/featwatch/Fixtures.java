package featwatch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;

/** What all tests share. */
final class Fixtures {
  static final long DAY = 86_400_000;
  static final long TODAY = System.currentTimeMillis() / DAY * DAY;

  private Fixtures() {}

  static String env(String name) {
    return requireNonNull(System.getenv(name), name + " is not set; `cargo xtask jar` runs these tests");
  }

  /** Where the classes under test come from. */
  static Path jar() throws URISyntaxException {
    Path jar = Path.of(FeatwatchStore.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    assertTrue(jar.toString().endsWith(".jar"), jar.toString());
    return jar;
  }

  static byte[] bytes(String text) {
    return text.getBytes(UTF_8);
  }

  static String text(byte[] bytes) {
    return new String(bytes, UTF_8);
  }

  static <T> T await(CompletableFuture<T> future) throws Exception {
    return future.get(5, TimeUnit.MINUTES);
  }

  /** Asserts that a call fails with this kind, and with a message that contains {@code cause}. */
  static void assertFails(CompletableFuture<?> future, FeatwatchException.Kind kind, String cause) {
    Throwable failure = assertThrows(ExecutionException.class, () -> await(future)).getCause();
    FeatwatchException error = assertInstanceOf(FeatwatchException.class, failure);
    assertTrue(error.kind() == kind && error.getMessage().contains(cause), error.kind() + ": " + error);
  }

  /** It accepts connections, and never answers. */
  static ServerSocket silentServer() throws IOException {
    return new ServerSocket(0, 500, InetAddress.getByName("127.0.0.1"));
  }

  /** The URL of a store there, with the password {@code s3cret}. */
  static String urlOf(ServerSocket server, String timeoutSeconds) {
    return "redis://user:s3cret@127.0.0.1:" + server.getLocalPort() + "?timeout=" + timeoutSeconds;
  }
}
