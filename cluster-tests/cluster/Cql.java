import com.datastax.driver.core.Cluster;
import com.datastax.driver.core.QueryOptions;
import com.datastax.driver.core.Row;
import com.datastax.driver.core.Session;
import java.util.StringJoiner;

/**
 * Runs each line of stdin as CQL on the node HOST PORT, and with TLS if USERNAME PASSWORD follow. It
 * answers with a line that holds a JSON list, so a query must be a SELECT JSON. An error ends it.
 */
final class Cql {
  void main(String[] arguments) {
    Cluster.Builder node =
        Cluster.builder()
            .addContactPoint(arguments[0])
            .withPort(Integer.parseInt(arguments[1]))
            .withQueryOptions(new QueryOptions().setMetadataEnabled(false))
            .withoutMetrics();
    if (arguments.length > 2) {
      node.withSSL().withCredentials(arguments[2], arguments[3]);
    }
    try (Cluster cluster = node.build();
        Session session = cluster.connect()) {
      for (String line = IO.readln(); line != null; line = IO.readln()) {
        var rows = new StringJoiner(",", "[", "]");
        for (Row row : session.execute(line)) {
          rows.add(row.getString(0));
        }
        IO.println(rows);
      }
    }
  }
}
