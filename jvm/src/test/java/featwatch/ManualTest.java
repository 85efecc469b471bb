package featwatch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The example in docs/jvm.md. */
class ManualTest {
  @Test
  void theExampleWorks(@TempDir Path folder) throws Exception {
    try (Sandbox sandbox = new Sandbox(Sandbox.Backend.EMBEDDED, folder)) {
      sandbox.cli("demo", "--dir", "demo");
      String table = folder.resolve("demo/user_features").toString();
      assertEquals(42, example(folder.toString(), table, folder.resolve("demo/samples.jsonl")).size());
    }
  }

  private static List<TimedValue> example(String url, String table, Path samples) {
    try (FeatwatchStore store = FeatwatchStore.open(url)) {
      System.out.println(store.collect(table).join());
      System.out.println(store.ingest(samples, "clicks", new IngestOptions().skipBad()).join());

      byte[] key = "user_features#NULL_COUNTS".getBytes(UTF_8);
      GetRequest history = new GetRequest(key, "user_features_BATCH", 0, System.currentTimeMillis());
      return store.multiGet(List.of(history)).join().get(0).values();
    }
  }
}
