package ilion.compat;

import static com.datastax.oss.driver.api.core.config.DefaultDriverOption.METADATA_SCHEMA_REFRESHED_KEYSPACES;
import static com.datastax.oss.driver.api.core.config.DefaultDriverOption.METADATA_SCHEMA_WINDOW;
import static com.datastax.oss.driver.api.core.config.DefaultDriverOption.NETTY_ADMIN_SHUTDOWN_QUIET_PERIOD;
import static com.datastax.oss.driver.api.core.config.DefaultDriverOption.NETTY_IO_SHUTDOWN_QUIET_PERIOD;
import static com.datastax.oss.driver.api.core.config.DefaultDriverOption.PROTOCOL_COMPRESSION;
import static com.datastax.oss.driver.api.core.config.DefaultDriverOption.PROTOCOL_VERSION;
import static com.datastax.oss.driver.api.core.config.DefaultDriverOption.REPREPARE_ENABLED;
import static com.datastax.oss.driver.api.core.config.DefaultDriverOption.REQUEST_TIMEOUT;
import static com.datastax.oss.driver.api.core.config.DefaultDriverOption.REQUEST_WARN_IF_SET_KEYSPACE;
import static java.util.stream.Collectors.toMap;

import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.CqlSessionBuilder;
import com.datastax.oss.driver.api.core.DefaultConsistencyLevel;
import com.datastax.oss.driver.api.core.config.DriverConfigLoader;
import com.datastax.oss.driver.api.core.cql.BatchStatement;
import com.datastax.oss.driver.api.core.cql.BatchableStatement;
import com.datastax.oss.driver.api.core.cql.DefaultBatchType;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.QueryTrace;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import com.datastax.oss.driver.api.core.cql.Statement;
import com.datastax.oss.driver.api.core.cql.TraceEvent;
import com.datastax.oss.driver.api.core.metadata.TokenMap;
import com.datastax.oss.driver.api.core.metadata.schema.ColumnMetadata;
import com.datastax.oss.driver.api.core.metadata.schema.IndexMetadata;
import com.datastax.oss.driver.api.core.metadata.schema.TableMetadata;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The Apache Cassandra Java driver 4, worked by the tests. */
final class Driver4 implements RemoteSession {
  private final CqlSession session;
  private final Map<String, PreparedStatement> prepared = new HashMap<>();

  private Driver4(Settings settings) throws Exception {
    var config =
        DriverConfigLoader.programmaticBuilder()
            .withDuration(METADATA_SCHEMA_WINDOW, Duration.ZERO)
            .withDuration(REQUEST_TIMEOUT, Duration.ofSeconds(30))
            .withBoolean(REQUEST_WARN_IF_SET_KEYSPACE, false)
            // By default it leaves the system's keyspaces out.
            .withStringList(METADATA_SCHEMA_REFRESHED_KEYSPACES, List.of())
            .withInt(NETTY_IO_SHUTDOWN_QUIET_PERIOD, 0)
            .withInt(NETTY_ADMIN_SHUTDOWN_QUIET_PERIOD, 0)
            // After a restart, the server must then ask for its statements.
            .withBoolean(REPREPARE_ENABLED, false);
    if (settings.version() != null) {
      config.withString(PROTOCOL_VERSION, "V" + settings.version());
    }
    if (settings.compression() != null) {
      config.withString(PROTOCOL_COMPRESSION, settings.compression());
    }
    CqlSessionBuilder builder =
        CqlSession.builder()
            .addContactPoint(new InetSocketAddress(settings.host(), settings.port()))
            .withLocalDatacenter("datacenter1")
            .withConfigLoader(config.build());
    if (settings.user() != null) {
      builder.withAuthCredentials(settings.user(), settings.password());
    }
    if (settings.certificate() != null) {
      builder.withSslContext(settings.trustingCertificate());
    }
    session = builder.build();
  }

  static void main() {
    Remote.serve(Driver4::new);
  }

  @Override
  public Node node() {
    var node = session.getMetadata().getNodes().values().iterator().next();
    return new Node(
        session.getContext().getProtocolVersion().getCode(),
        node.getCassandraVersion().toString(),
        session.getMetadata().getClusterName().orElseThrow(),
        node.getDatacenter());
  }

  @Override
  public Result execute(Request request) {
    List<BatchableStatement<?>> statements = new ArrayList<>();
    request.queries().forEach(query -> statements.add(statement(query)));
    Statement<?> statement =
        request.batch() == null
            ? statements.getFirst()
            : BatchStatement.newInstance(DefaultBatchType.valueOf(request.batch()), statements);
    if (request.pageSize() != null) {
      statement = statement.setPageSize(request.pageSize());
    }
    if (request.consistency() != null) {
      var level = DefaultConsistencyLevel.valueOf(request.consistency());
      statement = statement.setConsistencyLevel(level);
    }
    ResultSet result = session.execute(statement.setTracing(request.trace()));
    Trace trace = request.trace() ? trace(result.getExecutionInfo().getQueryTrace()) : null;
    var pages = new ArrayList<>(List.of(page(result)));
    while (!result.isFullyFetched()) {
      var position = result.getExecutionInfo().getPagingState();
      result = session.execute(statement.setPagingState(position));
      pages.add(page(result));
    }
    return new Result(pages, trace);
  }

  private BatchableStatement<?> statement(Query query) {
    List<Object> values =
        query.valuesOf() == null ? query.values() : values(session.execute(query.valuesOf()).one());
    return query.prepared()
        ? prepared.computeIfAbsent(query.cql(), session::prepare).bind(values.toArray())
        : SimpleStatement.newInstance(query.cql(), values.toArray());
  }

  private static List<List<Object>> page(ResultSet result) {
    int size = result.getAvailableWithoutFetching();
    return Stream.generate(result::one).limit(size).map(Driver4::values).toList();
  }

  private static List<Object> values(Row row) {
    return IntStream.range(0, row.size())
        .mapToObj(at -> row.isNull(at) ? null : row.getObject(at))
        .toList();
  }

  private static Trace trace(QueryTrace trace) {
    return new Trace(
        trace.getRequestType(),
        trace.getCoordinatorAddress().getAddress().getHostAddress(),
        trace.getEvents().stream().map(TraceEvent::getActivity).toList());
  }

  @Override
  public Route route(Query query) {
    Statement<?> statement = statement(query);
    TokenMap ring = session.getMetadata().getTokenMap().orElseThrow();
    return new Route(
        ring.format(ring.newToken(statement.getRoutingKey())),
        ring.getReplicas(statement.getRoutingKeyspace(), statement.getRoutingKey()).stream()
            .map(node -> node.getBroadcastRpcAddress().orElseThrow().getAddress().getHostAddress())
            .toList());
  }

  @Override
  public Map<String, Table> tables(String keyspace) {
    return session.getMetadata().getKeyspace(keyspace).stream()
        .flatMap(known -> known.getTables().values().stream())
        .collect(toMap(table -> table.getName().asInternal(), Driver4::table));
  }

  private static Table table(TableMetadata table) {
    return new Table(
        table.getPartitionKey().stream().map(Driver4::name).toList(),
        table.getClusteringColumns().entrySet().stream()
            .map(column -> name(column.getKey()) + " " + column.getValue())
            .toList(),
        table.getColumns().values().stream()
            .collect(toMap(Driver4::name, column -> column.getType().asCql(true, true))),
        table.getIndexes().values().stream()
            .collect(toMap(index -> index.getName().asInternal(), IndexMetadata::getTarget)),
        table.isCompactStorage());
  }

  private static String name(ColumnMetadata column) {
    return column.getName().asInternal();
  }

  @Override
  public String export(String keyspace) {
    return session.getMetadata().getKeyspace(keyspace).orElseThrow().describeWithChildren(true);
  }

  @Override
  public void close() {
    session.close();
  }
}
