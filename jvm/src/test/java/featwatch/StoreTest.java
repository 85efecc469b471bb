package featwatch;

import static featwatch.Fixtures.DAY;
import static featwatch.Fixtures.TODAY;
import static featwatch.Fixtures.assertFails;
import static featwatch.Fixtures.await;
import static featwatch.Fixtures.bytes;
import static featwatch.Fixtures.text;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.OptionalLong;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Gets, puts and lists on each backend. The store's own rules are the conformance suite's to test. */
@ParameterizedClass
@EnumSource(Sandbox.Backend.class)
class StoreTest {
  @TempDir static Path folder;
  private static FeatwatchStore store;

  @Parameter Sandbox.Backend backend;

  @BeforeParameterizedClassInvocation
  static void open(Sandbox.Backend backend) {
    store = new Sandbox(backend, folder).store;
  }

  @AfterParameterizedClassInvocation
  static void close() {
    store.close();
  }

  @Test
  void randomBatchesAgreeWithSortedMaps() throws Exception {
    Random random = new Random(9);
    int[] lengths = {0, 1, 200, Encoder.OWN_PART_BYTES - 1, Encoder.OWN_PART_BYTES, 70_000};
    List<byte[]> keys = List.of(bytes("t#m"), new byte[] {0, -1, '#'}, new byte[] {-128});
    List<NavigableMap<Long, ByteBuffer>> model = List.of(new TreeMap<>(), new TreeMap<>(), new TreeMap<>());
    String dataset = "é 𝄞";
    for (int round = 0; round < 10; round++) {
      List<PutRequest> puts = new ArrayList<>();
      for (int count = round * 3; count > 0; count--) {
        byte[] value = new byte[lengths[random.nextInt(lengths.length)]];
        random.nextBytes(value);
        int key = random.nextInt(keys.size());
        long ts = TODAY - random.nextInt(40) * DAY;
        puts.add(new PutRequest(keys.get(key), value, dataset, ts));
        model.get(key).put(ts, ByteBuffer.wrap(value));
      }
      assertEquals(Collections.nCopies(puts.size(), true), await(store.multiPut(puts)));

      long edge = TODAY - random.nextInt(40) * DAY;
      List<GetRequest> gets = List.of(
          new GetRequest(keys.get(0), dataset, edge - 9 * DAY, edge),
          new GetRequest(keys.get(1), dataset, OptionalLong.of(edge), OptionalLong.empty()),
          new GetRequest(keys.get(2), dataset, OptionalLong.empty(), OptionalLong.of(edge)));
      List<Map<Long, ByteBuffer>> expected = List.of(
          model.get(0).subMap(edge - 9 * DAY, true, edge, true),
          model.get(1).tailMap(edge, true),
          model.get(2).headMap(edge, true));
      List<GetResponse> responses = await(store.multiGet(gets));
      for (int key = 0; key < keys.size(); key++) {
        assertSame(gets.get(key), responses.get(key).request());
        assertEquals(List.copyOf(expected.get(key).entrySet()), cells(responses.get(key)));
      }
    }
  }

  private static List<Map.Entry<Long, ByteBuffer>> cells(GetResponse response) {
    return response.values().stream()
        .map(cell -> Map.entry(cell.millis(), ByteBuffer.wrap(cell.bytes())))
        .collect(toList());
  }

  @Test
  void theLargestPlainValueComesBackAndIsCopiedByTheCall() throws Exception {
    byte[] value = new byte[8 << 20];
    new Random(1).nextBytes(value);
    byte[] reused = value.clone();
    CompletableFuture<List<Boolean>> put = store.multiPut(List.of(new PutRequest(bytes("k"), reused, "large")));
    reused[0]++;
    assertEquals(List.of(true), await(put));
    List<GetResponse> responses = await(store.multiGet(List.of(new GetRequest(bytes("k"), "large"))));
    assertArrayEquals(value, responses.get(0).values().get(0).bytes());
  }

  @Test
  void putsThatAreNotStoredGiveFalseAndLogWhy() throws Exception {
    byte[] key = bytes("k\nforged {0}");
    List<PutRequest> puts = List.of(
        new PutRequest(key, key, "refused", 0),
        new PutRequest(key, key, "refused", TODAY),
        new PutRequest(key, key, "refused", Long.MIN_VALUE),
        new PutRequest(key, key, "refused", Long.MAX_VALUE),
        new PutRequest(key, new byte[(8 << 20) + 1], "refused"));
    try (Warnings warnings = new Warnings()) {
      assertEquals(List.of(false, true, false, false, false), await(store.multiPut(puts)));
      assertLinesMatch(
          List.of(
              "Not stored: k\\?forged \\{0} in refused at 1970-01-01T00:00:00Z and 1 more: .* retention. Hint: .*",
              "Not stored: .* more than 31 days ahead.*",
              "Not stored: .* the limit is 8 MiB.*"),
          warnings.lines);
    }
  }

  @Test
  void readsThatFailAreNotEmptyAndFailAlone() throws Exception {
    List<GetRequest> gets = List.of(new GetRequest(new byte[5000], "absent"), new GetRequest(bytes("k"), "absent"));
    List<GetResponse> responses = await(store.multiGet(gets));
    FeatwatchException error = assertThrows(FeatwatchException.class, responses.get(0)::values);
    assertTrue(error.getMessage().contains("the limit is 1000"), error.getMessage());
    assertEquals(FeatwatchException.Kind.INVALID_INPUT, responses.get(0).error().orElseThrow().kind());
    assertEquals(List.of(), responses.get(1).values());
    assertEquals(List.of(), await(store.multiGet(List.of())));
  }

  @Test
  void keysAreListedInPages() throws Exception {
    List<String> keys = List.of("a#1", "a#2", "a#3", "b#1");
    await(store.multiPut(keys.stream().map(key -> new PutRequest(bytes(key), bytes(""), "listed")).collect(toList())));
    ListRequest request = new ListRequest("listed", bytes("a#")).limit(2);
    ListPage first = await(store.list(request));
    ListPage second = await(store.list(request.startAfter(first.next().orElseThrow())));
    assertEquals(keys.subList(0, 2), first.keys().stream().map(Fixtures::text).collect(toList()));
    assertEquals(keys.subList(2, 3), second.keys().stream().map(Fixtures::text).collect(toList()));
    assertFalse(second.next().isPresent());
    assertFails(store.list(request.limit(-1)), FeatwatchException.Kind.INVALID_INPUT, "10000");
  }

  @Test
  void concurrentCallsEachGetTheirOwnReply() throws Exception {
    List<CompletableFuture<List<GetResponse>>> calls = IntStream.range(0, 200).parallel().mapToObj(nth -> {
      byte[] key = bytes("key " + nth);
      return store.multiPut(List.of(new PutRequest(key, key, "concurrent", TODAY)))
          .thenCompose(stored -> store.multiGet(List.of(new GetRequest(key, "concurrent"))));
    }).collect(toList());
    for (int nth = 0; nth < calls.size(); nth++) {
      assertEquals("key " + nth, text(await(calls.get(nth)).get(0).values().get(0).bytes()));
    }
  }
}
