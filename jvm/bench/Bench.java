import static java.nio.charset.StandardCharsets.UTF_8;

import featwatch.FeatwatchStore;
import featwatch.GetRequest;
import featwatch.PutRequest;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.BooleanSupplier;
import java.util.function.Function;

/**
 * Times the jar, taking turns with the same work done without it.
 *
 * <p>Arguments: {@code batches RUST_SIDE STORE_URL}, or {@code jobs FEATWATCH SCRATCH_FOLDER LARGE_TABLE}.
 */
public final class Bench {
  private static final long DAY = 86_400_000;
  /** Keys, days and bytes per value. The first shape also warms the JVM up. */
  private static final int[][] SHAPES = {
    {100, 1, 200}, {100, 1, 2000}, {100, 1, 32 << 10}, {100, 90, 200}, {1, 1, 200}, {1, 90, 200}, {10, 1, 200},
    {10_000, 1, 200}, {1, 1, 1 << 20},
  };
  private static final int TURNS = 20;
  private static final double TURN_NANOS = 40e6;

  private Bench() {}

  /** One side's turn, which gives the nanoseconds of each call. */
  private interface Turn {
    List<Long> take() throws Exception;
  }

  public static void main(String[] args) throws Exception {
    if (args[0].equals("batches")) {
      batches(args[1], args[2]);
    } else {
      jobs(args[1], Path.of(args[2]), args[3]);
    }
  }

  private static void batches(String rustSide, String url) throws Exception {
    Process rust = new ProcessBuilder(rustSide, url).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    try (FeatwatchStore store = FeatwatchStore.open(url, "bench_java");
        PrintStream orders = new PrintStream(rust.getOutputStream(), true, UTF_8);
        BufferedReader answers = new BufferedReader(new InputStreamReader(rust.getInputStream(), UTF_8))) {
      System.out.println("| call | keys | days | value | jar ms | Rust ms | ratio |\n|---|--:|--:|--:|--:|--:|--:|");
      for (int[] shape : SHAPES) {
        for (String operation : List.of("put", "get")) {
          BooleanSupplier call = batch(store, operation, shape[0], shape[1], shape[2]);
          long warmUp = System.nanoTime();
          int warmUpCalls = shape == SHAPES[0] ? 10_000 : 20;
          time(warmUpCalls, call);
          int calls = (int) Math.ceil(TURN_NANOS * warmUpCalls / (System.nanoTime() - warmUp));
          String label = String.format("%s | %d | %d | %d", operation, shape[0], shape[1], shape[2]);
          race(label, TURNS, () -> time(calls, call), () -> {
            orders.println(label.replace(" |", "") + " " + calls);
            return Arrays.stream(answers.readLine().split(" ")).map(Long::valueOf).toList();
          });
        }
      }
    }
  }

  private static BooleanSupplier batch(FeatwatchStore store, String operation, int keys, int days, int bytes) {
    long newest = System.currentTimeMillis() / DAY * DAY;
    List<GetRequest> gets = new ArrayList<>();
    List<PutRequest> puts = new ArrayList<>();
    byte[] value = new byte[bytes];
    Arrays.fill(value, (byte) 7);
    for (int nth = 0; nth < keys; nth++) {
      byte[] key = String.format("db.table_%d_%d_%d_%d#NULL_COUNTS", keys, days, bytes, nth).getBytes(UTF_8);
      gets.add(new GetRequest(key, "store", newest - (days - 1) * DAY, newest));
      for (int age = days - 1; age >= 0; age--) {
        puts.add(new PutRequest(key, value, "store", newest - age * DAY));
      }
    }
    if (operation.equals("put")) {
      return () -> !store.multiPut(puts).join().contains(false);
    }
    return () -> store.multiGet(gets).join().stream().allMatch(response -> response.values().size() == days);
  }

  private static void jobs(String featwatch, Path scratch, String largeTable) throws Exception {
    Path demo = scratch.resolve("demo");
    run(featwatch, "demo", "--dir", demo.toString());
    System.out.println("| job | jar ms | CLI ms | ratio |\n|---|--:|--:|--:|");
    for (String table : List.of(demo.resolve("user_features").toString(), largeTable)) {
      String label = "collect, " + (table.equals(largeTable) ? "100,000" : "42") + " files";
      job(label, scratch, store -> store.collect(table).join().periodsWritten(), featwatch, "collect", table);
    }
    for (int records : new int[] {10_000, 1_000_000}) {
      Path file = samples(scratch.resolve(records + ".jsonl"), records);
      String[] command = {featwatch, "coverage", "ingest", file.toString(), "--stream", "s"};
      job("ingest, " + records + " records", scratch, store -> store.ingest(file, "s").join().records(), command);
    }
  }

  /** Each run starts with an empty embedded store. */
  private static void job(String label, Path scratch, Function<FeatwatchStore, Long> job, String... command)
      throws Exception {
    Turn jar = () -> {
      String url = Files.createTempDirectory(scratch, "store").toString();
      return time(1, () -> {
        try (FeatwatchStore store = FeatwatchStore.open(url)) {
          return job.apply(store) > 0;
        }
      });
    };
    race(label, 7, jar, () -> {
      List<String> line = new ArrayList<>(List.of(command));
      line.add("--store=" + Files.createTempDirectory(scratch, "store"));
      long started = System.nanoTime();
      run(line.toArray(new String[0]));
      return List.of(System.nanoTime() - started);
    });
  }

  /** Records of the last day with 50 features, each present 7 times in 10. */
  private static Path samples(Path file, int records) throws IOException {
    Random random = new Random(1);
    long start = System.currentTimeMillis() - DAY;
    try (Writer out = Files.newBufferedWriter(file)) {
      for (int nth = 0; nth < records; nth++) {
        StringBuilder line = new StringBuilder("{\"ts\":" + (start + DAY * nth / records));
        line.append(",\"experiment\":").append(nth % 4).append(",\"label\":").append(random.nextInt(2));
        for (int feature = 0; feature < 50; feature++) {
          if (random.nextInt(10) < 7) {
            line.append(",\"f").append(feature).append("\":").append(random.nextInt(256));
          }
        }
        out.append(line).append("}\n");
      }
    }
    return file;
  }

  private static void run(String... command) throws Exception {
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    String printed = new String(process.getInputStream().readAllBytes(), UTF_8);
    if (process.waitFor() != 0) {
      throw new IOException(printed);
    }
  }

  private static List<Long> time(int calls, BooleanSupplier call) {
    List<Long> times = new ArrayList<>();
    while (times.size() < calls) {
      long started = System.nanoTime();
      if (!call.getAsBoolean()) {
        throw new IllegalStateException("a call failed");
      }
      times.add(System.nanoTime() - started);
    }
    return times;
  }

  /** Prints the median of each side, leaving out its first turn. */
  private static void race(String label, int turns, Turn jar, Turn other) throws Exception {
    List<Long> ours = new ArrayList<>();
    List<Long> theirs = new ArrayList<>();
    jar.take();
    other.take();
    for (int turn = 0; turn < turns; turn++) {
      ours.addAll(jar.take());
      theirs.addAll(other.take());
    }
    double ratio = median(ours) / median(theirs);
    System.out.printf("| %s | %.3f | %.3f | %.2f |%n", label, median(ours), median(theirs), ratio);
  }

  private static double median(List<Long> nanos) {
    Collections.sort(nanos);
    return nanos.get(nanos.size() / 2) / 1e6;
  }
}
