package featwatch;

import static featwatch.Fixtures.TODAY;
import static featwatch.Fixtures.bytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.management.ObjectName;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A million calls leave native memory and JNI references flat. It reads Linux's {@code /proc}. */
@Tag("long")
class MemoryTest {
  private static final int CALLS = 1_000_000;
  private static final int AT_ONCE = 20;
  /** The smallest allocation, leaked by each call, would be 32 MB. */
  private static final long ALLOWED_KB = 8 << 10;

  @Test
  void millionCallsLeaveNothingBehind() throws Exception {
    // With the whole heap resident from the start, any growth is native. It is also too small to leak into.
    List<String> options = List.of("-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC");
    System.out.println(Program.java(options, MemoryTest.class, Fixtures.env("FEATWATCH_TEST_REDIS")).finish(0));
  }

  public static void main(String[] url) throws Exception {
    call(url[0], CALLS / 5);
    final String references = jniReferences();
    long resident = residentKilobytes();
    call(url[0], CALLS);
    long grown = residentKilobytes() - resident;
    System.out.printf("After %d calls: %+d kB on %d kB resident; %s%n", CALLS, grown, resident, jniReferences());
    assertTrue(grown < ALLOWED_KB);
    assertEquals(references, jniReferences());
  }

  /** Every kind of reply, failures included, through a store that is opened anew every 2,000 calls. */
  private static void call(String url, int calls) {
    List<PutRequest> puts = List.of(
        new PutRequest(bytes("short"), new byte[100], "d", TODAY),
        new PutRequest(bytes("long"), new byte[3000], "d", TODAY));
    List<GetRequest> gets = List.of(
        new GetRequest(bytes("short"), "d", TODAY, TODAY), new GetRequest(bytes("long"), "d", TODAY, TODAY));
    ListRequest list = new ListRequest("d", bytes(""));
    for (int opened = 0; opened < calls / 2000; opened++) {
      try (FeatwatchStore store = FeatwatchStore.open(url, "memory")) {
        for (int round = 0; round < 2000 / AT_ONCE; round++) {
          CompletableFuture<?>[] futures = new CompletableFuture<?>[AT_ONCE];
          for (int nth = 0; nth < AT_ONCE; nth += 4) {
            futures[nth] = store.multiPut(puts).thenAccept(stored -> assertEquals(List.of(true, true), stored));
            futures[nth + 1] = store.multiGet(gets).thenAccept(responses -> responses.forEach(GetResponse::values));
            futures[nth + 2] = store.list(list);
            futures[nth + 3] = store.list(list.limit(0)).handle((page, error) -> error.getMessage());
          }
          CompletableFuture.allOf(futures).join();
        }
      }
    }
  }

  private static long residentKilobytes() throws Exception {
    return Long.parseLong(find("VmRSS:\\s*(\\d+)", Files.readString(Path.of("/proc/self/status"))));
  }

  private static String jniReferences() throws Exception {
    ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
    Object dump = ManagementFactory.getPlatformMBeanServer()
        .invoke(commands, "threadPrint", new Object[] {new String[0]}, new String[] {String[].class.getName()});
    return find("(JNI global ref.*)", dump.toString());
  }

  private static String find(String pattern, String text) {
    Matcher matcher = Pattern.compile(pattern).matcher(text);
    assertTrue(matcher.find(), text);
    return matcher.group(1);
  }
}
