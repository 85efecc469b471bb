import static java.nio.charset.StandardCharsets.UTF_8;

import featwatch.CollectOptions;
import featwatch.FeatwatchStore;
import featwatch.GetRequest;
import featwatch.GetResponse;
import featwatch.PutRequest;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Function;

/**
 * Times the jar.
 *
 * <p>{@code batches DRIVER STORE_URL} takes turns with the same calls in Rust. {@code jobs} does a job for each line
 * that {@code interfaces/compare.py} sends, and answers with its milliseconds.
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
      jobs();
    }
  }

  private static void batches(String driver, String url) throws Exception {
    Process rust = new ProcessBuilder(driver, "jvm", url).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    try (FeatwatchStore store = FeatwatchStore.open(url, "bench_java");
        PrintStream orders = new PrintStream(rust.getOutputStream(), true, UTF_8);
        BufferedReader answers = new BufferedReader(new InputStreamReader(rust.getInputStream(), UTF_8))) {
      System.out.println("| call | keys | days | value | jar ms | Rust ms | ratio |\n|---|--:|--:|--:|--:|--:|--:|");
      for (int[] shape : SHAPES) {
        for (String operation : List.of("put", "get", "get by callback")) {
          BooleanSupplier call = batch(store, operation, shape[0], shape[1], shape[2]);
          long warmUp = System.nanoTime();
          int warmUpCalls = shape == SHAPES[0] ? 10_000 : 20;
          time(warmUpCalls, call);
          int calls = (int) Math.ceil(TURN_NANOS * warmUpCalls / (System.nanoTime() - warmUp));
          String label = String.format("%s | %d | %d | %d", operation, shape[0], shape[1], shape[2]);
          race(label, TURNS, () -> time(calls, call), () -> {
            orders.println(label.replace(" by callback", "").replace(" |", "") + " " + calls);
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
    Function<List<GetResponse>, Boolean> isWhole = all -> all.stream().allMatch(one -> one.values().size() == days);
    if (operation.equals("get")) {
      return () -> isWhole.apply(store.multiGet(gets).join());
    }
    return () -> store.multiGet(gets).thenApply(isWhole).join();
  }

  private static void jobs() throws IOException {
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    Map<String, FeatwatchStore> stores = new HashMap<>();
    for (String line = orders.readLine(); line != null; line = orders.readLine()) {
      String[] order = line.split("\t");
      if (!stores.containsKey(order[1])) {
        stores.values().forEach(FeatwatchStore::close);
        stores = Map.of(order[1], FeatwatchStore.open(order[1]));
      }
      FeatwatchStore store = stores.get(order[1]);
      System.out.println(time(1, () -> job(order[0], store, order[2]) > 0).get(0) / 1e6);
    }
  }

  /** Gives how many periods, records or cells there were. */
  private static long job(String name, FeatwatchStore store, String argument) {
    return switch (name) {
      case "collect" -> store.collect(argument).join().periodsWritten();
      case "profile" -> store.collect(argument, new CollectOptions().profile()).join().periodsWritten();
      case "ingest" -> store.ingest(Path.of(argument), "s").join().records();
      default -> {
        GetRequest request = new GetRequest((argument + "#NULL_COUNTS").getBytes(UTF_8), argument + "_BATCH");
        yield store.multiGet(List.of(request)).join().get(0).values().size();
      }
    };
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
