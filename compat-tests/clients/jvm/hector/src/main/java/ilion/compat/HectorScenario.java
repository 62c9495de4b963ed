package ilion.compat;

import static java.util.stream.Collectors.joining;
import static me.prettyprint.hector.api.factory.HFactory.createStringColumn;

import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import me.prettyprint.cassandra.model.BasicColumnDefinition;
import me.prettyprint.cassandra.serializers.CompositeSerializer;
import me.prettyprint.cassandra.serializers.LongSerializer;
import me.prettyprint.cassandra.serializers.StringSerializer;
import me.prettyprint.cassandra.service.CassandraHost;
import me.prettyprint.cassandra.service.CassandraHostConfigurator;
import me.prettyprint.cassandra.service.ColumnSliceIterator;
import me.prettyprint.cassandra.service.KeyIterator;
import me.prettyprint.hector.api.Cluster;
import me.prettyprint.hector.api.Keyspace;
import me.prettyprint.hector.api.beans.AbstractComposite.ComponentEquality;
import me.prettyprint.hector.api.beans.Composite;
import me.prettyprint.hector.api.beans.HColumn;
import me.prettyprint.hector.api.beans.Row;
import me.prettyprint.hector.api.ddl.ColumnFamilyDefinition;
import me.prettyprint.hector.api.ddl.ColumnIndexType;
import me.prettyprint.hector.api.ddl.ColumnType;
import me.prettyprint.hector.api.ddl.ComparatorType;
import me.prettyprint.hector.api.exceptions.HInvalidRequestException;
import me.prettyprint.hector.api.factory.HFactory;
import me.prettyprint.hector.api.mutation.Mutator;
import me.prettyprint.hector.api.query.SliceQuery;

/** The scenario through Hector. Arguments: HOST PORT KEYSPACE. */
final class HectorScenario {
  private static final StringSerializer TEXT = StringSerializer.get();
  private static final int PAGE = 3;

  private final Cluster cluster;
  private final Keyspace keyspace;
  private final Mutator<String> mutator;

  private HectorScenario(Cluster cluster, String name) {
    this.cluster = cluster;
    keyspace = HFactory.createKeyspace(name, cluster);
    mutator = HFactory.createMutator(keyspace, TEXT);
  }

  static void main(String[] args) {
    var hosts = new CassandraHostConfigurator(args[0]);
    hosts.setPort(Integer.parseInt(args[1]));
    hosts.setMaxActive(3);
    hosts.setAutoDiscoverHosts(true);
    hosts.setRunAutoDiscoveryAtStartup(true);
    Cluster cluster = HFactory.getOrCreateCluster("scenario", hosts);
    try {
      var known = cluster.getConnectionManager().getHosts();
      report("hosts", known.stream().map(CassandraHost::getUrl));
      new HectorScenario(cluster, args[2]).play();
    } finally {
      HFactory.shutdownCluster(cluster);
    }
  }

  private void play() {
    schema();
    rows();
    slices();
    counters();
    composites();
    superColumns();
  }

  private void schema() {
    var city = new BasicColumnDefinition();
    city.setName(TEXT.toByteBuffer("city"));
    city.setValidationClass("UTF8Type");
    city.setIndexType(ColumnIndexType.KEYS);
    city.setIndexName(keyspace.getKeyspaceName() + "_city");
    var users = family("users");
    users.addColumnDefinition(city);
    var hits = family("hits");
    hits.setDefaultValidationClass("CounterColumnType");
    var events = family("events");
    events.setComparatorType(ComparatorType.COMPOSITETYPE);
    events.setComparatorTypeAlias("(UTF8Type,LongType)");

    String name = keyspace.getKeyspaceName();
    var families = List.of(users, family("letters"), hits, events);
    cluster.addKeyspace(
        HFactory.createKeyspaceDefinition(name, "SimpleStrategy", 1, families), true);
    var described = cluster.describeKeyspace(name).getCfDefs();
    report("schema", described.stream().map(ColumnFamilyDefinition::getName).sorted());
  }

  private void rows() {
    for (int n = 1; n <= 7; n++) {
      String city = n % 2 == 1 ? "Oslo" : "Lima";
      mutator.addInsertion("u" + n, "users", createStringColumn("name", "user" + n));
      mutator.addInsertion("u" + n, "users", createStringColumn("city", city));
    }
    mutator.execute();
    report("row", pairs(slice("users", "u3").setRange(null, null, false, 100)));

    var keys = new KeyIterator.Builder<>(keyspace, "users", TEXT).maxRowCount(PAGE).build();
    report("row pages", StreamSupport.stream(keys.spliterator(), false));

    // Hector's current way to use an index is a range scan with a row filter.
    var inOslo =
        HFactory.createRangeSlicesQuery(keyspace, TEXT, TEXT, TEXT)
            .setColumnFamily("users")
            .addEqualsExpression("city", "Oslo")
            .setKeys("", "")
            .setColumnNames("name");
    report("index", inOslo.execute().get().getList().stream().map(Row::getKey));
  }

  private void slices() {
    for (String letter : "abcdefg".split("")) {
      mutator.insert("row", "letters", createStringColumn(letter, letter.toUpperCase(Locale.ROOT)));
    }
    var letters = slice("letters", "row");
    report("slice", pairs(letters.setRange("b", "d", false, 100)));
    report("reversed slice", pairs(letters.setRange(null, null, true, 2)));

    Stream.Builder<String> names = Stream.builder();
    new ColumnSliceIterator<>(letters, "", "", false, PAGE)
        .forEachRemaining(column -> names.add(column.getName()));
    report("column pages", names.build());

    mutator.delete("row", "letters", "c", TEXT);
    var count =
        HFactory.createCountQuery(keyspace, TEXT, TEXT)
            .setColumnFamily("letters")
            .setKey("row")
            .setRange(null, null, 100);
    report("count after delete", Stream.of(count.execute().get()));

    try {
      letters.setRange("d", "b", false, 100).execute();
    } catch (HInvalidRequestException refusal) {
      report("error", Stream.of(refusal.getWhy()));
    }
  }

  private void counters() {
    mutator.incrementCounter("site", "hits", "home", 5);
    mutator.decrementCounter("site", "hits", "home", 2);
    var total =
        HFactory.createCounterColumnQuery(keyspace, TEXT, TEXT)
            .setColumnFamily("hits")
            .setKey("site")
            .setName("home");
    report("counter", Stream.of(total.execute().get().getValue()));
  }

  private void composites() {
    var names = CompositeSerializer.get();
    for (String event : List.of("a1", "b10", "b2", "c1")) {
      var name = new Composite();
      name.addComponent(event.substring(0, 1), TEXT);
      name.addComponent(Long.valueOf(event.substring(1)), LongSerializer.get());
      mutator.insert("log", "events", HFactory.createColumn(name, event, names, TEXT));
    }
    var finish = new Composite();
    finish.addComponent(0, "b", ComponentEquality.GREATER_THAN_EQUAL);
    var query =
        HFactory.createSliceQuery(keyspace, TEXT, names, TEXT)
            .setColumnFamily("events")
            .setKey("log")
            .setRange(new Composite("b"), finish, false, 100);
    report("composite", query.execute().get().getColumns().stream().map(HColumn::getValue));
  }

  private void superColumns() {
    var scores = family("scores");
    scores.setColumnType(ColumnType.SUPER);
    scores.setSubComparatorType(ComparatorType.UTF8TYPE);
    cluster.addColumnFamily(scores, true);

    writeLevel("level1", List.of(createStringColumn("gold", "3")));
    writeLevel(
        "level2", List.of(createStringColumn("time", "37"), createStringColumn("gold", "8")));
    var query =
        HFactory.createSuperColumnQuery(keyspace, TEXT, TEXT, TEXT, TEXT)
            .setColumnFamily("scores")
            .setKey("u1")
            .setSuperName("level2");
    report("super column", query.execute().get().getColumns().stream().map(HectorScenario::pair));
  }

  private void writeLevel(String level, List<HColumn<String, String>> columns) {
    mutator.insert("u1", "scores", HFactory.createSuperColumn(level, columns, TEXT, TEXT, TEXT));
  }

  private ColumnFamilyDefinition family(String name) {
    var family =
        HFactory.createColumnFamilyDefinition(
            keyspace.getKeyspaceName(), name, ComparatorType.UTF8TYPE);
    family.setKeyValidationClass("UTF8Type");
    family.setDefaultValidationClass("UTF8Type");
    return family;
  }

  private SliceQuery<String, String, String> slice(String family, String key) {
    return HFactory.createSliceQuery(keyspace, TEXT, TEXT, TEXT)
        .setColumnFamily(family)
        .setKey(key);
  }

  private static Stream<String> pairs(SliceQuery<String, String, String> query) {
    return query.execute().get().getColumns().stream().map(HectorScenario::pair);
  }

  private static String pair(HColumn<String, String> column) {
    return column.getName() + "=" + column.getValue();
  }

  private static void report(String step, Stream<?> words) {
    IO.println(words.map(String::valueOf).collect(joining(" ", step + ": ", "")));
  }
}
