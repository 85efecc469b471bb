package featwatch;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;

/**
 * Turns the library's replies into completed futures.
 *
 * <p>While any call is under way, exactly one thread waits for a reply. It hands that duty on before it completes the
 * future, so a callback that blocks holds up nothing else. A thread that waits for its own call takes that reply
 * itself, which saves waking a second thread.
 */
final class Calls {
  private static final long ANY_CALL = 0;
  private static final Executor THREADS =
      new ThreadPoolExecutor(0, Integer.MAX_VALUE, 5, TimeUnit.SECONDS, new SynchronousQueue<>(), Calls::daemon);
  private static final Map<Long, Call<?>> CALLS = new ConcurrentHashMap<>();
  private static final AtomicLong LAST_NUMBER = new AtomicLong();
  private static final AtomicLong UNDER_WAY = new AtomicLong();
  private static final AtomicBoolean AWAITED = new AtomicBoolean();

  private Calls() {}

  /** Starts a call, whose result {@code read} takes from the reply. */
  static <T> CompletableFuture<T> start(long store, Encoder request, Function<Decoder, T> read) {
    long number = LAST_NUMBER.incrementAndGet();
    Call<T> call = new Call<>(number, read);
    CALLS.put(number, call);
    UNDER_WAY.incrementAndGet();
    boolean started = false;
    try {
      started = Native.submit(store, number, request.finish());
    } finally {
      if (!started) {
        end(number);
      }
    }
    if (!started) {
      throw new IllegalStateException("the featwatch store is closed");
    }
    awaitNextReply();
    return call;
  }

  private static Call<?> end(long number) {
    UNDER_WAY.decrementAndGet();
    return CALLS.remove(number);
  }

  private static void awaitNextReply() {
    if (UNDER_WAY.get() > 0 && AWAITED.compareAndSet(false, true)) {
      try {
        THREADS.execute(Calls::deliver);
      } catch (OutOfMemoryError noThread) {
        // Were nobody to wait, no call would ever end again.
        deliver();
      }
    }
  }

  private static void deliver() {
    byte[][] reply;
    Call<?> answered;
    try {
      long[] number = {ANY_CALL};
      do {
        reply = Native.take(ANY_CALL, number);
      } while (number[0] == ANY_CALL && UNDER_WAY.get() > 0);
      answered = number[0] == ANY_CALL ? null : end(number[0]);
    } finally {
      AWAITED.set(false);
      awaitNextReply();
    }
    if (answered != null) {
      answered.answer(reply);
    }
  }

  /** It inherits neither the thread-locals nor the class loader of whoever happens to need it first. */
  private static Thread daemon(Runnable work) {
    Thread thread = new Thread(null, work, "featwatch-callback", 0, false);
    thread.setDaemon(true);
    thread.setContextClassLoader(Calls.class.getClassLoader());
    return thread;
  }

  private static final class Call<T> extends CompletableFuture<T> {
    private final long number;
    private final Function<Decoder, T> read;

    Call(long number, Function<Decoder, T> read) {
      this.number = number;
      this.read = read;
    }

    @Override
    public T join() {
      claim();
      return super.join();
    }

    @Override
    public T get() throws InterruptedException, ExecutionException {
      claim();
      return super.get();
    }

    /** Takes the reply if it comes soon. A callback that is waiting for it must not run on this thread. */
    private void claim() {
      if (!isDone() && getNumberOfDependents() == 0) {
        long[] answered = {ANY_CALL};
        byte[][] reply = Native.take(number, answered);
        if (answered[0] == number) {
          end(number).answer(reply);
        }
      }
    }

    void answer(byte[][] message) {
      try {
        if (message == null) {
          String advice = "the reply is too large for this JVM; ask for less at a time";
          throw new FeatwatchException(FeatwatchException.Kind.FAILED, advice, null);
        }
        Decoder reply = new Decoder(message);
        if (reply.flag()) {
          complete(read.apply(reply));
        } else {
          completeExceptionally(reply.error());
        }
      } catch (RuntimeException | OutOfMemoryError error) {
        completeExceptionally(error);
      }
    }
  }
}
