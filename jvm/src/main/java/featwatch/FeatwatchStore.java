package featwatch;

import static java.util.Objects.requireNonNull;

import java.lang.System.Logger;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Function;
import java.util.regex.Pattern;

/**
 * A featwatch store, on any backend. It is thread-safe, and meant to be shared.
 *
 * <p>A call copies its arguments and returns at once. Its future fails with a {@link FeatwatchException}, and its
 * callbacks run on daemon threads, where they may block. Cancelling a future does not stop the work.
 */
public final class FeatwatchStore implements AutoCloseable {
  /** The physical table that is used unless another is named. */
  public static final String DEFAULT_STATS_DATASET = "data_quality_metrics";

  private static final Logger LOG = System.getLogger(FeatwatchStore.class.getName());
  private static final Pattern CONTROL = Pattern.compile("\\p{Cc}");
  private static final Cleaner CLEANER = Cleaner.create();

  private final long number;
  private final Cleaner.Cleanable closer;

  private FeatwatchStore(long number) {
    this.number = number;
    closer = CLEANER.register(this, () -> Native.close(number));
  }

  /** As {@link #open(String, String)}, for {@link #DEFAULT_STATS_DATASET}. */
  public static FeatwatchStore open(String url) {
    return open(url, DEFAULT_STATS_DATASET);
  }

  /**
   * Connects to a store, creating it on first use.
   *
   * @param url a folder, or the URL of a store such as {@code postgresql://user@host/database}
   * @param statsDataset the physical table, which is Chronon's {@code table_stats_dataset}
   * @throws FeatwatchException if the store cannot be opened, or the jar has no library for this platform
   */
  public static FeatwatchStore open(String url, String statsDataset) {
    FeatwatchStore store = openLazily(url, statsDataset);
    try {
      return store.call(new Encoder("connect"), reply -> store).join();
    } catch (CompletionException error) {
      store.close();
      throw error.getCause() instanceof FeatwatchException ? ((FeatwatchException) error.getCause()).here() : error;
    }
  }

  /**
   * As {@link #open(String, String)}, but it connects at the first call, and again at the next if that fails. So a
   * database that is down fails calls, not the program that starts meanwhile.
   */
  public static FeatwatchStore openLazily(String url, String statsDataset) {
    NativeLibrary.load();
    return new FeatwatchStore(Native.open(requireNonNull(url, "url"), requireNonNull(statsDataset, "statsDataset")));
  }

  /** Reads keys, giving one response per request, in order. */
  public CompletableFuture<List<GetResponse>> multiGet(List<GetRequest> requests) {
    List<GetRequest> gets = List.copyOf(requests);
    Encoder request = new Encoder("get").size(gets.size());
    gets.forEach(get -> get.write(request));
    return call(request, reply -> {
      List<GetResponse> responses = new ArrayList<>(gets.size());
      gets.forEach(get -> responses.add(new GetResponse(get, reply)));
      return responses;
    });
  }

  /**
   * Writes values, and says of each whether it was stored. Why one was not is logged as a warning. A write that failed
   * for want of an answer may still have been applied.
   */
  public CompletableFuture<List<Boolean>> multiPut(List<PutRequest> requests) {
    List<PutRequest> puts = List.copyOf(requests);
    Encoder request = new Encoder("put").size(puts.size());
    puts.forEach(put -> put.write(request));
    return call(request, reply -> outcomes(puts, reply));
  }

  /** Lists a page of the keys that have a plain value or a live cell. */
  public CompletableFuture<ListPage> list(ListRequest page) {
    Encoder request = new Encoder("list");
    page.write(request);
    return call(request, ListPage::new);
  }

  /** As {@link #collect(String, CollectOptions)}, with the defaults. */
  public CompletableFuture<CollectReport> collect(String table) {
    return collect(table, new CollectOptions());
  }

  /** Computes and stores the statistics of the table at a path or an {@code s3://} or {@code gs://} URL. */
  public CompletableFuture<CollectReport> collect(String table, CollectOptions options) {
    Encoder request = new Encoder("collect").text(table);
    options.write(request);
    return call(request, CollectReport::new);
  }

  /** As {@link #ingest(Path, String, IngestOptions)}, with the defaults. */
  public CompletableFuture<IngestReport> ingest(Path file, String stream) {
    return ingest(file, stream, new IngestOptions());
  }

  /** As {@link #ingest(String, String, IngestOptions)}, for a local file, folder or table. */
  public CompletableFuture<IngestReport> ingest(Path file, String stream, IngestOptions options) {
    return ingest(file.toString(), stream, options);
  }

  /**
   * Makes a coverage stream mirror a JSON Lines, CSV or Parquet file, a folder of them, or an Iceberg or Delta table,
   * at a path or an {@code s3://} or {@code gs://} URL. What was added before is not added again. Each file is stored
   * whole or not at all, and the first one that is refused is the failure.
   */
  public CompletableFuture<IngestReport> ingest(String source, String stream, IngestOptions options) {
    Encoder request = new Encoder("ingest").text(source).text(stream);
    options.write(request);
    return call(request, IngestReport::new);
  }

  /**
   * Lets go of the store, without waiting for the calls under way, which still finish. It can be repeated. Any later
   * call throws an {@link IllegalStateException}.
   */
  @Override
  public void close() {
    closer.clean();
  }

  <T> CompletableFuture<T> call(Encoder request, Function<Decoder, T> read) {
    try {
      return Calls.start(number, request, read);
    } finally {
      // The cleaner must not close the store under a caller that has just dropped it.
      Reference.reachabilityFence(this);
    }
  }

  /** Logs one line per reason, since an outage or a long backfill gives thousands of puts the same one. */
  private static List<Boolean> outcomes(List<PutRequest> puts, Decoder reply) {
    List<Boolean> outcomes = new ArrayList<>(puts.size());
    Map<String, List<PutRequest>> unstored = new LinkedHashMap<>();
    for (PutRequest put : puts) {
      boolean stored = reply.flag();
      outcomes.add(stored);
      if (!stored) {
        unstored.computeIfAbsent(reply.error().getMessage(), reason -> new ArrayList<>()).add(put);
      }
    }
    unstored.forEach((reason, same) -> {
      String others = same.size() == 1 ? "" : " and " + (same.size() - 1) + " more";
      String line = "Not stored: " + same.get(0) + others + ": " + reason;
      LOG.log(Logger.Level.WARNING, CONTROL.matcher(line).replaceAll("?"));
    });
    return outcomes;
  }
}
