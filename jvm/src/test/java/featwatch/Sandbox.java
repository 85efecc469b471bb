package featwatch;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** A store of one test's own, through the jar and through the command line. */
final class Sandbox implements AutoCloseable {
  static final ObjectMapper JSON = new ObjectMapper();

  enum Backend { EMBEDDED, REDIS, CASSANDRA }

  final FeatwatchStore store;
  private final Path folder;
  private final String url;
  private final String statsDataset = "t" + UUID.randomUUID().toString().replace("-", "");

  Sandbox(Backend backend, Path folder) {
    this.folder = folder;
    url = backend == Backend.EMBEDDED ? folder.resolve("store").toString() : Fixtures.env("FEATWATCH_TEST_" + backend);
    store = FeatwatchStore.open(url, statsDataset);
  }

  /** A program whose environment names this store. */
  ProcessBuilder command(List<String> command) {
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
    builder.environment().keySet().removeIf(name -> name.startsWith("FEATWATCH_"));
    builder.environment().put("FEATWATCH_STORE", url);
    builder.environment().put("FEATWATCH_STATS_DATASET", statsDataset);
    return builder;
  }

  Program start(String... args) throws Exception {
    List<String> command = new ArrayList<>(List.of(Fixtures.env("FEATWATCH_TEST_CLI"), "--json"));
    command.addAll(List.of(args));
    return new Program(command(command));
  }

  /** What a {@code featwatch} command prints, which must succeed. */
  JsonNode cli(String... args) throws Exception {
    return JSON.readTree(start(args).finish(0));
  }

  @Override
  public void close() {
    store.close();
  }
}
