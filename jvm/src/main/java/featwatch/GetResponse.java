package featwatch;

import java.util.List;
import java.util.Optional;

/** The answer to one {@link GetRequest}. Each request of a batch succeeds or fails alone. */
public final class GetResponse {
  private final GetRequest request;
  private final List<TimedValue> values;
  private final FeatwatchException error;

  GetResponse(GetRequest request, Decoder reply) {
    this.request = request;
    boolean succeeded = reply.flag();
    values = succeeded ? reply.list(TimedValue::new) : null;
    error = succeeded ? null : reply.error();
  }

  /** The request that this answers. */
  public GetRequest request() {
    return request;
  }

  /**
   * The values, oldest first. Empty means absent.
   *
   * @throws FeatwatchException if the read failed
   */
  public List<TimedValue> values() {
    if (error != null) {
      throw error.here();
    }
    return values;
  }

  /** Why the read failed, if it did. */
  public Optional<FeatwatchException> error() {
    return Optional.ofNullable(error);
  }
}
