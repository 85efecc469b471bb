package featwatch;

import static featwatch.Fixtures.DAY;
import static featwatch.Fixtures.TODAY;
import static featwatch.Fixtures.assertFails;
import static featwatch.Fixtures.await;
import static featwatch.Fixtures.bytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import org.apache.thrift.TException;
import org.apache.thrift.protocol.TCompactProtocol;
import org.apache.thrift.protocol.TField;
import org.apache.thrift.protocol.TMap;
import org.apache.thrift.protocol.TProtocol;
import org.apache.thrift.protocol.TStruct;
import org.apache.thrift.protocol.TType;
import org.apache.thrift.transport.TMemoryBuffer;
import org.apache.thrift.transport.TMemoryInputTransport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Chronon's puts and queries, with Java's Thrift library at its end and the command line at the other. */
class ChrononTest {
  @TempDir Path folder;

  @ParameterizedTest
  @EnumSource
  void whatChrononWritesShowsUpEverywhere(Sandbox.Backend backend) throws Exception {
    List<PutRequest> puts = new ArrayList<>();
    for (int age = 30; age >= 0; age--) {
      byte[] counts = encode(10_000, age == 0 ? 6000 : 500 + age % 5);
      puts.add(new PutRequest(bytes("db.users#NULL_COUNTS"), counts, "db.users_BATCH", TODAY - age * DAY));
    }
    puts.add(new PutRequest(bytes("db.users#schema"), bytes("{\"7\":\"age\"}"), "db.users_BATCH"));
    try (Sandbox sandbox = new Sandbox(backend, folder)) {
      assertFalse(await(sandbox.store.multiPut(puts)).contains(false));

      assertEquals(List.of("db.users"), sandbox.cli("tables").findValuesAsText("name"));
      JsonNode days = sandbox.cli("show", "db.users").get("partitions");
      assertEquals(31, days.size());
      assertEquals(List.of(TODAY, 10_000L, 6000L), numbers(days.get(30), "/ts", "/rows", "/nulls/age"));

      List<String> failures = new ArrayList<>();
      for (JsonNode result : Sandbox.JSON.readTree(sandbox.start("check").finish(1)).get("results")) {
        if (result.get("status").asText().equals("fail")) {
          failures.add(result.get("check").asText() + " " + result.get("column").asText() + " " + result.get("ts"));
        }
      }
      assertEquals(List.of("null_rate age " + TODAY), failures);

      try (Program server = sandbox.start("serve", "--listen", "127.0.0.1:0")) {
        String url = Sandbox.JSON.readTree(server.firstLine()).get("url").asText();
        assertTrue(page(url + "/").contains("db.users"));
        assertTrue(page(url + "/table?name=db.users").contains("60%"));
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void whatCollectWritesIsReadByChrononsQuery(Sandbox.Backend backend) throws Exception {
    try (Sandbox sandbox = new Sandbox(backend, folder)) {
      String table = sandbox.cli("demo", "--dir", "demo").get("table").asText();
      CollectReport report = await(sandbox.store.collect(table));
      assertEquals(List.of("user_features", 42L), List.of(report.name(), report.periodsWritten()));
      assertEquals(42, await(sandbox.store.collect(table)).periodsUnchanged());

      List<GetResponse> responses = await(sandbox.store.multiGet(List.of(
          new GetRequest(bytes("user_features#NULL_COUNTS"), "user_features_BATCH", TODAY - 50 * DAY, TODAY),
          new GetRequest(bytes("user_features#schema"), "user_features_BATCH"))));
      JsonNode names = Sandbox.JSON.readTree(responses.get(1).values().get(0).bytes());
      JsonNode expected = sandbox.cli("inspect", table).get("partitions");
      List<TimedValue> cells = responses.get(0).values();
      assertEquals(42, cells.size());
      for (int day = 0; day < cells.size(); day++) {
        ObjectNode period = ((ObjectNode) expected.get(day)).retain("ts", "rows", "nulls");
        assertEquals(period, Sandbox.JSON.readTree(decode(cells.get(day), names).toString()));
      }
    }
  }

  @Test
  void collectTakesItsOptionsAndSaysWhatItLeftOut() throws Exception {
    try (Sandbox sandbox = new Sandbox(Sandbox.Backend.EMBEDDED, folder)) {
      String table = sandbox.cli("demo", "--dir", "first").get("table").asText();
      sandbox.cli("store", "set", "--retention", "30d", "--yes");
      CollectReport report = await(sandbox.store.collect(table, new CollectOptions().name("é 𝄞").metadataOnly()));
      assertEquals(List.of(29L, 13L), List.of(report.periodsWritten(), report.periodsNotStored()));
      assertTrue(report.notes().get(1).contains("store set --retention"), report.notes().toString());
      assertTrue(report.toString().startsWith("é 𝄞: 29 periods written"), report.toString());

      String other = sandbox.cli("demo", "--dir", "second").get("table").asText();
      CollectOptions options = new CollectOptions().name("é 𝄞").timeColumn("none");
      FeatwatchException.Kind invalid = FeatwatchException.Kind.INVALID_INPUT;
      assertFails(sandbox.store.collect(other, options), invalid, "belongs to another table");
      assertEquals(1, await(sandbox.store.collect(other, options.replace())).periodsWritten());
      CollectOptions profile = new CollectOptions().name("profiled").profile("country");
      assertTrue(await(sandbox.store.collect(other, profile)).toString().contains("Profiled"));
      String kept = await(sandbox.store.collect(other, profile.profile())).notes().toString();
      assertTrue(!kept.contains("Deleted"), kept);
      String dropped = await(sandbox.store.collect(other, profile.profile("device"))).notes().toString();
      assertTrue(dropped.contains("Deleted the frequent values of 1 column"), dropped);
      assertFails(sandbox.store.collect(folder.resolve("absent").toString()), invalid, "absent");
      assertFails(sandbox.store.collect("db.t", new CollectOptions().catalog("hive://x")), invalid, "catalog");
    }
  }

  private static List<Long> numbers(JsonNode object, String... paths) {
    return List.of(Arrays.stream(paths).map(path -> object.at(path).asLong()).toArray(Long[]::new));
  }

  private static String page(String url) throws Exception {
    HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    HttpResponse<String> page =
        client.send(HttpRequest.newBuilder(URI.create(url)).build(), HttpResponse.BodyHandlers.ofString());
    assertEquals(200, page.statusCode(), page.body());
    return page.body();
  }

  /** The TileStats of a day with nulls in field 7. */
  private static byte[] encode(long rows, long nulls) throws TException {
    TMemoryBuffer buffer = new TMemoryBuffer(32);
    TProtocol out = new TCompactProtocol(buffer);
    out.writeStructBegin(new TStruct("TileStats"));
    out.writeFieldBegin(new TField("", TType.STRUCT, (short) 1));
    out.writeStructBegin(new TStruct("NullCounts"));
    out.writeFieldBegin(new TField("", TType.MAP, (short) 1));
    out.writeMapBegin(new TMap(TType.I32, TType.I64, 1));
    out.writeI32(7);
    out.writeI64(nulls);
    out.writeFieldBegin(new TField("", TType.I64, (short) 2));
    out.writeI64(rows);
    out.writeFieldStop();
    out.writeStructEnd();
    out.writeFieldStop();
    return Base64.getEncoder().encode(Arrays.copyOf(buffer.getArray(), buffer.length()));
  }

  /** A cell of TileStats, in the shape that {@code inspect} gives a period. */
  private static JsonNode decode(TimedValue cell, JsonNode names) throws TException {
    TProtocol in = new TCompactProtocol(new TMemoryInputTransport(Base64.getDecoder().decode(cell.bytes())));
    in.readStructBegin();
    assertEquals(new TField("", TType.STRUCT, (short) 1), in.readFieldBegin());
    in.readStructBegin();
    assertEquals(new TField("", TType.MAP, (short) 1), in.readFieldBegin());
    ObjectNode period = Sandbox.JSON.createObjectNode().put("ts", cell.millis());
    ObjectNode nulls = period.putObject("nulls");
    for (int left = in.readMapBegin().size; left > 0; left--) {
      nulls.put(names.get(Integer.toString(in.readI32())).asText(), in.readI64());
    }
    assertEquals(new TField("", TType.I64, (short) 2), in.readFieldBegin());
    period.put("rows", in.readI64());
    assertEquals(TType.STOP, in.readFieldBegin().type);
    return period;
  }
}
