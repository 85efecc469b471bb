package featwatch;

import static java.util.stream.Collectors.toSet;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The example job, unchanged, on a Spark cluster of two executor processes that {@code FailingTasks} disrupts. */
@Tag("long")
class SparkTest {
  private static final int FILES = 12;

  @TempDir Path folder;

  @Test
  void retriedTasksCountNothingTwice() throws Exception {
    Samples samples = new Samples(folder, FILES, 200_000);
    Path attempts = Files.createFile(folder.resolve("attempts"));
    // A cluster's workers keep their folders in SPARK_HOME, so this one gets a home of its own.
    Path home = Files.createDirectory(folder.resolve("spark"));
    Path installed = Path.of(Fixtures.env("FEATWATCH_TEST_SPARK_HOME"));
    Files.createSymbolicLink(home.resolve("jars"), installed.resolve("jars"));
    Files.createSymbolicLink(home.resolve("bin"), installed.resolve("bin"));
    try (Sandbox sandbox = new Sandbox(Sandbox.Backend.REDIS, folder)) {
      ProcessBuilder submit = sandbox.command(List.of(
          home.resolve("bin/spark-submit").toString(),
          "--master", "local-cluster[2,1,1024]",
          "--conf", "spark.ui.enabled=false",
          "--conf", "spark.scheduler.minRegisteredResourcesRatio=1",
          "--conf", "spark.scheduler.maxRegisteredResourcesWaitingTime=5min",
          "--conf", "spark.plugins=FailingTasks",
          "--conf", "spark.executorEnv.ATTEMPTS=" + attempts,
          "--jars", Fixtures.jar().toString(),
          "--class", "CoverageBackfill",
          Fixtures.env("FEATWATCH_TEST_SPARK_JOB"), "clicks", samples.file(0).resolveSibling("*.jsonl").toString()));
      submit.environment().putAll(Map.of(
          "SPARK_HOME", home.toString(), "SPARK_SCALA_VERSION", "2.13", "SPARK_LOCAL_IP", "127.0.0.1",
          "SPARK_LOCAL_HOSTNAME", "localhost", "SPARK_LOCAL_DIRS", folder.toString()));
      String printed = new Program(submit).finish(0);
      System.out.println(printed);

      samples.assertStored(sandbox, "clicks");
      for (int failed = 0; failed < FILES; failed += 3) {
        assertTrue(printed.contains(samples.file(failed) + ": records added: 0,"), "the first attempt stored it");
      }
      List<String> lines = Files.readAllLines(attempts);
      assertEquals(2, lines.stream().filter(line -> line.startsWith("10 ")).count(), "its executor died: " + lines);
      Set<String> first = lines.stream().limit(2).map(line -> line.split(" ")[1]).collect(toSet());
      assertEquals(2, first.size(), "two processes worked at once: " + lines);

      // A folder is read by the jar itself, as a table is.
      List<String> arguments = new ArrayList<>(submit.command());
      arguments.set(arguments.size() - 2, "whole");
      arguments.set(arguments.size() - 1, samples.file(0).getParent().toString());
      new Program(submit.command(arguments)).finish(0);
      samples.assertStored(sandbox, "whole");
    }
  }
}
