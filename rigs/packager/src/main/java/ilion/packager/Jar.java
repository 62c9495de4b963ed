package ilion.packager;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;

/** A jar's entries in memory, in their order. */
final class Jar {
  /** A fixed time makes the output reproducible. */
  private static final LocalDateTime ENTRY_TIME = LocalDateTime.of(2000, 1, 1, 0, 0);

  private final Map<String, byte[]> entries = new LinkedHashMap<>();

  static Jar read(Path path) throws IOException {
    Jar jar = new Jar();
    try (var zip = new ZipFile(path.toFile())) {
      for (ZipEntry entry : zip.stream().toList()) {
        jar.put(entry.getName(), zip.getInputStream(entry).readAllBytes());
      }
    }
    return jar;
  }

  byte[] get(String name) {
    return entries.get(name);
  }

  void put(String name, byte[] content) {
    entries.put(name, content);
  }

  /** Adds every file below {@code directory} by its relative path. */
  void putAll(Path directory) throws IOException {
    try (var paths = Files.walk(directory)) {
      for (Path file : paths.filter(Files::isRegularFile).sorted().toList()) {
        put(directory.relativize(file).toString(), Files.readAllBytes(file));
      }
    }
  }

  void removeByPrefix(String prefix) {
    entries.keySet().removeIf(name -> name.startsWith(prefix));
  }

  byte[] toBytes() throws IOException {
    var bytes = new ByteArrayOutputStream();
    try (var zip = new ZipOutputStream(bytes)) {
      for (var entry : entries.entrySet()) {
        var header = new ZipEntry(entry.getKey());
        header.setTimeLocal(ENTRY_TIME);
        zip.putNextEntry(header);
        zip.write(entry.getValue());
      }
    }
    return bytes.toByteArray();
  }
}
