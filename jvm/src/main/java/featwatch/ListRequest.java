package featwatch;

import static java.util.Objects.requireNonNull;

/** Asks for one page of a dataset's keys. */
public final class ListRequest {
  private final String dataset;
  private final byte[] prefix;
  private final byte[] startAfter;
  private final int limit;

  /** Asks for the first 1000 keys that start with {@code prefix}. */
  public ListRequest(String dataset, byte[] prefix) {
    this(dataset, prefix, null, 1000);
  }

  private ListRequest(String dataset, byte[] prefix, byte[] startAfter, int limit) {
    this.dataset = requireNonNull(dataset, "dataset");
    this.prefix = requireNonNull(prefix, "prefix");
    this.startAfter = startAfter;
    this.limit = limit;
  }

  /** The same request for the keys that sort after {@code key}, such as {@link ListPage#next}. */
  public ListRequest startAfter(byte[] key) {
    return new ListRequest(dataset, prefix, requireNonNull(key, "key"), limit);
  }

  /** The same request for at most this many keys, from 1 to 10,000. */
  public ListRequest limit(int keys) {
    return new ListRequest(dataset, prefix, startAfter, keys);
  }

  void write(Encoder request) {
    request.text(dataset).bytes(prefix).optional(startAfter).size(limit);
  }
}
