package featwatch;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;

/** Takes what the jar logs, until it is closed. */
final class Warnings implements AutoCloseable {
  private static final Logger LOG = Logger.getLogger(FeatwatchStore.class.getName());

  final List<String> lines = new CopyOnWriteArrayList<>();

  Warnings() {
    LOG.setFilter(entry -> !lines.add(entry.getMessage()));
  }

  @Override
  public void close() {
    LOG.setFilter(null);
  }
}
