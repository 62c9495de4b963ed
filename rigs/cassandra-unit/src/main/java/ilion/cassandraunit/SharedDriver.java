package ilion.cassandraunit;

import static com.datastax.driver.core.Metadata.quote;

import com.datastax.driver.core.Cluster;
import com.datastax.driver.core.KeyspaceMetadata;
import com.datastax.driver.core.QueryOptions;
import com.datastax.driver.core.Session;
import com.datastax.driver.core.TableMetadata;
import java.net.InetAddress;
import java.util.Arrays;

/** The DataStax driver's cluster object and session that cassandra-unit's callers share. */
public final class SharedDriver {
  private final Cluster cluster;
  private Session session;

  SharedDriver(InetAddress host, int port) {
    // By default, the driver delays each metadata refresh, and so each schema change, by 1 s.
    QueryOptions options =
        new QueryOptions()
            .setRefreshSchemaIntervalMillis(0)
            .setRefreshNodeIntervalMillis(0)
            .setRefreshNodeListIntervalMillis(0);
    cluster =
        Cluster.builder()
            .addContactPoints(host)
            .withPort(port)
            .withQueryOptions(options)
            .withoutJMXReporting()
            .build();
  }

  /** Returns the cluster object. */
  public Cluster getCluster() {
    return cluster;
  }

  /** Returns the session, and connects at the first call. */
  public synchronized Session getSession() {
    if (session == null) {
      session = cluster.connect();
    }
    return session;
  }

  synchronized boolean hasSession() {
    return session != null;
  }

  synchronized boolean hasOpenSession() {
    return session != null && !session.isClosed();
  }

  void dropKeyspace(String keyspace) {
    getSession().execute("DROP KEYSPACE " + quote(keyspace));
  }

  /** Truncates the tables of {@code keyspace}, which is a CQL identifier or an exact name. */
  public void truncateTables(String keyspace, String... excludedTables) {
    KeyspaceMetadata metadata = cluster.getMetadata().getKeyspace(keyspace);
    if (metadata == null) {
      metadata = cluster.getMetadata().getKeyspace(quote(keyspace));
    }
    if (metadata == null) {
      throw new IllegalArgumentException("keyspace " + keyspace + " does not exist");
    }
    for (TableMetadata table : metadata.getTables()) {
      if (!Arrays.asList(excludedTables).contains(table.getName())) {
        getSession()
            .execute("TRUNCATE " + quote(metadata.getName()) + "." + quote(table.getName()));
      }
    }
  }

  void close() {
    // A synchronous close waits 2 s for Netty's quiet period.
    cluster.closeAsync();
  }
}
