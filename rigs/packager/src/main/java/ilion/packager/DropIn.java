package ilion.packager;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * One cassandra-unit release with its server helper replaced.
 *
 * <p>It keeps the original's group and artifact id. Maven then puts only one of the two on a class
 * path, even if cassandra-unit-spring asks for the original, so the order cannot matter.
 */
record DropIn(Upstream upstream, Path rigsDirectory, String ilionVersion) {
  private static final String HELPER = "org/cassandraunit/utils/EmbeddedCassandraServerHelper";

  private String getVersion() {
    return upstream.release() + "-ilion-" + ilionVersion;
  }

  void addTo(Repository repository) throws Exception {
    Pom pom = Pom.read(upstream.getFile(".pom"));
    pom.setVersion(getVersion());
    pom.addDependency("ilion", "ilion-junit", ilionVersion);

    Jar classes = Jar.read(upstream.getFile(".jar"));
    byte[] originalHelper = classes.get(HELPER + ".class");
    replaceHelper(classes, "target/classes");
    byte[] helper = HelperApi.adapt(classes.get(HELPER + ".class"), originalHelper);
    classes.put(HELPER + ".class", helper);

    Jar sources = Jar.read(upstream.getFile("-sources.jar"));
    replaceHelper(sources, "src/main/java");

    addFile(repository, ".pom", pom.toBytes());
    addFile(repository, ".jar", classes.toBytes());
    addFile(repository, "-sources.jar", sources.toBytes());
  }

  private void addFile(Repository repository, String suffix, byte[] content) throws IOException {
    repository.add("org.cassandraunit", "cassandra-unit", getVersion(), suffix, content);
  }

  /** Also adds the notice and the licence texts that the LGPL requires of a modified copy. */
  private void replaceHelper(Jar jar, String moduleSubdirectory) throws IOException {
    jar.removeByPrefix(HELPER);
    jar.putAll(rigsDirectory.resolve("cassandra-unit", moduleSubdirectory));
    jar.put(
        "ilion/cassandraunit/release.properties",
        ("version=" + upstream.release() + "\n").getBytes(UTF_8));

    String notice = new String(readResource("NOTICE"), UTF_8);
    jar.put("META-INF/NOTICE", notice.formatted(upstream.release(), getVersion()).getBytes(UTF_8));
    for (String license : List.of("LGPL-3", "GPL-3")) {
      jar.put("META-INF/licenses/" + license, readResource(license));
    }
    byte[] apacheLicense = Files.readAllBytes(rigsDirectory.resolve("../LICENSE"));
    jar.put("META-INF/licenses/Apache-2.0", apacheLicense);
  }

  private static byte[] readResource(String name) throws IOException {
    try (var in = DropIn.class.getResourceAsStream(name)) {
      return in.readAllBytes();
    }
  }
}
