package ilion.cassandraunit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/**
 * A rig's cassandra.yaml and system properties. The server parses and validates the file; this
 * class only reads and replaces a few top-level scalars.
 */
public final class RigConfiguration {
  /** The system properties that an embedded Cassandra reads and ilion supports. */
  private static final String[] FORWARDED_PROPERTIES = {
    "cassandra.rpc_port",
    "cassandra.native_transport_port",
    "cassandra.start_rpc",
    "cassandra.start_native_transport",
    "cassandra.partitioner",
    "passwd.properties",
    "passwd.mode",
    "access.properties",
  };

  private final String name;

  /** Decoded as ISO 8859-1, which preserves every byte. */
  private String yaml;

  private RigConfiguration(String name, InputStream in) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    byte[] buffer = new byte[1 << 15];
    for (int length = in.read(buffer); length >= 0; length = in.read(buffer)) {
      bytes.write(buffer, 0, length);
    }
    this.name = name;
    this.yaml = new String(bytes.toByteArray(), ISO_8859_1);
  }

  /** Reads the resource {@code name}, which is relative to the root of the class path. */
  public static RigConfiguration readResource(String name) throws IOException {
    String absoluteName = name.startsWith("/") ? name : "/" + name;
    try (InputStream in = RigConfiguration.class.getResourceAsStream(absoluteName)) {
      if (in == null) {
        throw new FileNotFoundException("the class path has no resource " + name);
      }
      return new RigConfiguration(name, in);
    }
  }

  /** Reads a file on disk. */
  public static RigConfiguration readFile(File file) throws IOException {
    try (InputStream in = new FileInputStream(file)) {
      return new RigConfiguration(file.getPath(), in);
    }
  }

  String getName() {
    return name;
  }

  void write(Path file) throws IOException {
    Files.write(file, yaml.getBytes(ISO_8859_1));
  }

  /** Returns the server's {@code -D} flags. */
  List<String> listPropertyFlags() {
    List<String> flags = new ArrayList<>();
    for (String property : FORWARDED_PROPERTIES) {
      if (System.getProperty(property) != null) {
        flags.add("-D" + property + "=" + System.getProperty(property));
      }
    }
    // Cleaning needs Thrift, but rpc_port may be in use if the rig does not open it.
    String startRpc = System.getProperty("cassandra.start_rpc", getSetting("start_rpc", "true"));
    if (Arrays.asList("false", "no", "off").contains(startRpc.toLowerCase(Locale.ROOT))) {
      flags.add("-Dcassandra.start_rpc=true");
      flags.add("-Dcassandra.rpc_port=0");
    }
    return flags;
  }

  /** Returns the value of the setting {@code key}, without quotes and comment. */
  String getSetting(String key, String defaultValue) {
    int start = findValue(key);
    if (start < 0) {
      return defaultValue;
    }
    String value = yaml.substring(start, findLineEnd(start)).split("#", 2)[0];
    value = value.replace('"', ' ').replace('\'', ' ').trim();
    return value.isEmpty() ? defaultValue : value;
  }

  /** Replaces the value of the setting {@code key}, if the file has it. */
  void replacePort(String key, int port) {
    int start = findValue(key);
    if (start >= 0) {
      yaml = yaml.substring(0, start) + " " + port + yaml.substring(findLineEnd(start));
    }
  }

  /**
   * Returns the index after the colon of the last line that sets {@code key}, or -1. A regular
   * expression would take tens of milliseconds in a cold JVM.
   */
  private int findValue(String key) {
    int lineStart = ("\n" + yaml).lastIndexOf("\n" + key + ":");
    return lineStart < 0 ? -1 : lineStart + key.length() + 1;
  }

  private int findLineEnd(int start) {
    int end = yaml.indexOf('\n', start);
    return end < 0 ? yaml.length() : end;
  }
}
