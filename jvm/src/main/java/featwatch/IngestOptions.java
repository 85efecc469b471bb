package featwatch;

import java.nio.file.Path;

/** How to ingest samples. Each option is that of {@code featwatch coverage ingest} with the same name. */
public final class IngestOptions {
  private String timeField;
  private String experimentField;
  private String labelField;
  private String featuresField;
  private boolean skipBad;
  private boolean asNew;
  private String rejects;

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

  /** The field with the 0/1 label, instead of {@code label}. */
  public IngestOptions labelField(String field) {
    labelField = field;
    return this;
  }

  /** The field with a list of the names of present features, instead of {@code features}. */
  public IngestOptions featuresField(String field) {
    featuresField = field;
    return this;
  }

  /** Stores a file's good records even if others are malformed or outside the retention. */
  public IngestOptions skipBad() {
    skipBad = true;
    return this;
  }

  /** Takes a file as new although it starts like one ingested before. */
  public IngestOptions asNew() {
    asNew = true;
    return this;
  }

  /** Appends malformed records to this file. By default they are only counted, and the first few noted. */
  public IngestOptions rejects(Path file) {
    rejects = file.toString();
    return this;
  }

  void write(Encoder request) {
    request.optional(timeField).optional(experimentField).optional(labelField).optional(featuresField);
    request.flag(skipBad).flag(asNew).optional(rejects);
  }
}
