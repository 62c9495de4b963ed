package ilion.packager;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Writes the Maven repository with ilion-junit and the drop-ins. {@code build-jars} runs it. */
final class Packager {
  private static final List<String> PLATFORMS =
      List.of("linux-x86_64", "linux-aarch64", "macos-x86_64", "macos-aarch64");
  private static final String USAGE =
      "usage: build-jars [--notices FILE] OUTPUT_DIRECTORY PLATFORM=BINARY...";

  private Packager() {}

  /** The first argument is the rigs directory, and the others are those of {@code build-jars}. */
  static void main(String[] arguments) throws Exception {
    try {
      buildRepository(new ArrayList<>(List.of(arguments)));
    } catch (IllegalArgumentException failure) {
      System.err.println("build-jars: " + failure.getMessage());
      System.exit(2);
    }
  }

  private static void buildRepository(List<String> arguments) throws Exception {
    Path rigsDirectory = Path.of(arguments.removeFirst());
    Path notices = null;
    if (arguments.size() >= 2 && arguments.getFirst().equals("--notices")) {
      arguments.removeFirst();
      notices = requireFile(arguments.removeFirst());
    }
    if (arguments.size() < 2) {
      throw new IllegalArgumentException(USAGE);
    }
    Map<String, Path> binaries = parseBinaries(arguments.subList(1, arguments.size()));
    final Repository repository = Repository.create(Path.of(arguments.getFirst()));

    Path junitPom = rigsDirectory.resolve("junit/target/flattened-pom.xml");
    String version = Pom.read(junitPom).getVersion();
    Jar junitJar = Jar.read(rigsDirectory.resolve("junit/target/ilion-junit-" + version + ".jar"));
    junitJar.put("META-INF/LICENSE", Files.readAllBytes(rigsDirectory.resolve("../LICENSE")));
    if (notices != null) {
      junitJar.put("META-INF/THIRD-PARTY-NOTICES", Files.readAllBytes(notices));
    }
    for (var binary : binaries.entrySet()) {
      addBinary(junitJar, binary.getKey(), Files.readAllBytes(binary.getValue()));
    }

    Path downloadDirectory = rigsDirectory.resolve("packager/target/upstream");
    for (Upstream upstream : Upstream.downloadAll(downloadDirectory)) {
      new DropIn(upstream, rigsDirectory, version).addTo(repository);
    }
    repository.add("ilion", "ilion-junit", version, ".pom", Files.readAllBytes(junitPom));
    repository.add("ilion", "ilion-junit", version, ".jar", junitJar.toBytes());
  }

  private static Map<String, Path> parseBinaries(List<String> arguments) {
    Map<String, Path> binaries = new TreeMap<>();
    for (String argument : arguments) {
      String[] platformAndPath = argument.split("=", 2);
      if (platformAndPath.length < 2 || !PLATFORMS.contains(platformAndPath[0])) {
        throw new IllegalArgumentException(
            "expected PLATFORM=BINARY with one of %s, found %s".formatted(PLATFORMS, argument));
      }
      if (binaries.put(platformAndPath[0], requireFile(platformAndPath[1])) != null) {
        throw new IllegalArgumentException(platformAndPath[0] + " is given twice");
      }
    }
    return binaries;
  }

  private static Path requireFile(String path) {
    if (!Files.isRegularFile(Path.of(path))) {
      throw new IllegalArgumentException(path + " is not a file");
    }
    return Path.of(path);
  }

  /** Adds the two resources that {@code ilion.rig.internal.Binary} reads. */
  private static void addBinary(Jar jar, String platform, byte[] binary) {
    String name = "ilion/bin/" + platform + "/ilion";
    String sha256 = Repository.computeDigest("SHA-256", binary);
    jar.put(name, binary);
    jar.put(name + ".properties", ("sha256=" + sha256 + "\nsize=" + binary.length).getBytes(UTF_8));
  }
}
