package featwatch;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/** Files of random samples that share their hours and experiments, counted as they are written. */
final class Samples {
  private static final long HOUR = 3_600_000;

  private final Path folder;
  private final Map<String, Long> counts = new HashMap<>();

  Samples(Path parent, int files, int recordsPerFile) throws IOException {
    folder = Files.createDirectory(parent.resolve("samples"));
    Random random = new Random(files);
    for (int nth = 0; nth < files; nth++) {
      try (Writer out = Files.newBufferedWriter(file(nth))) {
        for (int left = recordsPerFile; left > 0; left--) {
          long ts = Fixtures.TODAY - 1 - random.nextInt(4 * (int) HOUR);
          String experiment = random.nextBoolean() ? "a" : "b";
          boolean age = random.nextInt(4) > 0;
          boolean zip = random.nextBoolean();
          out.write("{\"ts\":" + ts + ",\"experiment\":\"" + experiment + "\",\"label\":" + random.nextInt(2));
          out.write((age ? ",\"age\":1" : "") + (zip ? ",\"zip\":1" : "") + "}\n");
          counts.merge(experiment + " " + ts / HOUR * HOUR + " total", 1L, Long::sum);
          counts.merge(experiment + " " + ts / HOUR * HOUR + " covered", age && !zip ? 1L : 0L, Long::sum);
        }
      }
    }
  }

  Path file(int nth) {
    return folder.resolve(String.format("%02d.jsonl", nth));
  }

  /** Asserts that the stream has every record exactly once. */
  void assertStored(Sandbox sandbox, String stream) throws Exception {
    Map<String, Long> stored = new HashMap<>();
    for (JsonNode row : sandbox.cli("coverage", "query", "--stream", stream, "--feature", "age & !zip")) {
      for (String count : new String[] {"total", "covered"}) {
        stored.put(row.get("experiment").asText() + " " + row.get("hour") + " " + count, row.get(count).asLong());
      }
    }
    assertEquals(counts, stored);
  }
}
