package ilion.packager;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/** A directory in the layout of a Maven repository. */
record Repository(Path directory) {
  /** Creates {@code directory}, which must be absent or empty. */
  static Repository create(Path directory) throws IOException {
    try (var entries = Files.list(Files.createDirectories(directory))) {
      if (entries.findAny().isPresent()) {
        throw new IllegalArgumentException(directory + " is not empty");
      }
    }
    return new Repository(directory);
  }

  /** Writes a file and its checksum. {@code suffix} has the classifier and the extension. */
  void add(String groupId, String artifactId, String version, String suffix, byte[] content)
      throws IOException {
    Path versionDirectory = directory.resolve(groupId.replace('.', '/'), artifactId, version);
    String name = artifactId + "-" + version + suffix;
    Files.createDirectories(versionDirectory);
    Files.write(versionDirectory.resolve(name), content);
    Files.writeString(versionDirectory.resolve(name + ".sha1"), computeDigest("SHA-1", content));
  }

  /** Returns the digest in hexadecimal. */
  static String computeDigest(String algorithm, byte[] content) {
    try {
      return HexFormat.of().formatHex(MessageDigest.getInstance(algorithm).digest(content));
    } catch (NoSuchAlgorithmException failure) {
      throw new IllegalStateException(failure);
    }
  }
}
