package featwatch;

import static java.util.Objects.requireNonNull;

import java.util.OptionalLong;

/** Reads one key: its timed cells in an inclusive range or, with neither end, its plain value if it has one. */
public final class GetRequest {
  private final byte[] keyBytes;
  private final String dataset;
  private final OptionalLong startTsMillis;
  private final OptionalLong endTsMillis;

  /** Asks for the key's plain value if it has one, else for every live cell. */
  public GetRequest(byte[] keyBytes, String dataset) {
    this(keyBytes, dataset, OptionalLong.empty(), OptionalLong.empty());
  }

  /** Asks for the cells between two times in epoch milliseconds. */
  public GetRequest(byte[] keyBytes, String dataset, long startTsMillis, long endTsMillis) {
    this(keyBytes, dataset, OptionalLong.of(startTsMillis), OptionalLong.of(endTsMillis));
  }

  /** Asks for the cells of a range whose ends may be open. */
  public GetRequest(byte[] keyBytes, String dataset, OptionalLong startTsMillis, OptionalLong endTsMillis) {
    this.keyBytes = requireNonNull(keyBytes, "keyBytes");
    this.dataset = requireNonNull(dataset, "dataset");
    this.startTsMillis = requireNonNull(startTsMillis, "startTsMillis");
    this.endTsMillis = requireNonNull(endTsMillis, "endTsMillis");
  }

  /** The key. */
  public byte[] keyBytes() {
    return keyBytes;
  }

  /** The dataset that the key belongs to. */
  public String dataset() {
    return dataset;
  }

  void write(Encoder request) {
    request.bytes(keyBytes).text(dataset).optional(startTsMillis).optional(endTsMillis);
  }
}
