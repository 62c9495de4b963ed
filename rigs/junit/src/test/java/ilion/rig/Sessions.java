package ilion.rig;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.cassandra.thrift.ConsistencyLevel.ONE;

import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import org.apache.cassandra.thrift.Cassandra;
import org.apache.cassandra.thrift.Column;
import org.apache.cassandra.thrift.ColumnParent;
import org.apache.cassandra.thrift.SlicePredicate;
import org.apache.cassandra.thrift.SliceRange;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.transport.TFramedTransport;
import org.apache.thrift.transport.TSocket;
import org.apache.thrift.transport.TTransport;

/** The code under test in the examples: sessions that last an hour. */
final class Sessions {
  static final String SCHEMA = "../../examples/schema.txt";
  static final Duration LIFETIME = Duration.ofHours(1);
  private static final ColumnParent FAMILY = new ColumnParent("Sessions");

  private final Cassandra.Client client;

  Sessions(InetSocketAddress server) throws Exception {
    TTransport link = new TFramedTransport(new TSocket(server.getHostString(), server.getPort()));
    link.open();
    client = new Cassandra.Client(new TBinaryProtocol(link));
    client.set_keyspace("Shop");
  }

  void open(String user, String device) throws Exception {
    Column column = new Column(bytes(device)).setValue(bytes("open")).setTimestamp(1);
    client.insert(bytes(user), FAMILY, column.setTtl((int) LIFETIME.getSeconds()), ONE);
  }

  int count(String user) throws Exception {
    SliceRange all = new SliceRange(bytes(""), bytes(""), false, 100);
    return client.get_count(bytes(user), FAMILY, new SlicePredicate().setSlice_range(all), ONE);
  }

  private static ByteBuffer bytes(String text) {
    return ByteBuffer.wrap(text.getBytes(UTF_8));
  }
}
