package ilion.compat;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonPrimitive;
import com.google.gson.JsonSerializer;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Date;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Lets the tests work a driver: a call on each line of stdin, its answer on a line of stdout. */
final class Remote {
  private static final Gson JSON =
      new GsonBuilder()
          .serializeNulls()
          .setObjectToNumberStrategy(reader -> reader.nextInt())
          .registerTypeHierarchyAdapter(ByteBuffer.class, asText(Remote::hex))
          .registerTypeAdapter(BigDecimal.class, asText(BigDecimal::toString))
          .registerTypeAdapter(Instant.class, asText(Instant::toString))
          .registerTypeAdapter(Date.class, asText((Date date) -> date.toInstant().toString()))
          .create();

  private final Driver driver;
  private final List<RemoteSession> sessions = new ArrayList<>();

  interface Driver {
    RemoteSession connect(RemoteSession.Settings settings) throws Exception;
  }

  private record Call(String name, int session, JsonElement argument) {
    <T> T argumentAs(Class<T> type) {
      return JSON.fromJson(argument, type);
    }
  }

  private Remote(Driver driver) {
    this.driver = driver;
  }

  static void serve(Driver driver) {
    var remote = new Remote(driver);
    for (String line = IO.readln(); line != null; line = IO.readln()) {
      IO.println(JSON.toJson(remote.reply(JSON.fromJson(line, Call.class))));
    }
    // The drivers' threads would linger.
    System.exit(0);
  }

  private Map<String, Object> reply(Call call) {
    try {
      return Map.of("answer", answer(call));
    } catch (Exception error) {
      return Map.of("error", error.getClass().getSimpleName(), "message", error.toString());
    }
  }

  private Object answer(Call call) throws Exception {
    if (call.name.equals("connect")) {
      sessions.add(driver.connect(call.argumentAs(RemoteSession.Settings.class)));
      return sessions.size() - 1;
    }
    RemoteSession session = sessions.get(call.session);
    return switch (call.name) {
      case "node" -> session.node();
      case "execute" -> session.execute(call.argumentAs(RemoteSession.Request.class));
      case "route" -> session.route(call.argumentAs(RemoteSession.Query.class));
      case "tables" -> session.tables(call.argumentAs(String.class));
      case "export" -> session.export(call.argumentAs(String.class));
      case "close" -> {
        session.close();
        yield true;
      }
      default -> throw new IllegalArgumentException(call.name);
    };
  }

  private static <T> JsonSerializer<T> asText(Function<T, String> text) {
    return (value, _, _) -> new JsonPrimitive(text.apply(value));
  }

  private static String hex(ByteBuffer buffer) {
    var bytes = new byte[buffer.remaining()];
    buffer.duplicate().get(bytes);
    return HexFormat.of().formatHex(bytes);
  }
}
