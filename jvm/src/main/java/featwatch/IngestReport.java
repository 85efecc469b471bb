package featwatch;

import java.util.List;

/** What an ingest has published. */
public final class IngestReport {
  private final long records;
  private final long replaced;
  private final long removed;
  private final long malformed;
  private final long outsideRetention;
  private final long files;
  private final long filesUnchanged;
  private final long copies;
  private final long linesWaiting;
  private final List<String> notes;

  IngestReport(Decoder reply) {
    records = reply.number();
    replaced = reply.number();
    removed = reply.number();
    malformed = reply.number();
    outsideRetention = reply.number();
    files = reply.number();
    filesUnchanged = reply.number();
    copies = reply.number();
    linesWaiting = reply.number();
    notes = reply.list(Decoder::text);
  }

  /** Records added to the stream, beyond those that took the place of others. */
  public long records() {
    return records;
  }

  /** Records that took the place of others, because their file or hour was rewritten. */
  public long replaced() {
    return replaced;
  }

  /** Records taken out of the stream, beyond those whose place others took. */
  public long removed() {
    return removed;
  }

  /** Records skipped as malformed. */
  public long malformed() {
    return malformed;
  }

  /** Records skipped as older than the store's retention. */
  public long outsideRetention() {
    return outsideRetention;
  }

  /** Files that had something new. */
  public long files() {
    return files;
  }

  /** Files that had nothing new. */
  public long filesUnchanged() {
    return filesUnchanged;
  }

  /** Files whose records were left out, because other files have the same ones. */
  public long copies() {
    return copies;
  }

  /** Last lines that are unfinished, and wait for the next ingest. */
  public long linesWaiting() {
    return linesWaiting;
  }

  /** The first malformed records, columns that were not found, and the like. */
  public List<String> notes() {
    return notes;
  }

  /** One line for a log. */
  @Override
  public String toString() {
    return String.format(
        "records added: %d, replaced: %d, removed: %d, malformed: %d, outside the retention: %d; "
            + "files with nothing new: %d; lines waiting: %d",
        records, replaced, removed, malformed, outsideRetention, filesUnchanged, linesWaiting);
  }
}
