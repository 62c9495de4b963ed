package shop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.cassandra.thrift.ConsistencyLevel.ONE;
import static org.junit.Assert.assertEquals;

import java.nio.ByteBuffer;
import org.apache.cassandra.thrift.Cassandra;
import org.apache.cassandra.thrift.Column;
import org.apache.cassandra.thrift.ColumnParent;
import org.apache.cassandra.thrift.ColumnPath;
import org.apache.cassandra.thrift.KeyRange;
import org.apache.cassandra.thrift.SlicePredicate;
import org.apache.cassandra.thrift.SliceRange;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.transport.TFramedTransport;
import org.apache.thrift.transport.TSocket;
import org.apache.thrift.transport.TTransport;
import org.junit.After;
import org.junit.Before;
import org.junit.Test;

/** A column family through Thrift. */
public class SessionsTest extends ShopTestBase {
  private static final ColumnParent SESSIONS = new ColumnParent("sessions");

  private final TTransport transport = new TFramedTransport(new TSocket("localhost", 9171));
  private final Cassandra.Client client = new Cassandra.Client(new TBinaryProtocol(transport));

  /** Runs after the rule has started the server. */
  @Before
  public void openConnection() throws Exception {
    transport.open();
    client.set_keyspace("shop");
  }

  /** Closes this test's connection. */
  @After
  public void closeConnection() {
    transport.close();
  }

  private static ByteBuffer encode(String text) {
    return ByteBuffer.wrap(text.getBytes(UTF_8));
  }

  private static long getTimestamp() {
    return (System.currentTimeMillis() + 1) * 1000;
  }

  private static Column createColumn(String device, String state) {
    return new Column(encode(device)).setValue(encode(state)).setTimestamp(getTimestamp());
  }

  private static ColumnPath createPath(String device) {
    return new ColumnPath("sessions").setColumn(encode(device));
  }

  private static SlicePredicate createSlice(boolean isReversed) {
    return new SlicePredicate()
        .setSlice_range(new SliceRange(encode(""), encode(""), isReversed, 100));
  }

  private Column getColumn(String device) throws Exception {
    return client.get(encode("ann"), createPath(device), ONE).column;
  }

  @Test
  public void readsState() throws Exception {
    assertEquals(encode("open"), getColumn("desk").value);
  }

  @Test
  public void countsDevices() throws Exception {
    assertEquals(2, client.get_count(encode("ann"), SESSIONS, createSlice(false), ONE));
  }

  @Test
  public void readsReversedSlice() throws Exception {
    Column first = client.get_slice(encode("ann"), SESSIONS, createSlice(true), ONE).get(0).column;
    assertEquals(encode("phone"), first.name);
  }

  @Test
  public void scansRows() throws Exception {
    KeyRange all = new KeyRange().setStart_key(encode("")).setEnd_key(encode(""));
    assertEquals(1, client.get_range_slices(SESSIONS, createSlice(false), all, ONE).size());
  }

  @Test
  public void addsDevice() throws Exception {
    client.insert(encode("ann"), SESSIONS, createColumn("tablet", "open"), ONE);
    assertColumn("[desk, phone, tablet]", "SELECT device FROM sessions WHERE login = 'ann'");
  }

  @Test
  public void overwritesState() throws Exception {
    client.insert(encode("ann"), SESSIONS, createColumn("desk", "idle"), ONE);
    assertEquals(encode("idle"), getColumn("desk").value);
  }

  @Test
  public void ignoresOlderWrite() throws Exception {
    client.insert(encode("ann"), SESSIONS, createColumn("desk", "idle").setTimestamp(1), ONE);
    assertEquals(encode("open"), getColumn("desk").value);
  }

  @Test
  public void storesTtl() throws Exception {
    client.insert(encode("ann"), SESSIONS, createColumn("kiosk", "open").setTtl(3600), ONE);
    assertEquals(3600, getColumn("kiosk").ttl);
  }

  @Test
  public void removesDevice() throws Exception {
    client.remove(encode("ann"), createPath("desk"), getTimestamp(), ONE);
    assertColumn("[phone]", "SELECT device FROM sessions WHERE login = 'ann'");
  }

  @Test
  public void removesRow() throws Exception {
    client.remove(encode("ann"), new ColumnPath("sessions"), getTimestamp(), ONE);
    assertColumn("[]", "SELECT device FROM sessions WHERE login = 'ann'");
  }
}
