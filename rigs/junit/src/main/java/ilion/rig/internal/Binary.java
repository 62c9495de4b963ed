package ilion.rig.internal;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Properties;

/** Selects the ilion binary to run. */
final class Binary {
  private Binary() {}

  /** Returns the configured binary, or else this jar's, or else the one on the path. */
  static String find() throws IOException {
    String configured = System.getProperty("ilion.binary", System.getenv("ILION_BINARY"));
    if (configured != null && !configured.isEmpty()) {
      return configured;
    }
    String platform = getPlatform(System.getProperty("os.name"), System.getProperty("os.arch"));
    URL binary = Binary.class.getResource("/ilion/bin/" + platform + "/ilion");
    if (binary == null) {
      return findOnPath(platform);
    }
    Properties metadata = new Properties();
    try (InputStream in = new URL(binary + ".properties").openStream()) {
      metadata.load(in);
    }
    String sha256 = metadata.getProperty("sha256");
    long size = Long.parseLong(metadata.getProperty("size"));
    return BinaryCache.open(listCacheDirectories()).unpack(binary, sha256, size).toString();
  }

  /** Returns a name such as {@code linux-x86_64}, as {@code build-jars} takes it. */
  static String getPlatform(String osName, String osArch) {
    String system = osName.startsWith("Mac") ? "macos" : osName.toLowerCase(Locale.ROOT);
    return system + "-" + osArch.replace("amd64", "x86_64").replace("arm64", "aarch64");
  }

  private static String findOnPath(String platform) throws IOException {
    for (String directory : System.getenv().getOrDefault("PATH", "").split(File.pathSeparator)) {
      File candidate = new File(directory, "ilion");
      if (candidate.isFile() && candidate.canExecute()) {
        return candidate.getPath();
      }
    }
    throw new IOException(
        "ilion-junit has no binary for " + platform + ", and PATH has no ilion; set ILION_BINARY");
  }

  private static List<Path> listCacheDirectories() throws IOException {
    List<Path> directories = new ArrayList<>();
    String configured = System.getProperty("ilion.cache.dir");
    if (configured != null) {
      directories.add(Paths.get(configured));
      return directories;
    }
    // In a container whose user has no passwd entry, user.home is "?".
    Path home = Paths.get(System.getProperty("user.home"));
    if (home.isAbsolute()) {
      directories.add(home.resolve(".cache/ilion"));
    }
    String name = "ilion-cache-" + BinaryCache.getUserId();
    directories.add(Paths.get(System.getProperty("java.io.tmpdir"), name));
    return directories;
  }
}
