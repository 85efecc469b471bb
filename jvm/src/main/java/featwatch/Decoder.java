package featwatch;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;

/** Reads a reply as {@code wire.rs} writes it. */
final class Decoder {
  private final ByteBuffer fields;
  private final byte[][] parts;
  private int nextPart = 1;

  Decoder(byte[][] message) {
    fields = ByteBuffer.wrap(message[0]);
    parts = message;
  }

  boolean flag() {
    return fields.get() != 0;
  }

  long number() {
    return fields.getLong();
  }

  byte[] bytes() {
    int length = fields.getInt();
    if (length >= Encoder.OWN_PART_BYTES) {
      return parts[nextPart++];
    }
    byte[] bytes = new byte[length];
    fields.get(bytes);
    return bytes;
  }

  String text() {
    return new String(bytes(), UTF_8);
  }

  <T> List<T> list(Function<Decoder, T> read) {
    int size = fields.getInt();
    List<T> items = new ArrayList<>(size);
    for (int index = 0; index < size; index++) {
      items.add(read.apply(this));
    }
    return Collections.unmodifiableList(items);
  }

  /** What follows the flag of a result that failed. */
  FeatwatchException error() {
    return new FeatwatchException(FeatwatchException.Kind.valueOf(text()), text(), null);
  }
}
