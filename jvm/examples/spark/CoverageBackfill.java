import featwatch.FeatwatchStore;
import featwatch.IngestOptions;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.util.SerializableConfiguration;

/**
 * Ingests what a glob matches into the store that FEATWATCH_STORE names, one task per match. Arguments: STREAM GLOB.
 * A match is a file, a folder of files, or the folder of an Iceberg or Delta table.
 *
 * <p>featwatch knows a file by its contents and publishes it whole or not at all. So a task that is retried, or run
 * twice at once by speculation, counts nothing twice, and neither does running the whole job again.
 */
public final class CoverageBackfill {
  private CoverageBackfill() {}

  public static void main(String[] args) throws IOException {
    String url = System.getenv("FEATWATCH_STORE");
    if (args.length != 2 || url == null) {
      throw new IllegalArgumentException("set FEATWATCH_STORE, and give the arguments STREAM GLOB");
    }
    String dataset = System.getenv().getOrDefault("FEATWATCH_STATS_DATASET", FeatwatchStore.DEFAULT_STATS_DATASET);
    String stream = args[0];
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("featwatch backfill of " + stream))) {
      SerializableConfiguration hadoop = new SerializableConfiguration(spark.hadoopConfiguration());
      List<String> sources = find(new Path(args[1]), hadoop.value());
      spark.parallelize(sources, sources.size())
          .map(source -> {
            try (FeatwatchStore store = FeatwatchStore.open(url, dataset)) {
              return source + ": " + ingest(store, stream, new Path(source), hadoop.value());
            }
          })
          .collect()
          .forEach(System.out::println);
    }
  }

  private static List<String> find(Path glob, Configuration hadoop) throws IOException {
    List<String> files = new ArrayList<>();
    FileStatus[] matches = glob.getFileSystem(hadoop).globStatus(glob);
    for (FileStatus match : matches == null ? new FileStatus[0] : matches) {
      files.add(match.getPath().toString());
    }
    if (files.isEmpty()) {
      throw new IOException("nothing matches " + glob);
    }
    return files;
  }

  private static String ingest(FeatwatchStore store, String stream, Path source, Configuration hadoop)
      throws Exception {
    if (source.getFileSystem(hadoop).getFileStatus(source).isDirectory()) {
      // Only the jar knows which of a table's files and rows are live, so it reads them itself.
      return store.ingest(source.toString(), stream, new IngestOptions()).get().toString();
    }
    return ingestCopy(store, stream, source, hadoop);
  }

  /** The file may be wherever Hadoop reaches, which is more than the jar does. */
  private static String ingestCopy(FeatwatchStore store, String stream, Path file, Configuration hadoop)
      throws Exception {
    java.nio.file.Path folder = Files.createTempDirectory("featwatch-backfill-");
    java.nio.file.Path copy = folder.resolve(file.getName());
    try (InputStream contents = file.getFileSystem(hadoop).open(file)) {
      Files.copy(contents, copy);
      return store.ingest(copy, stream).get().toString();
    } finally {
      Files.deleteIfExists(copy);
      Files.delete(folder);
    }
  }
}
