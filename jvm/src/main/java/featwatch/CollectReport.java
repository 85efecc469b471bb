package featwatch;

import java.util.List;

/** What a collection did. */
public final class CollectReport {
  private final String name;
  private final long periodsWritten;
  private final long periodsUnchanged;
  private final long periodsNotStored;
  private final List<String> notes;
  private final String summary;

  CollectReport(Decoder reply) {
    name = reply.text();
    periodsWritten = reply.number();
    periodsUnchanged = reply.number();
    periodsNotStored = reply.number();
    notes = reply.list(Decoder::text);
    summary = reply.text();
  }

  /** The name that the statistics are stored under. */
  public String name() {
    return name;
  }

  /** Periods that were new or had changed. */
  public long periodsWritten() {
    return periodsWritten;
  }

  /** Periods that were already stored as they are. */
  public long periodsUnchanged() {
    return periodsUnchanged;
  }

  /** Periods older than the store's retention, or more than 31 days ahead. */
  public long periodsNotStored() {
    return periodsNotStored;
  }

  /** What was left out and how to keep it, and what would make the scan cheaper. */
  public List<String> notes() {
    return notes;
  }

  /** One line for a log. */
  @Override
  public String toString() {
    return summary;
  }
}
