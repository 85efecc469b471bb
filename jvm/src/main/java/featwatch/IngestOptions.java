package featwatch;

import java.nio.file.Path;
import java.time.ZoneId;
import java.util.List;
import java.util.OptionalLong;

/** How to ingest samples. Each option is that of {@code featwatch coverage ingest} with the same name. */
public final class IngestOptions {
  /** What new files do to the records of earlier ones in the same hours, where the records cannot tell. */
  public enum Overlap {
    /** They take their place, as after a rerun. */
    REPLACE,
    /** They count as well. */
    ADD
  }

  private String catalog;
  private String timeField;
  private String experimentField;
  private String labelField;
  private String featuresField;
  private boolean skipBad;
  private boolean asNew;
  private String overlap;
  private String rejects;
  private String timeZone;
  private List<String> positiveLabels = List.of();
  private List<String> negativeLabels = List.of();
  private OptionalLong thresholdBits = OptionalLong.empty();
  private List<String> nullValues;

  /** The defaults. */
  public IngestOptions() {}

  /** The field with the time, instead of {@code ts}. */
  public IngestOptions timeField(String field) {
    timeField = field;
    return this;
  }

  /** The field with the experiment, instead of {@code experiment}. */
  public IngestOptions experimentField(String field) {
    experimentField = field;
    return this;
  }

  /** The field with the label, instead of {@code label}. */
  public IngestOptions labelField(String field) {
    labelField = field;
    return this;
  }

  /** The field with a list of the names of present features, instead of {@code features}. */
  public IngestOptions featuresField(String field) {
    featuresField = field;
    return this;
  }

  /** The zone of times that name none, instead of UTC. */
  public IngestOptions timeZone(ZoneId zone) {
    timeZone = zone.normalized().getId();
    return this;
  }

  /** The labels that are positive. Without {@link #negativeLabels}, all others are negative. */
  public IngestOptions positiveLabels(String... labels) {
    positiveLabels = List.of(labels);
    return this;
  }

  /** The labels that are negative. Without {@link #positiveLabels}, all others are positive. */
  public IngestOptions negativeLabels(String... labels) {
    negativeLabels = List.of(labels);
    return this;
  }

  /** Labels are numbers, and those above {@code threshold} are positive. */
  public IngestOptions labelAbove(double threshold) {
    thresholdBits = OptionalLong.of(Double.doubleToLongBits(threshold));
    return this;
  }

  /** The CSV cells that are missing values, besides {@code NULL}, {@code NaN} and the like. */
  public IngestOptions nullValues(String... words) {
    nullValues = List.of(words);
    return this;
  }

  /** Stores a file's good records even if others are malformed. */
  public IngestOptions skipBad() {
    skipBad = true;
    return this;
  }

  /** Counts a new or changed file in full, even if it looks like one ingested before. */
  public IngestOptions asNew() {
    asNew = true;
    return this;
  }

  /** Settles what would otherwise be refused as ambiguous. It is remembered for the source. */
  public IngestOptions overlap(Overlap choice) {
    overlap = choice.name();
    return this;
  }

  /** The URL of the catalog in which the source is a table's name. */
  public IngestOptions catalog(String url) {
    catalog = url;
    return this;
  }

  /** Appends malformed records to this file. By default they are only counted, and the first few noted. */
  public IngestOptions rejects(Path file) {
    rejects = file.toString();
    return this;
  }

  void write(Encoder request) {
    request.optional(catalog);
    request.optional(timeField).optional(experimentField).optional(labelField).optional(featuresField);
    request.flag(skipBad).flag(asNew).optional(overlap).optional(rejects);
    request.optional(timeZone).texts(positiveLabels).texts(negativeLabels);
    request.optional(thresholdBits).flag(nullValues != null);
    if (nullValues != null) {
      request.texts(nullValues);
    }
  }
}
