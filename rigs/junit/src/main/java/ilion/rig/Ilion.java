package ilion.rig;

import ilion.rig.internal.ServerProcess;
import ilion.rig.internal.ThriftConnection;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * An ilion server in memory, on free ports unless its flags or {@code --config} name others. It
 * ends with this JVM at the latest.
 *
 * <p>The binary is the system property {@code ilion.binary}, or else the environment's {@code
 * ILION_BINARY}, or else the one in this jar, or else {@code ilion} on the path. Its log goes to
 * {@code System.err}.
 */
public class Ilion implements Closeable {
  private final List<String> flags = new ArrayList<>();
  private ServerProcess process;
  private ThriftConnection controls;
  private String user;
  private String password;
  private int depth;

  /** Takes more flags of {@code ilion serve}, such as {@code "--schema", "schema.txt"}. */
  public Ilion(String... flags) {
    this.flags.addAll(Arrays.asList("--free-ports", "--test-controls"));
    this.flags.addAll(Arrays.asList(flags));
  }

  /** Returns once the server can serve. */
  public synchronized void start() throws IOException {
    if (process != null) {
      throw new IllegalStateException("ilion is running already");
    }
    process = ServerProcess.start(flags, Long.MAX_VALUE);
  }

  /** Where it serves Thrift. */
  public InetSocketAddress address() {
    return address("thrift");
  }

  /** The address of any listener, by its name in the ready line. */
  public synchronized InetSocketAddress address(String listener) {
    if (process == null) {
      throw new IllegalStateException("ilion is not running");
    }
    Map<String, InetSocketAddress> addresses = process.getAddresses();
    if (!addresses.containsKey(listener)) {
      throw new IllegalStateException("ilion has only " + addresses.keySet());
    }
    return addresses.get(listener);
  }

  /** The Thrift address as Hector and Astyanax take it. */
  public String hostAndPort() {
    return address().getHostString() + ":" + address().getPort();
  }

  /** Where the server requires logins, checkpoints and the clock need one. Call it first. */
  public synchronized void useLogin(String user, String password) {
    this.user = user;
    this.password = password;
  }

  /** Keeps all data, the schema and the clock under a name. */
  public synchronized void checkpoint(String name) throws IOException {
    controls().call("ilion_checkpoint", name);
  }

  /** Returns to a checkpoint, which can be used again. */
  public synchronized void rollback(String name) throws IOException {
    controls().call("ilion_rollback", name);
  }

  /** Moves the clock by which cells expire, by whole seconds. */
  public synchronized void advanceClock(Duration by) throws IOException {
    controls().call("ilion_advance_clock", by.getSeconds());
  }

  private ThriftConnection controls() throws IOException {
    if (controls == null) {
      controls = new ThriftConnection(address());
      if (user != null) {
        controls.login(user, password);
      }
    }
    return controls;
  }

  /**
   * Begins a scope whose end undoes it. If the server is not running, it is started and then
   * stopped. Otherwise its data, schema and clock are put back. Scopes can nest but not overlap.
   */
  public synchronized Closeable scope() throws IOException {
    if (process == null) {
      start();
      return this;
    }
    String name = "scope " + depth;
    checkpoint(name);
    depth++;
    return () -> leave(name);
  }

  private synchronized void leave(String checkpoint) throws IOException {
    depth--;
    rollback(checkpoint);
  }

  /** Stops the server, and waits until its ports are free. */
  @Override
  public synchronized void close() throws IOException {
    if (process == null) {
      return;
    }
    process.close();
    process = null;
    if (controls != null) {
      controls.close();
      controls = null;
    }
  }
}
