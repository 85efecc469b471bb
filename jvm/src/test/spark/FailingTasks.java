import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.util.TaskCompletionListener;

/**
 * A Spark plugin that makes any job retry tasks. The first attempt at every third partition fails after all its work,
 * and one executor dies during a task. The process of each attempt is appended to the file that ATTEMPTS names.
 */
public final class FailingTasks implements SparkPlugin, ExecutorPlugin {
  private static final int FATAL_PARTITION = 10;

  @Override
  public DriverPlugin driverPlugin() {
    return null;
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return this;
  }

  @Override
  public void onTaskStart() {
    TaskContext task = TaskContext.get();
    try {
      String line = task.partitionId() + " " + ProcessHandle.current().pid() + "\n";
      Files.writeString(Path.of(System.getenv("ATTEMPTS")), line, StandardOpenOption.APPEND);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    if (task.attemptNumber() > 0) {
      return;
    }
    if (task.partitionId() % 3 == 0) {
      task.addTaskCompletionListener((TaskCompletionListener) context -> {
        throw new IllegalStateException("this attempt is meant to fail");
      });
    } else if (task.partitionId() == FATAL_PARTITION) {
      CompletableFuture.delayedExecutor(50, TimeUnit.MILLISECONDS).execute(() -> Runtime.getRuntime().halt(9));
      // However quick the task is, it does not get to report its success.
      task.addTaskCompletionListener((TaskCompletionListener) context -> Runtime.getRuntime().halt(9));
    }
  }
}
