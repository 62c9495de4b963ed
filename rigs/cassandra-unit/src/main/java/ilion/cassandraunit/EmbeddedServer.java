package ilion.cassandraunit;

import static java.nio.charset.StandardCharsets.UTF_8;

import ilion.rig.internal.ServerProcess;
import ilion.rig.internal.ThriftConnection;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;

/** The running server behind {@code EmbeddedCassandraServerHelper}. */
public final class EmbeddedServer {
  private static final List<String> SYSTEM_KEYSPACES =
      Arrays.asList(
          "system", "system_auth", "system_distributed", "system_schema", "system_traces");
  private static final int KS_DEF_NAME_FIELD = 1;
  private static final String DEFAULT_SUPERUSER = "cassandra";
  private static final String CREATE_SYSTEM_AUTH =
      "CREATE KEYSPACE system_auth"
          + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};";

  private final RigConfiguration configuration;
  private final ServerProcess process;

  /** Null until it is requested, because the driver is an optional dependency. */
  private SharedDriver sharedDriver;

  /** Starts the server. {@code tmpDir} gets a copy of the YAML file until the JVM exits. */
  public EmbeddedServer(RigConfiguration configuration, String tmpDir, long timeoutMillis)
      throws IOException {
    this.configuration = configuration;
    Path directory = Paths.get(tmpDir).toAbsolutePath();
    if (!Files.isDirectory(directory)) {
      Files.createDirectories(directory);
    }
    Path yamlFile = createTemporaryFile(directory, ".yaml");
    configuration.write(yamlFile);
    List<String> flags = configuration.listPropertyFlags();
    flags.add("--config=" + yamlFile);
    // These releases run Cassandra 1.2.0, which lists system_auth even without logins.
    if (Release.isAtLeast(1, 1, 2) && !Release.isAtLeast(2)) {
      Path script = createTemporaryFile(directory, ".cql");
      flags.add("--schema=" + Files.write(script, CREATE_SYSTEM_AUTH.getBytes(UTF_8)));
    }
    process = startProcess(flags, timeoutMillis);

    // Rigs read their ports through Cassandra's DatabaseDescriptor, which loads this file.
    try {
      configuration.replacePort("rpc_port", getThriftAddress().getPort());
      configuration.replacePort("native_transport_port", getNativePort());
      configuration.write(yamlFile);
    } catch (IOException | RuntimeException failure) {
      process.close();
      throw failure;
    }
    System.setProperty("cassandra.config", "file:" + yamlFile);
  }

  /**
   * Creates a private file with a unique name, because parallel JVMs share {@code directory}.
   * {@code Files.createTempFile} would spend tens of milliseconds on seeding a SecureRandom.
   */
  private static Path createTemporaryFile(Path directory, String suffix) throws IOException {
    String name = "cassandra-" + Long.toHexString(ThreadLocalRandom.current().nextLong()) + suffix;
    Set<PosixFilePermission> permissions = PosixFilePermissions.fromString("rw-------");
    Path file =
        Files.createFile(
            directory.resolve(name), PosixFilePermissions.asFileAttribute(permissions));
    file.toFile().deleteOnExit();
    return file;
  }

  private ServerProcess startProcess(List<String> flags, long timeoutMillis) throws IOException {
    try {
      return ServerProcess.start(flags, timeoutMillis);
    } catch (ServerProcess.StartTimeoutException timeout) {
      // cassandra-unit reports a timeout with this type.
      throw new AssertionError(timeout.getMessage(), timeout);
    } catch (IOException failure) {
      throw new IOException(configuration.getName() + ": " + failure.getMessage(), failure);
    }
  }

  /** Returns whether {@code keyspace} is not one of Cassandra's own. */
  public static boolean isUserKeyspace(String keyspace) {
    return !SYSTEM_KEYSPACES.contains(keyspace);
  }

  /** Returns the address of the Thrift listener, which is always open. */
  public InetSocketAddress getThriftAddress() {
    return process.getAddresses().get("thrift");
  }

  /** Returns the native listener's port, or the configured one if that listener is off. */
  public int getNativePort() {
    InetSocketAddress address = process.getAddresses().get("native");
    return address != null
        ? address.getPort()
        : Integer.parseInt(configuration.getSetting("native_transport_port", "9042"));
  }

  /** Returns {@code cluster_name}. */
  public String getClusterName() {
    try (ThriftConnection connection = new ThriftConnection(getThriftAddress())) {
      return (String) connection.call("describe_cluster_name");
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  /** Returns the driver objects, and creates them at the first call. */
  public synchronized SharedDriver getSharedDriver() {
    if (sharedDriver == null) {
      sharedDriver = new SharedDriver(getThriftAddress().getAddress(), getNativePort());
    }
    return sharedDriver;
  }

  /** Returns whether the shared session has been requested. */
  public synchronized boolean hasSharedSession() {
    return sharedDriver != null && sharedDriver.hasSession();
  }

  /** Drops every keyspace but the system ones. */
  public synchronized void dropKeyspaces() {
    try (ThriftConnection connection = new ThriftConnection(getThriftAddress())) {
      if (configuration.getSetting("authenticator", "").endsWith("PasswordAuthenticator")) {
        connection.login(DEFAULT_SUPERUSER, DEFAULT_SUPERUSER);
      }
      for (Object definition : (List<?>) connection.call("describe_keyspaces")) {
        String keyspace = (String) ((Map<?, ?>) definition).get(KS_DEF_NAME_FIELD);
        if (!isUserKeyspace(keyspace)) {
          continue;
        }
        if (sharedDriver != null && sharedDriver.hasOpenSession()) {
          // The driver's metadata is then current when this method returns.
          sharedDriver.dropKeyspace(keyspace);
        } else {
          connection.call("system_drop_keyspace", keyspace);
        }
      }
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  /** Closes the driver objects and stops the server. */
  public synchronized void stop() {
    if (sharedDriver != null) {
      sharedDriver.close();
    }
    process.close();
  }
}
