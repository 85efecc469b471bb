package featwatch;

import static featwatch.Fixtures.bytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;

import java.lang.ref.WeakReference;
import java.net.ServerSocket;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** What only another JVM can show: loading the library, and exiting. */
@Timeout(value = 5, unit = TimeUnit.MINUTES)
class FreshJvmTest {
  @TempDir Path folder;

  /** Writes to the store at each URL, printing what became of it. It closes nothing. */
  static final class Writer {
    public static void main(String[] urls) {
      for (String url : urls) {
        try {
          PutRequest put = new PutRequest(bytes("k"), new byte[5000], "d");
          System.out.println(FeatwatchStore.open(url).multiPut(List.of(put)).join());
        } catch (FeatwatchException error) {
          System.out.println(error.getMessage());
        }
      }
    }
  }

  private Program writer(String option) throws Exception {
    String store = folder.resolve("store").toString();
    return Program.java(List.of(option), Writer.class, store, store);
  }

  @Test
  void severalJvmsStartAtOnceExitByThemselvesAndLeaveNoFile() throws Exception {
    Path unpacked = Files.createDirectory(folder.resolve("unpacked"));
    String option = "-Dfeatwatch.tmpdir=" + unpacked;
    for (Program program : List.of(writer(option), writer(option), writer(option))) {
      assertEquals("[true]\n[true]", program.finish(0));
    }
    try (Stream<Path> left = Files.list(unpacked)) {
      assertEquals(0, left.count());
    }
  }

  @Test
  void failuresToLoadAreExplainedEveryTime() throws Exception {
    List<List<String>> cases = List.of(
        List.of("-Dos.arch=s390x", "this featwatch jar has no library for \\w+-s390x; .*"),
        List.of("-Dfeatwatch.tmpdir=" + folder.resolve("absent"), "cannot load .*absent.*-Dfeatwatch.tmpdir.*"),
        List.of("-Dfeatwatch.library=absent.so", "cannot load .*absent.so"));
    for (List<String> failure : cases) {
      assertLinesMatch(Stream.of(failure.get(1), failure.get(1)), writer(failure.get(0)).finish(0).lines());
    }
  }

  /** Starts a call that would take a day, and returns. */
  static final class Leaver {
    public static void main(String[] url) {
      FeatwatchStore.openLazily(url[0], "metrics").multiGet(List.of());
    }
  }

  @Test
  void callsUnderWayDoNotKeepTheJvmFromExiting() throws Exception {
    try (ServerSocket silent = Fixtures.silentServer()) {
      assertEquals("", Program.java(List.of(), Leaver.class, Fixtures.urlOf(silent, "86400")).finish(0));
    }
  }

  /** Asks for more than its heap holds, in values so small that they fill it to the brim, and then for less. */
  static final class Glutton {
    public static void main(String[] url) {
      FeatwatchStore store = FeatwatchStore.open(url[0]);
      store.multiPut(List.of(new PutRequest(bytes("k"), new byte[30_000], "d"))).join();
      for (int copies : new int[] {2000, 1}) {
        List<GetRequest> gets = Collections.nCopies(copies, new GetRequest(bytes("k"), "d"));
        System.out.println(store.multiGet(gets).handle((all, error) -> all == null ? error : all.size()).join());
      }
    }
  }

  @Test
  void repliesTooLargeForTheHeapFailOnlyTheirCall() throws Exception {
    String printed = Program.java(List.of("-Xmx32m"), Glutton.class, folder.toString()).finish(0);
    assertLinesMatch(Stream.of(".*FeatwatchException: the reply is too large.*", "1"), printed.lines());
  }

  /** Uses the jar from two class loaders at once, then lets the JVM unload both while their threads live on. */
  static final class Host {
    public static void main(String[] url) throws Exception {
      List<WeakReference<ClassLoader>> loaders = useTwice(url[0]);
      while (loaders.stream().anyMatch(loader -> loader.get() != null)) {
        System.gc();
        Thread.sleep(200);
      }
      useTwice(url[0]);
    }

    private static List<WeakReference<ClassLoader>> useTwice(String url) throws Exception {
      URL jar = Fixtures.jar().toUri().toURL();
      List<AutoCloseable> stores = new ArrayList<>();
      List<WeakReference<ClassLoader>> loaders = new ArrayList<>();
      for (int nth = 0; nth < 2; nth++) {
        ClassLoader loader = new URLClassLoader(new URL[] {jar}, ClassLoader.getPlatformClassLoader());
        Class<?> store = loader.loadClass(FeatwatchStore.class.getName());
        stores.add((AutoCloseable) store.getMethod("open", String.class, String.class).invoke(null, url, "loaders"));
        loaders.add(new WeakReference<>(loader));
      }
      for (AutoCloseable store : stores) {
        store.close();
      }
      return loaders;
    }
  }

  @Test
  void classLoadersComeAndGo() throws Exception {
    assertEquals("", Program.java(List.of(), Host.class, Fixtures.env("FEATWATCH_TEST_REDIS")).finish(0));
  }
}
