import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Files;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.ManifestReader;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;

/**
 * Sums rows and null counts per partition with Iceberg's Java library, reading each manifest with ManifestFiles.read
 * as Chronon does. Arguments: METADATA_JSON plain|tuned ROUNDS. "tuned" uses every core and decodes only the fields
 * that it needs. It prints the seconds of its fastest round, which with several rounds is a warm one.
 */
public class JavaPeer {
  private static final int ROWS = -1;

  static class LocalFiles implements FileIO {
    @Override
    public InputFile newInputFile(String location) {
      return Files.localInput(location.replaceFirst("^file://", ""));
    }

    @Override
    public OutputFile newOutputFile(String location) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void deleteFile(String location) {
      throw new UnsupportedOperationException();
    }
  }

  static long nulls(ManifestFile manifest, FileIO io, TableMetadata table, boolean tuned) {
    Map<String, Map<Integer, Long>> sums = new HashMap<>();
    try (ManifestReader<DataFile> reader = ManifestFiles.read(manifest, io, table.specsById())) {
      for (DataFile file : tuned ? reader.select(List.of("partition", "record_count", "null_value_counts")) : reader) {
        Map<Integer, Long> sum = sums.computeIfAbsent(file.partition().get(0, String.class), ds -> new HashMap<>());
        sum.merge(ROWS, file.recordCount(), Long::sum);
        file.nullValueCounts().forEach((id, count) -> sum.merge(id, count, Long::sum));
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    sums.values().forEach(sum -> sum.remove(ROWS));
    return sums.values().stream().flatMap(sum -> sum.values().stream()).mapToLong(Long::longValue).sum();
  }

  public static void main(String[] args) {
    boolean tuned = args[1].equals("tuned");
    long nulls = 0;
    double fastest = Double.MAX_VALUE;
    for (int round = 0; round < Integer.parseInt(args[2]); round++) {
      long started = System.nanoTime();
      FileIO io = new LocalFiles();
      TableMetadata table = TableMetadataParser.read(io, args[0]);
      List<ManifestFile> manifests = table.currentSnapshot().dataManifests(io);
      nulls = (tuned ? manifests.parallelStream() : manifests.stream()).mapToLong(m -> nulls(m, io, table, tuned)).sum();
      fastest = Math.min(fastest, (System.nanoTime() - started) / 1e9);
    }
    System.out.println("{\"nulls\": " + nulls + ", \"seconds\": " + fastest + "}");
  }
}
