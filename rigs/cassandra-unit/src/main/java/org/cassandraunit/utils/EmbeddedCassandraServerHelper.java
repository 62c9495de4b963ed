package org.cassandraunit.utils;

import com.datastax.driver.core.Cluster;
import com.datastax.driver.core.Session;
import ilion.cassandraunit.EmbeddedServer;
import ilion.cassandraunit.Release;
import ilion.cassandraunit.RigConfiguration;
import java.io.File;
import java.io.IOException;
import java.util.function.Predicate;

/**
 * Replaces cassandra-unit's class of this name, and runs ilion where that one runs Cassandra.
 *
 * <p>It has the public members of cassandra-unit 1.1 to 3.11. For each release, the packager copies
 * that release's {@code throws} clauses and constant values into the compiled class, so that
 * callers compile unchanged.
 */
public class EmbeddedCassandraServerHelper {
  public static final long DEFAULT_STARTUP_TIMEOUT = 20_000;
  public static final String DEFAULT_TMP_DIR = "target/embeddedCassandra";
  public static final String DEFAULT_CASSANDRA_YML_FILE = "cu-cassandra.yaml";
  public static final String CASSANDRA_RNDPORT_YML_FILE = "cu-cassandra-rndport.yaml";
  public static final String DEFAULT_LOG4J_CONFIG_FILE = "/log4j-embedded-cassandra.properties";

  private static volatile EmbeddedServer server;

  /** Starts the server with the release's default YAML file. */
  public static void startEmbeddedCassandra() throws IOException {
    startEmbeddedCassandra(DEFAULT_STARTUP_TIMEOUT);
  }

  /** Starts the server with the release's default YAML file. */
  public static void startEmbeddedCassandra(long timeoutMillis) throws IOException {
    startEmbeddedCassandra(DEFAULT_CASSANDRA_YML_FILE, timeoutMillis);
  }

  /** Starts the server with the class path resource {@code yamlFile}. */
  public static void startEmbeddedCassandra(String yamlFile) throws IOException {
    startEmbeddedCassandra(yamlFile, DEFAULT_STARTUP_TIMEOUT);
  }

  /** Starts the server with the class path resource {@code yamlFile}. */
  public static void startEmbeddedCassandra(String yamlFile, long timeoutMillis)
      throws IOException {
    startEmbeddedCassandra(yamlFile, DEFAULT_TMP_DIR, timeoutMillis);
  }

  /** Starts the server with the class path resource {@code yamlFile}. */
  public static void startEmbeddedCassandra(String yamlFile, String tmpDir) throws IOException {
    startEmbeddedCassandra(yamlFile, tmpDir, DEFAULT_STARTUP_TIMEOUT);
  }

  /** Starts the server with the class path resource {@code yamlFile}, unless it is running. */
  public static synchronized void startEmbeddedCassandra(
      String yamlFile, String tmpDir, long timeoutMillis) throws IOException {
    if (server == null) {
      server = new EmbeddedServer(RigConfiguration.readResource(yamlFile), tmpDir, timeoutMillis);
    }
  }

  /** Starts the server with a YAML file on disk. */
  public static void startEmbeddedCassandra(File file, long timeoutMillis) throws IOException {
    startEmbeddedCassandra(file, DEFAULT_TMP_DIR, timeoutMillis);
  }

  /** Starts the server with a YAML file on disk. */
  public static void startEmbeddedCassandra(File file, String tmpDir) throws IOException {
    startEmbeddedCassandra(file, tmpDir, DEFAULT_STARTUP_TIMEOUT);
  }

  /** Starts the server with a YAML file on disk, unless it is running. */
  public static synchronized void startEmbeddedCassandra(
      File file, String tmpDir, long timeoutMillis) throws IOException {
    if (server == null) {
      server = new EmbeddedServer(RigConfiguration.readFile(file), tmpDir, timeoutMillis);
    }
  }

  /** Stops the server. Before release 3.3 it has no effect, and rigs rely on that. */
  public static synchronized void stopEmbeddedCassandra() {
    if (server != null && Release.isAtLeast(3, 3)) {
      server.stop();
      server = null;
    }
  }

  /** Drops every keyspace but the system ones. */
  public static void cleanEmbeddedCassandra() {
    if (isCleanEnabled()) {
      getServer().dropKeyspaces();
    }
  }

  /** Truncates every table of {@code keyspace} but {@code excludedTables}. */
  public static void cleanDataEmbeddedCassandra(String keyspace, String... excludedTables) {
    if (isCleanEnabled()) {
      getServer().getSharedDriver().truncateTables(keyspace, excludedTables);
    }
  }

  /** From release 3.7, cleaning has no effect until {@link #getSession} has been called. */
  private static boolean isCleanEnabled() {
    return !Release.isAtLeast(3, 7) || (server != null && server.hasSharedSession());
  }

  /** Returns a predicate that accepts the names of all keyspaces but the system ones. */
  public static Predicate<String> nonSystemKeyspaces() {
    return EmbeddedServer::isUserKeyspace;
  }

  /** Returns the driver's cluster object that all callers share. */
  public static Cluster getCluster() {
    return getServer().getSharedDriver().getCluster();
  }

  /** Returns the session that all callers share. */
  public static Session getSession() {
    return getServer().getSharedDriver().getSession();
  }

  /** Returns {@code cluster_name}. */
  public static String getClusterName() {
    return getServer().getClusterName();
  }

  /** Returns the host name of {@code rpc_address}. */
  public static String getHost() {
    return getServer().getThriftAddress().getAddress().getHostName();
  }

  /** Returns the port of the Thrift listener. */
  public static int getRpcPort() {
    return getServer().getThriftAddress().getPort();
  }

  /** Returns the port of the native protocol's listener. */
  public static int getNativeTransportPort() {
    return getServer().getNativePort();
  }

  /** Has no effect, because the data is in memory. */
  public static void mkdirs() {}

  private static EmbeddedServer getServer() {
    EmbeddedServer running = server;
    if (running == null) {
      throw new IllegalStateException("the server is not running; call startEmbeddedCassandra");
    }
    return running;
  }
}
