package featwatch;

import java.util.List;
import java.util.Optional;

/** One page of keys. */
public final class ListPage {
  private final List<byte[]> keys;
  private final byte[] next;

  ListPage(Decoder reply) {
    keys = reply.list(Decoder::bytes);
    next = reply.flag() ? reply.bytes() : null;
  }

  /** The keys, in byte order. */
  public List<byte[]> keys() {
    return keys;
  }

  /** What to give {@link ListRequest#startAfter} for the next page, if more keys follow. */
  public Optional<byte[]> next() {
    return Optional.ofNullable(next);
  }
}
