package featwatch;

/** A value and its timestamp. */
public final class TimedValue {
  private final byte[] bytes;
  private final long millis;

  TimedValue(Decoder reply) {
    bytes = reply.bytes();
    millis = reply.number();
  }

  /** The value. */
  public byte[] bytes() {
    return bytes;
  }

  /** Epoch milliseconds. For a plain value it is the time of the write. */
  public long millis() {
    return millis;
  }
}
