package probes;

import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.cleanDataEmbeddedCassandra;
import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.cleanEmbeddedCassandra;
import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.getCluster;
import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.getClusterName;
import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.getHost;
import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.getNativeTransportPort;
import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.getRpcPort;
import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.getSession;
import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.startEmbeddedCassandra;
import static org.cassandraunit.utils.EmbeddedCassandraServerHelper.stopEmbeddedCassandra;

import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;

/** Calls the helper once for each line of stdin, and prints the result or the exception. */
final class HelperProbe {
  public static void main(String[] arguments) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split(" ", 2);
      Object result;
      try {
        result = runCommand(words[0], words.length > 1 ? words[1] : null);
      } catch (Exception | AssertionError failure) {
        result = failure;
      }
      System.out.println("result: " + String.valueOf(result).replace('\n', ' '));
    }
    // The driver's threads are not daemons.
    System.exit(0);
  }

  @SuppressWarnings("deprecation")
  private static Object runCommand(String command, String argument) throws Exception {
    switch (command) {
      case "start":
        startEmbeddedCassandra();
        return "ok";
      case "start-resource":
        startEmbeddedCassandra(argument);
        return "ok";
      case "start-file":
        startEmbeddedCassandra(new File(argument), 20_000);
        return "ok";
      case "start-timeout":
        startEmbeddedCassandra(Long.parseLong(argument));
        return "ok";
      case "time-start":
        long startNanos = System.nanoTime();
        startEmbeddedCassandra();
        return (System.nanoTime() - startNanos) / 1_000_000 + " ms";
      case "stop":
        stopEmbeddedCassandra();
        return "ok";
      case "clean":
        cleanEmbeddedCassandra();
        return "ok";
      case "clean-data":
        cleanDataEmbeddedCassandra(argument.split(" ")[0], argument.split(" ")[1]);
        return "ok";
      case "address":
        return getHost() + " " + getRpcPort() + " " + getNativeTransportPort();
      case "cluster-name":
        return getClusterName();
      case "property":
        return System.getProperty(argument);
      case "execute":
        return getSession().execute(argument).all();
      case "has-metadata":
        return getCluster().getMetadata().getKeyspace(argument) != null;
      default:
        throw new IllegalArgumentException("unknown command " + command);
    }
  }
}
