package ilion.samples;

import static com.datastax.driver.core.ConsistencyLevel.LOCAL_QUORUM;
import static com.datastax.driver.core.querybuilder.QueryBuilder.gt;
import static com.datastax.driver.core.querybuilder.QueryBuilder.lte;
import static com.datastax.driver.core.querybuilder.QueryBuilder.select;
import static com.datastax.driver.core.querybuilder.QueryBuilder.token;
import static ilion.samples.Steps.step;

import com.datastax.driver.core.Cluster;
import com.datastax.driver.core.ColumnMetadata;
import com.datastax.driver.core.QueryOptions;
import com.datastax.driver.core.Session;
import com.datastax.driver.core.Statement;
import com.datastax.driver.core.TableMetadata;
import com.datastax.driver.core.policies.DCAwareRoundRobinPolicy;
import com.datastax.driver.core.policies.TokenAwarePolicy;
import com.datastax.driver.core.querybuilder.Select;
import java.util.Date;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** Copies one table to another and checks the copy, with the DataStax driver. */
public final class CopyTable {
  private static final String KEYSPACE = "copydb";
  private static final String SOURCE = "readings";
  private static final String TARGET = "readings_copy";
  private static final int ROWS = 100_000;
  private static final int SENSORS = 1001;
  private static final int THREADS = 4;

  private final Session session;

  private CopyTable(Session session) {
    this.session = session;
  }

  static void main(String[] args) throws Exception {
    if (args.length > 2 || Stream.of(args).anyMatch(word -> word.startsWith("-"))) {
      System.err.println("usage: CopyTable [HOST [PORT]]");
      System.exit(2);
    }
    Cluster.Builder builder =
        Cluster.builder()
            .addContactPoint(args.length < 1 ? "127.0.0.1" : args[0])
            .withPort(args.length < 2 ? 9042 : Integer.parseInt(args[1]))
            .withLoadBalancingPolicy(
                new TokenAwarePolicy(DCAwareRoundRobinPolicy.builder().build()))
            .withQueryOptions(new QueryOptions().setConsistencyLevel(LOCAL_QUORUM));
    try (Cluster cluster = builder.build()) {
      var sample = new CopyTable(cluster.connect());
      step("1. schema", sample::createSchema);
      step("2. fill", sample::fill);
      step("3. copy", sample::copy);
      step("4. check", sample::check);
    }
  }

  private String createSchema() {
    var host = session.getCluster().getMetadata().getAllHosts().iterator().next();
    session.execute("DROP KEYSPACE IF EXISTS " + KEYSPACE);
    session.execute(
        "CREATE KEYSPACE %s WITH replication = {'class': 'NetworkTopologyStrategy', '%s': 1}"
            .formatted(KEYSPACE, host.getDatacenter()));
    for (String name : List.of(SOURCE, TARGET)) {
      session.execute(
          """
          CREATE TABLE %s.%s (
            sensor int, at timestamp, level double, note text, PRIMARY KEY (sensor, at))
          """
              .formatted(KEYSPACE, name));
    }
    return "created %s and %s in %s".formatted(SOURCE, TARGET, KEYSPACE);
  }

  private static List<Object> reading(int number) {
    return List.of(number % SENSORS, new Date(number * 1000L), number / 8.0, "reading " + number);
  }

  private String fill() throws InterruptedException, ExecutionException {
    var writer = new BatchWriter(session, table(SOURCE));
    IntUnaryOperator fillShare =
        thread -> {
          var numbers = IntStream.iterate(thread, n -> n < ROWS, n -> n + THREADS);
          return writer.write(numbers.mapToObj(CopyTable::reading));
        };
    return sumOverThreads(fillShare) + " rows";
  }

  private String copy() throws InterruptedException, ExecutionException {
    var writer = new BatchWriter(session, table(TARGET));
    int copied = sumOverThreads(thread -> writer.write(rows(shareOfRing(table(SOURCE), thread))));
    return "%d rows, by %d threads".formatted(copied, THREADS);
  }

  /** Compares the copy with what was written, so a fault in either table shows. */
  private String check() {
    Set<List<Object>> missing = new HashSet<>();
    IntStream.range(0, ROWS).mapToObj(CopyTable::reading).forEach(missing::add);
    List<List<Object>> copy = rows(selectAll(table(TARGET))).toList();
    long wrong = copy.stream().filter(row -> !missing.remove(row)).count();
    if (wrong > 0 || !missing.isEmpty()) {
      throw new IllegalStateException(
          "the copy has %d wrong rows and lacks %d".formatted(wrong, missing.size()));
    }
    return copy.size() + " rows, each as it was written";
  }

  private TableMetadata table(String name) {
    return session.getCluster().getMetadata().getKeyspace(KEYSPACE).getTable(name);
  }

  private static Select selectAll(TableMetadata table) {
    return select(names(table.getColumns())).from(table);
  }

  /** The rows in one thread's part of the Murmur3 tokens. No key has the lowest token. */
  private static Statement shareOfRing(TableMetadata table, int thread) {
    long width = Long.divideUnsigned(-1, THREADS);
    long start = Long.MIN_VALUE + thread * width;
    long end = thread == THREADS - 1 ? Long.MAX_VALUE : start + width;
    String token = token(names(table.getPartitionKey()));
    return selectAll(table).where(gt(token, start)).and(lte(token, end));
  }

  private static String[] names(List<ColumnMetadata> columns) {
    return columns.stream().map(ColumnMetadata::getName).toArray(String[]::new);
  }

  /** The driver fetches the pages as the stream is read. */
  private Stream<List<Object>> rows(Statement query) {
    var result = session.execute(query);
    int width = result.getColumnDefinitions().size();
    return StreamSupport.stream(result.spliterator(), false)
        .map(row -> IntStream.range(0, width).mapToObj(row::getObject).toList());
  }

  private static int sumOverThreads(IntUnaryOperator work)
      throws InterruptedException, ExecutionException {
    try (var threads = Executors.newFixedThreadPool(THREADS)) {
      List<Future<Integer>> shares =
          IntStream.range(0, THREADS)
              .mapToObj(thread -> threads.submit(() -> work.applyAsInt(thread)))
              .toList();
      int sum = 0;
      for (Future<Integer> share : shares) {
        sum += share.get();
      }
      return sum;
    }
  }
}
