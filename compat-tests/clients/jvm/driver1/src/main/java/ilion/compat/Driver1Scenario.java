package ilion.compat;

import static java.util.stream.Collectors.joining;

import com.datastax.driver.core.Cluster;
import com.datastax.driver.core.Session;
import com.datastax.driver.core.SimpleStatement;
import com.datastax.driver.core.exceptions.AlreadyExistsException;
import java.util.Date;
import java.util.List;
import java.util.Map;

/** Runs the driver for Cassandra 1.2, which has no paging, batch messages or unprepared values. */
public final class Driver1Scenario {
  private static final String CREATE_TABLE =
      """
      CREATE TABLE events (source text, at timestamp, level int, tags list<text>,
        seen map<text, timestamp>, PRIMARY KEY (source, at)) WITH CLUSTERING ORDER BY (at DESC)
      """;

  private Driver1Scenario() {}

  /** Takes HOST PORT KEYSPACE. */
  static void main(String[] args) {
    int port = Integer.parseInt(args[1]);
    var cluster = Cluster.builder().addContactPoint(args[0]).withPort(port).build();
    try {
      var session = cluster.connect();
      session.execute(
          "CREATE KEYSPACE %s WITH replication = {'class': 'SimpleStrategy', %s}"
              .formatted(args[2], "'replication_factor': 1"));
      session.execute("USE " + args[2]);
      session.execute(CREATE_TABLE);
      printMetadata(cluster, args[2]);
      insertEvents(session);
      printEvents(session);
      try {
        session.execute(CREATE_TABLE);
      } catch (AlreadyExistsException error) {
        IO.println("duplicate table: " + error.getTable());
      }
    } finally {
      cluster.shutdown();
    }
  }

  private static void printMetadata(Cluster cluster, String keyspace) {
    var table = cluster.getMetadata().getKeyspace(keyspace).getTable("events");
    var columns = table.getColumns().stream().map(each -> each.getName() + " " + each.getType());
    IO.println("columns: " + columns.collect(joining("; ")));
    var keyNames = table.getPrimaryKey().stream().map(column -> column.getName());
    IO.println("primary key: " + keyNames.collect(joining(" ")));
  }

  private static void insertEvents(Session session) {
    var insert =
        session.prepare(
            "INSERT INTO events (source, at, level, tags, seen) VALUES (?, ?, ?, ?, ?)");
    for (int level = 1; level <= 3; level++) {
      var time = new Date(level * 1000L);
      session.execute(insert.bind("disk", time, level, List.of("b", "a"), Map.of("ops", time)));
    }
  }

  private static void printEvents(Session session) {
    var select = new SimpleStatement("SELECT * FROM events WHERE source = 'disk' LIMIT 2");
    var result = session.execute(select.enableTracing());
    var rows =
        result.all().stream()
            .map(
                row ->
                    "%d %d %s %d"
                        .formatted(
                            row.getDate("at").getTime(),
                            row.getInt("level"),
                            row.getList("tags", String.class),
                            row.getMap("seen", String.class, Date.class).get("ops").getTime()));
    IO.println("rows: " + rows.collect(joining("; ")));
    IO.println("trace: " + result.getExecutionInfo().getQueryTrace().getParameters().get("query"));
  }
}
