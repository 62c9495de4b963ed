package ilion.cassandraunit;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Properties;

/** The cassandra-unit release that this jar replaces. Its helper's behaviour differs by release. */
public final class Release {
  private static final String[] VERSION = readVersion().split("\\.");

  private Release() {}

  private static String readVersion() {
    Properties properties = new Properties();
    // The packager writes this resource.
    try (InputStream in = Release.class.getResourceAsStream("release.properties")) {
      properties.load(in);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
    return properties.getProperty("version");
  }

  /** Returns whether the release is at least the one that starts with {@code components}. */
  public static boolean isAtLeast(int... components) {
    for (int index = 0; index < components.length; index++) {
      int actual = Integer.parseInt(VERSION[index]);
      if (actual != components[index]) {
        return actual > components[index];
      }
    }
    return true;
  }
}
