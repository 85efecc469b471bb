package featwatch;

import static featwatch.Fixtures.assertFails;
import static featwatch.Fixtures.await;
import static featwatch.Fixtures.bytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Phaser;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Opening, closing, panics, outages and callbacks. */
class LifecycleTest {
  private static final List<PutRequest> PUT = List.of(new PutRequest(bytes("k"), bytes("v"), "d"));
  private static final List<GetRequest> GET = List.of(new GetRequest(bytes("k"), "d"));

  @TempDir Path folder;

  @Test
  void closeCanBeRepeatedLetsCallsFinishAndRefusesLaterOnes() throws Exception {
    FeatwatchStore store = FeatwatchStore.open(folder.toString());
    CompletableFuture<List<Boolean>> underWay = store.multiPut(PUT);
    store.close();
    store.close();
    assertEquals(List.of(true), await(underWay));
    assertThrows(IllegalStateException.class, () -> store.multiGet(GET));
    assertThrows(IllegalStateException.class, () -> store.collect("table"));
  }

  @Test
  void panicsBecomeExceptionsAndTheStoreGoesOn() throws Exception {
    try (FeatwatchStore store = FeatwatchStore.open(folder.toString())) {
      FeatwatchException.Kind failed = FeatwatchException.Kind.FAILED;
      assertFails(store.call(new Encoder("bogus"), reply -> null), failed, "no operation bogus");
      assertFails(store.call(new Encoder("get").size(1), reply -> null), failed, "featwatch panicked");
      assertEquals(List.of(true), await(store.multiPut(PUT)));
    }
  }

  @Test
  void outagesNameTheirCauseAndNeverThePassword() throws Exception {
    try (ServerSocket silent = Fixtures.silentServer(); Warnings warnings = new Warnings()) {
      String url = Fixtures.urlOf(silent, "0.2");
      FeatwatchException error = assertThrows(FeatwatchException.class, () -> FeatwatchStore.open(url));
      assertEquals(FeatwatchException.Kind.UNAVAILABLE, error.kind());
      try (FeatwatchStore store = FeatwatchStore.openLazily(url, "metrics")) {
        assertEquals(List.of(false), await(store.multiPut(PUT)));
        String read = await(store.multiGet(GET)).get(0).error().orElseThrow().toString();
        for (String message : List.of(error.toString(), warnings.lines.get(0), read)) {
          assertTrue(message.contains("no answer within") && !message.contains("s3cret"), message);
        }
      }
    }
  }

  @Test
  void lazyStoresTryAgainAtTheNextCall() throws Exception {
    Path obstacle = Files.createFile(folder.resolve("store"));
    try (FeatwatchStore store = FeatwatchStore.openLazily(obstacle.toString(), "metrics")) {
      assertTrue(await(store.multiGet(GET)).get(0).error().isPresent());
      Files.delete(obstacle);
      assertFalse(await(store.multiGet(GET)).get(0).error().isPresent());
    }
  }

  @Test
  void callbacksMayBlockAndWaitForOtherCalls() throws Exception {
    int callbacks = 64;
    Phaser allBlocked = new Phaser(callbacks);
    List<CompletableFuture<List<Boolean>>> calls = new ArrayList<>();
    try (ServerSocket silent = Fixtures.silentServer();
        FeatwatchStore slow = FeatwatchStore.openLazily(Fixtures.urlOf(silent, "3"), "slow");
        FeatwatchStore store = FeatwatchStore.open(folder.toString())) {
      for (int nth = 0; nth < callbacks; nth++) {
        // These calls end long after their callbacks are attached, so none runs on this thread.
        calls.add(slow.multiGet(GET).thenApply(failed -> {
          assertEquals("featwatch-callback", Thread.currentThread().getName());
          allBlocked.arriveAndAwaitAdvance();
          return store.multiPut(PUT).join();
        }));
      }
      for (CompletableFuture<List<Boolean>> call : calls) {
        assertEquals(List.of(true), await(call));
      }
    }
  }
}
