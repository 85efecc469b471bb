import featwatch.FeatwatchStore;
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
 * Ingests coverage files into the store that FEATWATCH_STORE names, one task per file. Arguments: STREAM GLOB.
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
      List<String> files = find(new Path(args[1]), hadoop.value());
      spark.parallelize(files, files.size())
          .map(file -> {
            try (FeatwatchStore store = FeatwatchStore.open(url, dataset)) {
              return file + ": " + ingest(store, stream, new Path(file), hadoop.value());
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
      if (!match.isFile()) {
        throw new IOException(match.getPath() + " is a folder; give a glob of files, such as 'samples/*/*.parquet'");
      }
      files.add(match.getPath().toString());
    }
    if (files.isEmpty()) {
      throw new IOException("no file matches " + glob);
    }
    return files;
  }

  /** The jar reads local files, and this one may be wherever Hadoop reaches. */
  private static String ingest(FeatwatchStore store, String stream, Path file, Configuration hadoop) throws Exception {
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
