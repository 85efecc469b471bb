package featwatch;

import static featwatch.Fixtures.TODAY;
import static featwatch.Fixtures.assertFails;
import static featwatch.Fixtures.await;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Ingesting files, with the command line's queries to say what was stored. */
class CoverageTest {
  @TempDir Path folder;

  @ParameterizedTest
  @EnumSource
  void filesCountOnceHoweverOftenTheyAreIngested(Sandbox.Backend backend) throws Exception {
    Samples samples = new Samples(folder, 3, 1000);
    try (Sandbox sandbox = new Sandbox(backend, folder)) {
      CompletableFuture<IngestReport> one = sandbox.store.ingest(samples.file(0), "clicks");
      CompletableFuture<IngestReport> twin = sandbox.store.ingest(samples.file(0), "clicks");
      assertEquals(1000, await(one).records() + await(twin).records());
      IngestReport all = await(sandbox.store.ingest(samples.file(0).getParent(), "clicks"));
      assertEquals(List.of(2000L, 2L, 1L), List.of(all.records(), all.files(), all.filesUnchanged()));
      samples.assertStored(sandbox, "clicks");
    }
  }

  @Test
  void ingestReadsTimesLabelsAndMissingValuesAsTheyAreSpelled() throws Exception {
    String evening = LocalDateTime.ofInstant(Instant.ofEpochMilli(TODAY), ZoneOffset.ofHours(-5)).toString();
    Path file = Files.writeString(folder.resolve("a.csv"), "ts,label,a,b\n" + evening + ",7,?,x\n");
    Supplier<IngestOptions> usual = () -> new IngestOptions().timeZone(ZoneOffset.ofHours(-5)).nullValues("?");
    try (Sandbox sandbox = new Sandbox(Sandbox.Backend.EMBEDDED, folder)) {
      assertFails(sandbox.store.ingest(file, "s", usual.get()), FeatwatchException.Kind.INVALID_INPUT, "labelAbove");
      await(sandbox.store.ingest(file, "above", usual.get().labelAbove(6.5)));
      await(sandbox.store.ingest(file, "listed", usual.get().positiveLabels("7").negativeLabels("8")));
      for (String stream : List.of("above", "listed")) {
        String row = sandbox.cli("coverage", "query", "--stream", stream, "--feature", "b & !a").get(0).toString();
        assertTrue(row.contains("\"hour\":" + TODAY) && row.contains("\"positive_covered\":1"), row);
      }
    }
  }

  @Test
  void ingestTakesItsOptionsAndSaysWhatItLeftOut() throws Exception {
    String good = "{\"at\": " + TODAY + ", \"arm\": \"b\", \"hit\": 1, \"has\": [\"age\"]}\n";
    String bad = "{oops\n{\"at\": 1e9}\n{\"at\": 1.1e9}\n";
    Path file = Files.writeString(folder.resolve("a.jsonl"), good + bad + good + "{\"unfinished");
    Path rejects = folder.resolve("rejects");
    IngestOptions options = new IngestOptions().timeField("at").experimentField("arm").labelField("hit");
    options.featuresField("has");
    try (Sandbox sandbox = new Sandbox(Sandbox.Backend.EMBEDDED, folder)) {
      FeatwatchException.Kind invalid = FeatwatchException.Kind.INVALID_INPUT;
      assertFails(sandbox.store.ingest(folder.resolve("absent"), "s"), invalid, "cannot read");
      assertFails(sandbox.store.ingest(file, "s", options), invalid, "line 2");
      IngestReport report = await(sandbox.store.ingest(file, "s", options.skipBad().rejects(rejects)));
      assertEquals(
          "records added: 2, replaced: 0, removed: 0, malformed: 1, outside the retention: 2; "
              + "files with nothing new: 0; lines waiting: 1",
          report.toString());
      assertTrue(report.notes().get(0).contains("line 2"), report.notes().toString());
      assertTrue(Files.readString(rejects).contains("{oops"));
      String row = sandbox.cli("coverage", "query", "--stream", "s", "--feature", "age").get(0).toString();
      assertTrue(row.contains("\"experiment\":\"b\"") && row.contains("\"positive_covered\":2"), row);

      Files.writeString(file, good);
      report = await(sandbox.store.ingest(file, "s", options.overlap(IngestOptions.Overlap.REPLACE)));
      assertEquals(List.of(0L, 1L, 1L), List.of(report.records(), report.replaced(), report.removed()));
      Path copy = Files.copy(file, folder.resolve("b.jsonl"));
      assertEquals(1, await(sandbox.store.ingest(copy.toString(), "s", options)).copies());
      assertEquals(1, await(sandbox.store.ingest(copy, "s", options.asNew())).records());
    }
  }
}
