package ilion.samples;

import static ilion.samples.Steps.step;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.apache.cassandra.thrift.ConsistencyLevel.ONE;

import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.random.RandomGenerator;
import org.apache.cassandra.thrift.Cassandra;
import org.apache.cassandra.thrift.CfDef;
import org.apache.cassandra.thrift.Column;
import org.apache.cassandra.thrift.ColumnOrSuperColumn;
import org.apache.cassandra.thrift.ColumnParent;
import org.apache.cassandra.thrift.ColumnPath;
import org.apache.cassandra.thrift.KeyRange;
import org.apache.cassandra.thrift.KsDef;
import org.apache.cassandra.thrift.Mutation;
import org.apache.cassandra.thrift.SlicePredicate;
import org.apache.cassandra.thrift.SliceRange;
import org.apache.cassandra.thrift.SuperColumn;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.transport.TFramedTransport;
import org.apache.thrift.transport.TSocket;

/** Stores game scores in super columns and reads them back, with Cassandra's own client. */
public final class CassandraTest {
  private static final String KEYSPACE = "testdb";
  private static final String FAMILY = "col1";
  private static final String SUPER_COLUMN = "Map";
  private static final int ROWS = 100;
  private static final int MAPS = 1000;
  private static final int HIGH_SCORE = 500;
  private static final String LAST_SCORE = "Score_" + MAPS;

  private final Cassandra.Client client;
  private final RandomGenerator random = RandomGenerator.getDefault();

  private CassandraTest(Cassandra.Client client) {
    this.client = client;
  }

  static void main(String[] args) throws Exception {
    var operands = new ArrayList<>(List.of(args));
    final boolean readOnly = operands.remove("--read-only");
    if (operands.size() > 2 || operands.stream().anyMatch(word -> word.startsWith("-"))) {
      System.err.println("usage: CassandraTest [--read-only] [HOST [PORT]]");
      System.exit(2);
    }
    String host = operands.isEmpty() ? "127.0.0.1" : operands.getFirst();
    int port = operands.size() < 2 ? 9160 : Integer.parseInt(operands.getLast());

    var transport = new TFramedTransport(new TSocket(host, port));
    transport.open();
    try {
      new CassandraTest(new Cassandra.Client(new TBinaryProtocol(transport))).run(readOnly);
    } finally {
      transport.close();
    }
  }

  private void run(boolean readOnly) throws Exception {
    if (readOnly) {
      client.set_keyspace(KEYSPACE);
    } else {
      step("1. schema", this::createSchema);
      step("2. write", this::writeRows);
    }
    step("3. get", this::getFirstMap);
    step("4. slice", this::sliceScores);
    step("5. scan", this::countHighScores);
  }

  private String createSchema() throws Exception {
    if (client.describe_keyspaces().stream().noneMatch(known -> known.name.equals(KEYSPACE))) {
      client.system_add_keyspace(
          new KsDef(KEYSPACE, "SimpleStrategy", List.of())
              .setStrategy_options(Map.of("replication_factor", "1")));
    }
    client.set_keyspace(KEYSPACE);
    List<CfDef> families = client.describe_keyspace(KEYSPACE).cf_defs;
    if (families.stream().anyMatch(known -> known.name.equals(FAMILY))) {
      return "found %s.%s".formatted(KEYSPACE, FAMILY);
    }
    client.system_add_column_family(
        new CfDef(KEYSPACE, FAMILY)
            .setColumn_type("Super")
            .setKey_validation_class("UTF8Type")
            .setComparator_type("UTF8Type")
            .setSubcomparator_type("UTF8Type")
            .setDefault_validation_class("UTF8Type"));
    return "created %s.%s".formatted(KEYSPACE, FAMILY);
  }

  /** Counts the high scores as it writes them, which gives the scan an answer to match. */
  private String writeRows() throws Exception {
    int highScores = 0;
    for (int row = 1; row <= ROWS; row++) {
      int[] scores = random.ints(MAPS, 0, 1000).toArray();
      writeRow(Integer.toString(row), scores);
      if (scores[MAPS - 1] >= HIGH_SCORE) {
        highScores++;
      }
    }
    return summary(highScores, ROWS);
  }

  private void writeRow(String key, int[] scores) throws Exception {
    long micros = ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
    var columns = new ArrayList<Column>();
    for (int map = 1; map <= MAPS; map++) {
      columns.add(column("MapID_" + map, map, micros));
      columns.add(column("Score_" + map, scores[map - 1], micros));
    }
    var maps =
        new ColumnOrSuperColumn().setSuper_column(new SuperColumn(utf8(SUPER_COLUMN), columns));
    var mutations = List.of(new Mutation().setColumn_or_supercolumn(maps));
    client.batch_mutate(Map.of(utf8(key), Map.of(FAMILY, mutations)), ONE);
  }

  private String getFirstMap() throws Exception {
    var path =
        new ColumnPath(FAMILY).setSuper_column(utf8(SUPER_COLUMN)).setColumn(utf8("MapID_1"));
    return describe(client.get(utf8("1"), path, ONE));
  }

  /** Names sort as text, so only Score_10 and Score_100 lie between the two bounds. */
  private String sliceScores() throws Exception {
    var range = new SliceRange(utf8("Score_1"), utf8(LAST_SCORE), false, MAPS);
    var predicate = new SlicePredicate().setSlice_range(range);
    return client.get_slice(utf8("1"), parent(), predicate, ONE).stream()
        .map(CassandraTest::describe)
        .collect(joining(" "));
  }

  private String countHighScores() throws Exception {
    var predicate = new SlicePredicate().setColumn_names(List.of(utf8(LAST_SCORE)));
    var everyRow = new KeyRange(100_000).setStart_key(utf8("")).setEnd_key(utf8(""));
    List<Integer> scores =
        client.get_range_slices(parent(), predicate, everyRow, ONE).stream()
            .flatMap(row -> row.columns.stream())
            .map(found -> Integer.valueOf(text(found.column.getValue())))
            .toList();
    return summary(scores.stream().filter(score -> score >= HIGH_SCORE).count(), scores.size());
  }

  private static String summary(long highScores, int rows) {
    return "%d rows, %d with %s >= %d".formatted(rows, highScores, LAST_SCORE, HIGH_SCORE);
  }

  private static ColumnParent parent() {
    return new ColumnParent(FAMILY).setSuper_column(utf8(SUPER_COLUMN));
  }

  private static Column column(String name, int value, long micros) {
    return new Column(utf8(name)).setValue(utf8(Integer.toString(value))).setTimestamp(micros);
  }

  private static String describe(ColumnOrSuperColumn found) {
    return text(found.column.getName()) + "=" + text(found.column.getValue());
  }

  private static ByteBuffer utf8(String text) {
    return ByteBuffer.wrap(text.getBytes(UTF_8));
  }

  private static String text(byte[] bytes) {
    return new String(bytes, UTF_8);
  }
}
