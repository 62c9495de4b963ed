package ilion.compat;

import static java.util.stream.Collectors.joining;

import com.netflix.astyanax.AstyanaxContext;
import com.netflix.astyanax.Cluster;
import com.netflix.astyanax.Keyspace;
import com.netflix.astyanax.connectionpool.NodeDiscoveryType;
import com.netflix.astyanax.connectionpool.exceptions.BadRequestException;
import com.netflix.astyanax.connectionpool.exceptions.ConnectionException;
import com.netflix.astyanax.connectionpool.impl.ConnectionPoolConfigurationImpl;
import com.netflix.astyanax.connectionpool.impl.ConnectionPoolType;
import com.netflix.astyanax.ddl.ColumnFamilyDefinition;
import com.netflix.astyanax.impl.AstyanaxConfigurationImpl;
import com.netflix.astyanax.model.AbstractComposite.ComponentEquality;
import com.netflix.astyanax.model.Column;
import com.netflix.astyanax.model.ColumnFamily;
import com.netflix.astyanax.model.Composite;
import com.netflix.astyanax.model.Row;
import com.netflix.astyanax.query.RowQuery;
import com.netflix.astyanax.serializers.CompositeSerializer;
import com.netflix.astyanax.serializers.LongSerializer;
import com.netflix.astyanax.serializers.StringSerializer;
import com.netflix.astyanax.thrift.ThriftFamilyFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.cassandra.thrift.InvalidRequestException;

/** The scenario through Astyanax. Arguments: HOST PORT KEYSPACE. */
final class AstyanaxScenario {
  private static final StringSerializer TEXT = StringSerializer.get();
  private static final ColumnFamily<String, String> USERS = new ColumnFamily<>("users", TEXT, TEXT);
  private static final ColumnFamily<String, String> HITS = new ColumnFamily<>("hits", TEXT, TEXT);
  private static final ColumnFamily<String, String> LETTERS =
      new ColumnFamily<>("letters", TEXT, TEXT);
  private static final ColumnFamily<String, Composite> EVENTS =
      new ColumnFamily<>("events", TEXT, CompositeSerializer.get());
  private static final int PAGE = 3;

  private final Keyspace keyspace;

  private AstyanaxScenario(Keyspace keyspace) {
    this.keyspace = keyspace;
  }

  static void main(String[] args) throws ConnectionException {
    // Discovery asks for the ring of the keyspace, so the schema comes first, without it.
    var admin =
        context(args, new AstyanaxConfigurationImpl())
            .buildCluster(ThriftFamilyFactory.getInstance());
    admin.start();
    try {
      schema(admin.getClient(), args[2]);
    } finally {
      admin.shutdown();
    }

    var discovering =
        new AstyanaxConfigurationImpl()
            .setDiscoveryType(NodeDiscoveryType.RING_DESCRIBE)
            .setConnectionPoolType(ConnectionPoolType.TOKEN_AWARE);
    var data =
        context(args, discovering)
            .forKeyspace(args[2])
            .buildKeyspace(ThriftFamilyFactory.getInstance());
    data.start();
    try {
      var pools = data.getConnectionPool().getActivePools();
      report("hosts", pools.stream().map(pool -> pool.getHost().getUrl()));
      new AstyanaxScenario(data.getClient()).play();
    } finally {
      data.shutdown();
    }
  }

  private static AstyanaxContext.Builder context(String[] args, AstyanaxConfigurationImpl config) {
    var pool =
        new ConnectionPoolConfigurationImpl("scenario")
            .setSeeds(args[0])
            .setPort(Integer.parseInt(args[1]));
    return new AstyanaxContext.Builder()
        .forCluster("scenario")
        .withAstyanaxConfiguration(config)
        .withConnectionPoolConfiguration(pool);
  }

  private static void schema(Cluster cluster, String name) throws ConnectionException {
    var users = family(cluster, name, "users");
    users.addColumnDefinition(
        users
            .makeColumnDefinition()
            .setName("city")
            .setValidationClass("UTF8Type")
            .setKeysIndex(name + "_city"));
    cluster.addKeyspace(
        cluster
            .makeKeyspaceDefinition()
            .setName(name)
            .setStrategyClass("SimpleStrategy")
            .setStrategyOptions(Map.of("replication_factor", "1"))
            .addColumnFamily(users)
            .addColumnFamily(family(cluster, name, "letters")));
    cluster.addColumnFamily(
        family(cluster, name, "hits").setDefaultValidationClass("CounterColumnType"));
    cluster.addColumnFamily(
        family(cluster, name, "events").setComparatorType("CompositeType(UTF8Type,LongType)"));
    var described = cluster.describeKeyspace(name).getColumnFamilyList();
    report("schema", described.stream().map(ColumnFamilyDefinition::getName).sorted());
  }

  private static ColumnFamilyDefinition family(Cluster cluster, String keyspace, String name) {
    return cluster
        .makeColumnFamilyDefinition()
        .setKeyspace(keyspace)
        .setName(name)
        .setKeyValidationClass("UTF8Type")
        .setComparatorType("UTF8Type")
        .setDefaultValidationClass("UTF8Type");
  }

  private void play() throws ConnectionException {
    rows();
    slices();
    counters();
    composites();
  }

  private void rows() throws ConnectionException {
    var batch = keyspace.prepareMutationBatch();
    for (int n = 1; n <= 7; n++) {
      batch
          .withRow(USERS, "u" + n)
          .putColumn("name", "user" + n)
          .putColumn("city", n % 2 == 1 ? "Oslo" : "Lima");
    }
    batch.execute();
    report("row", pairs(keyspace.prepareQuery(USERS).getKey("u3")));

    // Astyanax hashes the last key of a page itself and continues from that token.
    var all = keyspace.prepareQuery(USERS).getAllRows().setRowLimit(PAGE);
    report("row pages", stream(all.execute().getResult()).map(Row::getKey));

    var inOslo =
        keyspace
            .prepareQuery(USERS)
            .searchWithIndex()
            .addExpression()
            .whereColumn("city")
            .equals()
            .value("Oslo");
    report("index", stream(inOslo.execute().getResult()).map(Row::getKey));
  }

  private void slices() throws ConnectionException {
    for (String letter : "abcdefg".split("")) {
      keyspace
          .prepareColumnMutation(LETTERS, "row", letter)
          .putValue(letter.toUpperCase(Locale.ROOT), null)
          .execute();
    }
    report("slice", pairs(letters().withColumnRange("b", "d", false, 100)));
    report("reversed slice", pairs(letters().withColumnRange("", "", true, 2)));

    var pages = letters().autoPaginate(true).withColumnRange("", "", false, PAGE);
    var names = new ArrayList<String>();
    for (var page = pages.execute(); !page.getResult().isEmpty(); page = pages.execute()) {
      page.getResult().forEach(column -> names.add(column.getName()));
    }
    report("column pages", names.stream());

    keyspace.prepareColumnMutation(LETTERS, "row", "c").deleteColumn().execute();
    report("count after delete", Stream.of(letters().getCount().execute().getResult()));

    try {
      letters().withColumnRange("d", "b", false, 100).execute();
    } catch (BadRequestException refusal) {
      report("error", Stream.of(((InvalidRequestException) refusal.getCause()).getWhy()));
    }
  }

  private void counters() throws ConnectionException {
    for (long amount : List.of(5L, -2L)) {
      keyspace.prepareColumnMutation(HITS, "site", "home").incrementCounterColumn(amount).execute();
    }
    var total = keyspace.prepareQuery(HITS).getKey("site").getColumn("home").execute();
    report("counter", Stream.of(total.getResult().getLongValue()));
  }

  private void composites() throws ConnectionException {
    for (String event : List.of("a1", "b10", "b2", "c1")) {
      var name = new Composite();
      name.addComponent(event.substring(0, 1), TEXT);
      name.addComponent(Long.valueOf(event.substring(1)), LongSerializer.get());
      keyspace.prepareColumnMutation(EVENTS, "log", name).putValue(event, null).execute();
    }
    var finish = new Composite();
    finish.addComponent("b", TEXT, ComponentEquality.GREATER_THAN_EQUAL);
    var query =
        keyspace
            .prepareQuery(EVENTS)
            .getKey("log")
            .withColumnRange(new Composite("b"), finish, false, 100);
    report("composite", stream(query.execute().getResult()).map(Column::getStringValue));
  }

  private RowQuery<String, String> letters() {
    return keyspace.prepareQuery(LETTERS).getKey("row");
  }

  private static Stream<String> pairs(RowQuery<String, String> query) throws ConnectionException {
    return stream(query.execute().getResult())
        .map(column -> column.getName() + "=" + column.getStringValue());
  }

  private static <T> Stream<T> stream(Iterable<T> items) {
    return StreamSupport.stream(items.spliterator(), false);
  }

  private static void report(String step, Stream<?> words) {
    IO.println(words.map(String::valueOf).collect(joining(" ", step + ": ", "")));
  }
}
