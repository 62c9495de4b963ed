package ilion.rig.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.util.concurrent.TimeUnit.HOURS;

import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.URL;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * A directory of unpacked binaries that no other user can modify or replace.
 *
 * <p>A binary is written under a unique temporary name, synced, and then renamed to a name with its
 * hash. So concurrent JVMs need no lock, and a file with its final name is complete.
 */
final class BinaryCache {
  private static final Set<PosixFilePermission> OWNER_ONLY =
      PosixFilePermissions.fromString("rwx------");
  private static final int WRITABLE_BY_OTHERS = 0022;
  private static final int STICKY = 01000;
  private static final String PARTIAL_SUFFIX = ".partial";
  private static final long PARTIAL_MAX_AGE_MILLIS = HOURS.toMillis(1);

  private static Integer userId;

  private final Path directory;

  private BinaryCache(Path directory) {
    this.directory = directory;
  }

  /** Opens the first of {@code candidates} that is private, and creates it if it is absent. */
  static BinaryCache open(List<Path> candidates) throws IOException {
    StringBuilder reasons = new StringBuilder();
    for (Path candidate : candidates) {
      try {
        return new BinaryCache(createPrivateDirectory(candidate));
      } catch (IOException failure) {
        reasons.append("\n  ").append(candidate).append(": ").append(failure);
      }
    }
    throw new IOException(
        "no private directory for the ilion binary; set the system property ilion.cache.dir:"
            + reasons);
  }

  /** Returns the effective user id. Java 8's UnixSystem reports 0 for one with no passwd entry. */
  static synchronized int getUserId() throws IOException {
    if (userId == null) {
      Process process = new ProcessBuilder("id", "-u").start();
      try (BufferedReader output =
          new BufferedReader(new InputStreamReader(process.getInputStream(), UTF_8))) {
        userId = Integer.parseUnsignedInt(output.readLine());
      }
    }
    return userId;
  }

  /** Returns a path without symbolic links, so that what was checked is what is used. */
  private static Path createPrivateDirectory(Path requested) throws IOException {
    if (!Files.isDirectory(requested)) {
      Files.createDirectories(requested, PosixFilePermissions.asFileAttribute(OWNER_ONLY));
    }
    // Another user's symbolic link could point at one of this user's directories.
    checkOwner(requested, (Integer) Files.getAttribute(requested, "unix:uid", NOFOLLOW_LINKS));
    Path directory = requested.toRealPath();
    // From the root down: no other user can rename an entry of a directory that has passed.
    checkDirectory(directory.getRoot(), true);
    for (int depth = 1; depth <= directory.getNameCount(); depth++) {
      Path prefix = directory.getRoot().resolve(directory.subpath(0, depth));
      checkDirectory(prefix, depth < directory.getNameCount());
    }
    if (!Files.isWritable(directory)) {
      throw new IOException(directory + " is not writable");
    }
    return directory;
  }

  private static void checkDirectory(Path path, boolean isAncestor) throws IOException {
    Map<String, Object> attributes = Files.readAttributes(path, "unix:uid,mode", NOFOLLOW_LINKS);
    checkOwner(path, (Integer) attributes.get("uid"));
    int mode = (Integer) attributes.get("mode");
    if ((mode & WRITABLE_BY_OTHERS) != 0 && !(isAncestor && (mode & STICKY) != 0)) {
      throw new IOException(path + " is writable by other users");
    }
  }

  private static void checkOwner(Path path, int ownerId) throws IOException {
    if (ownerId != getUserId() && ownerId != 0) {
      throw new IOException(path + " is owned by another user, uid " + ownerId);
    }
  }

  /** Returns the cached copy of {@code source}, and writes it first if it is absent. */
  Path unpack(URL source, String sha256, long size) throws IOException {
    Path binary = directory.resolve("ilion-" + sha256);
    if (Files.isExecutable(binary) && Files.size(binary) == size) {
      return binary;
    }
    deleteStalePartialFiles();
    Path partial = Files.createTempFile(directory, "ilion-", PARTIAL_SUFFIX);
    try {
      copyAndSync(source, partial);
      if (Files.size(partial) != size) {
        throw new IOException(
            source + ": expected " + size + " bytes, found " + Files.size(partial));
      }
      Files.setPosixFilePermissions(partial, OWNER_ONLY);
      Files.move(partial, binary, ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(partial);
    }
    if (!Files.isExecutable(binary)) {
      throw new IOException(
          directory + " is on a noexec file system; set the system property ilion.cache.dir");
    }
    return binary;
  }

  private static void copyAndSync(URL source, Path target) throws IOException {
    try (InputStream in = source.openStream();
        FileOutputStream out = new FileOutputStream(target.toFile())) {
      byte[] buffer = new byte[1 << 16];
      for (int length = in.read(buffer); length >= 0; length = in.read(buffer)) {
        out.write(buffer, 0, length);
      }
      out.getFD().sync();
    }
  }

  /** Deletes what killed JVMs left. A recent file may belong to a running one. */
  private void deleteStalePartialFiles() throws IOException {
    long cutoffMillis = System.currentTimeMillis() - PARTIAL_MAX_AGE_MILLIS;
    try (DirectoryStream<Path> files =
        Files.newDirectoryStream(directory, "ilion-*" + PARTIAL_SUFFIX)) {
      for (Path file : files) {
        // It is 0 for a file that another JVM has just renamed.
        if (file.toFile().lastModified() < cutoffMillis) {
          Files.deleteIfExists(file);
        }
      }
    }
  }
}
