package featwatch;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;

/**
 * Turns the library's replies into completed futures.
 *
 * <p>While any call is under way, exactly one thread waits for a reply. It hands that duty on before it completes the
 * future, so a callback that blocks holds up nothing else. With no call under way no thread is in native code, where
 * the JVM would wait for it at exit.
 */
final class Calls {
  private static final Executor THREADS =
      new ThreadPoolExecutor(0, Integer.MAX_VALUE, 5, TimeUnit.SECONDS, new SynchronousQueue<>(), Calls::daemon);
  private static final Map<Long, Call<?>> CALLS = new ConcurrentHashMap<>();
  private static final AtomicLong LAST_NUMBER = new AtomicLong();
  private static final AtomicLong UNDER_WAY = new AtomicLong();

  private Calls() {}

  /** Starts a call, whose result {@code read} takes from the reply. */
  static <T> CompletableFuture<T> start(long store, Encoder request, Function<Decoder, T> read) {
    long number = LAST_NUMBER.incrementAndGet();
    Call<T> call = new Call<>(read);
    CALLS.put(number, call);
    boolean started = false;
    try {
      started = Native.submit(store, number, request.finish());
    } finally {
      if (!started) {
        CALLS.remove(number);
      }
    }
    if (!started) {
      throw new IllegalStateException("the featwatch store is closed");
    }
    if (UNDER_WAY.getAndIncrement() == 0) {
      awaitNextReply();
    }
    return call.future;
  }

  private static void awaitNextReply() {
    try {
      THREADS.execute(Calls::deliver);
    } catch (OutOfMemoryError noThread) {
      // Were nobody to wait, no call would ever end again.
      deliver();
    }
  }

  private static void deliver() {
    long[] number = new long[1];
    byte[][] reply = Native.take(number);
    if (UNDER_WAY.decrementAndGet() > 0) {
      awaitNextReply();
    }
    CALLS.remove(number[0]).complete(reply);
  }

  /** It inherits neither the thread-locals nor the class loader of whoever happens to need it first. */
  private static Thread daemon(Runnable work) {
    Thread thread = new Thread(null, work, "featwatch-callback", 0, false);
    thread.setDaemon(true);
    thread.setContextClassLoader(Calls.class.getClassLoader());
    return thread;
  }

  private static final class Call<T> {
    private final CompletableFuture<T> future = new CompletableFuture<>();
    private final Function<Decoder, T> read;

    Call(Function<Decoder, T> read) {
      this.read = read;
    }

    void complete(byte[][] message) {
      try {
        if (message == null) {
          String advice = "the reply is too large for this JVM; ask for less at a time";
          throw new FeatwatchException(FeatwatchException.Kind.FAILED, advice, null);
        }
        Decoder reply = new Decoder(message);
        if (reply.flag()) {
          future.complete(read.apply(reply));
        } else {
          future.completeExceptionally(reply.error());
        }
      } catch (RuntimeException | OutOfMemoryError error) {
        future.completeExceptionally(error);
      }
    }
  }
}
