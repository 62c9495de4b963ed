package ilion.compat;

import static java.util.stream.Collectors.toMap;

import com.datastax.driver.core.BatchStatement;
import com.datastax.driver.core.Cluster;
import com.datastax.driver.core.ColumnMetadata;
import com.datastax.driver.core.ConsistencyLevel;
import com.datastax.driver.core.Host;
import com.datastax.driver.core.IndexMetadata;
import com.datastax.driver.core.KeyspaceMetadata;
import com.datastax.driver.core.NettyOptions;
import com.datastax.driver.core.PreparedStatement;
import com.datastax.driver.core.ProtocolOptions.Compression;
import com.datastax.driver.core.ProtocolVersion;
import com.datastax.driver.core.QueryOptions;
import com.datastax.driver.core.QueryTrace;
import com.datastax.driver.core.RemoteEndpointAwareJdkSSLOptions;
import com.datastax.driver.core.ResultSet;
import com.datastax.driver.core.Row;
import com.datastax.driver.core.Session;
import com.datastax.driver.core.SimpleStatement;
import com.datastax.driver.core.Statement;
import com.datastax.driver.core.TableMetadata;
import com.datastax.driver.core.policies.ConstantReconnectionPolicy;
import io.netty.channel.EventLoopGroup;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The DataStax Java driver 3, worked by the tests. */
final class Driver3 implements RemoteSession {
  private final Cluster cluster;
  private final Session session;
  private final Map<String, PreparedStatement> prepared = new HashMap<>();

  private Driver3(Settings settings) throws Exception {
    var options =
        new QueryOptions()
            // With no interval, a reply and its event start two refreshes, and the older can win.
            .setRefreshSchemaIntervalMillis(50)
            // After a restart, the server must then ask for its statements.
            .setReprepareOnUp(false);
    Cluster.Builder builder =
        Cluster.builder()
            .addContactPoint(settings.host())
            .withPort(settings.port())
            .withQueryOptions(options)
            .withNettyOptions(new PromptClose())
            .withReconnectionPolicy(new ConstantReconnectionPolicy(100));
    if (settings.version() != null) {
      builder.withProtocolVersion(ProtocolVersion.fromInt(settings.version()));
    }
    if (settings.compression() != null) {
      builder.withCompression(Compression.valueOf(settings.compression().toUpperCase(Locale.ROOT)));
    }
    if (settings.user() != null) {
      builder.withCredentials(settings.user(), settings.password());
    }
    if (settings.certificate() != null) {
      var tls = RemoteEndpointAwareJdkSSLOptions.builder();
      builder.withSSL(tls.withSSLContext(settings.trustingCertificate()).build());
    }
    cluster = builder.build();
    session = cluster.connect();
  }

  static void main() {
    Remote.serve(Driver3::new);
  }

  @Override
  public Node node() {
    Host host = cluster.getMetadata().getAllHosts().iterator().next();
    return new Node(
        version().toInt(),
        host.getCassandraVersion().toString(),
        cluster.getMetadata().getClusterName(),
        host.getDatacenter());
  }

  private ProtocolVersion version() {
    return cluster.getConfiguration().getProtocolOptions().getProtocolVersion();
  }

  @Override
  public Result execute(Request request) {
    List<Statement> statements = request.queries().stream().map(this::statement).toList();
    Statement statement =
        request.batch() == null
            ? statements.getFirst()
            : new BatchStatement(BatchStatement.Type.valueOf(request.batch())).addAll(statements);
    if (request.pageSize() != null) {
      statement.setFetchSize(request.pageSize());
    }
    if (request.consistency() != null) {
      statement.setConsistencyLevel(ConsistencyLevel.valueOf(request.consistency()));
    }
    if (request.trace()) {
      statement.enableTracing();
    }
    ResultSet result = session.execute(statement);
    Trace trace = request.trace() ? trace(result.getExecutionInfo().getQueryTrace()) : null;
    var pages = new ArrayList<>(List.of(page(result)));
    while (!result.isFullyFetched()) {
      var position = result.getExecutionInfo().getPagingState();
      result = session.execute(statement.setPagingState(position));
      pages.add(page(result));
    }
    return new Result(pages, trace);
  }

  private Statement statement(Query query) {
    List<Object> values =
        query.valuesOf() == null ? query.values() : values(session.execute(query.valuesOf()).one());
    if (query.prepared()) {
      return prepared.computeIfAbsent(query.cql(), session::prepare).bind(values.toArray());
    }
    // For version 1 it refuses even an empty list of values.
    return values.isEmpty()
        ? new SimpleStatement(query.cql())
        : new SimpleStatement(query.cql(), values.toArray());
  }

  private static List<List<Object>> page(ResultSet result) {
    int size = result.getAvailableWithoutFetching();
    return Stream.generate(result::one).limit(size).map(Driver3::values).toList();
  }

  private static List<Object> values(Row row) {
    return IntStream.range(0, row.getColumnDefinitions().size())
        .mapToObj(at -> row.isNull(at) ? null : row.getObject(at))
        .toList();
  }

  private static Trace trace(QueryTrace trace) {
    return new Trace(
        trace.getRequestType(),
        trace.getCoordinator().getHostAddress(),
        trace.getEvents().stream().map(QueryTrace.Event::getDescription).toList());
  }

  @Override
  public Route route(Query query) {
    Statement statement = statement(query);
    ByteBuffer key =
        statement.getRoutingKey(version(), cluster.getConfiguration().getCodecRegistry());
    return new Route(
        cluster.getMetadata().newToken(key).toString(),
        cluster.getMetadata().getReplicas(statement.getKeyspace(), key).stream()
            .map(host -> host.getEndPoint().resolve().getAddress().getHostAddress())
            .toList());
  }

  @Override
  public Map<String, Table> tables(String keyspace) {
    KeyspaceMetadata known = cluster.getMetadata().getKeyspace(keyspace);
    return known == null
        ? Map.of()
        : known.getTables().stream().collect(toMap(TableMetadata::getName, Driver3::table));
  }

  private static Table table(TableMetadata table) {
    List<ColumnMetadata> clustering = table.getClusteringColumns();
    return new Table(
        table.getPartitionKey().stream().map(ColumnMetadata::getName).toList(),
        IntStream.range(0, clustering.size())
            .mapToObj(at -> clustering.get(at).getName() + " " + table.getClusteringOrder().get(at))
            .toList(),
        table.getColumns().stream()
            .collect(toMap(ColumnMetadata::getName, column -> column.getType().toString())),
        table.getIndexes().stream()
            .collect(toMap(IndexMetadata::getName, IndexMetadata::getTarget)),
        table.getOptions().isCompactStorage());
  }

  @Override
  public String export(String keyspace) {
    return cluster.getMetadata().getKeyspace(keyspace).exportAsString();
  }

  @Override
  public void close() {
    cluster.close();
  }

  /** By default a cluster waits two seconds as it closes. */
  private static final class PromptClose extends NettyOptions {
    @Override
    public void onClusterClose(EventLoopGroup threads) {
      threads.shutdownGracefully(0, 15, TimeUnit.SECONDS).syncUninterruptibly();
    }
  }
}
