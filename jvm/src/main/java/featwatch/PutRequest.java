package featwatch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.OptionalLong;

/** Writes one timed cell or, without a timestamp, the key's plain value, which never expires. */
public final class PutRequest {
  private final byte[] keyBytes;
  private final byte[] valueBytes;
  private final String dataset;
  private final OptionalLong tsMillis;

  /** Replaces the key's plain value. */
  public PutRequest(byte[] keyBytes, byte[] valueBytes, String dataset) {
    this(keyBytes, valueBytes, dataset, OptionalLong.empty());
  }

  /** Writes the cell at a time in epoch milliseconds. */
  public PutRequest(byte[] keyBytes, byte[] valueBytes, String dataset, long tsMillis) {
    this(keyBytes, valueBytes, dataset, OptionalLong.of(tsMillis));
  }

  /** Does either. */
  public PutRequest(byte[] keyBytes, byte[] valueBytes, String dataset, OptionalLong tsMillis) {
    this.keyBytes = requireNonNull(keyBytes, "keyBytes");
    this.valueBytes = requireNonNull(valueBytes, "valueBytes");
    this.dataset = requireNonNull(dataset, "dataset");
    this.tsMillis = requireNonNull(tsMillis, "tsMillis");
  }

  /** Where it writes. The value is left out. */
  @Override
  public String toString() {
    String time = tsMillis.isPresent() ? " at " + Instant.ofEpochMilli(tsMillis.getAsLong()) : "";
    return new String(keyBytes, UTF_8) + " in " + dataset + time;
  }

  void write(Encoder request) {
    request.bytes(keyBytes).bytes(valueBytes).text(dataset).optional(tsMillis);
  }
}
