package ilion.packager;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The downloaded files of one cassandra-unit release. */
record Upstream(String release, Path directory) {
  /** Maven Central's releases from 1.1 to 3.11, but 3.5.0.0, whose parent POM is missing. */
  private static final String RELEASES =
      """
      1.1.0.1 1.1.1.2 1.1.1.3 1.1.2.1 1.2.0.1 2.0.2.0 2.0.2.1 2.0.2.2 2.1.3.1 2.1.9.2 2.2.2.1
      3.0.0.1 3.1.1.0 3.1.3.2 3.3.0.1 3.3.0.2 3.5.0.1 3.7.1.0 3.11.2.0
      """;

  private static final String PROJECT =
      """
      <project>
        <modelVersion>4.0.0</modelVersion>
        <groupId>ilion</groupId><artifactId>upstream-%s</artifactId><version>1</version>
        <packaging>pom</packaging>
        %s
      </project>
      """;

  private static final String COPY_CONFIGURATION =
      """
      <build><plugins><plugin>
        <artifactId>maven-dependency-plugin</artifactId><version>3.11.0</version>
        <executions><execution>
          <phase>validate</phase><goals><goal>copy</goal></goals>
        </execution></executions>
        <configuration>
          <outputDirectory>${project.basedir}</outputDirectory>
          <artifactItems>
            <artifactItem>%1$s</artifactItem>
            <artifactItem>%1$s<type>pom</type></artifactItem>
            <artifactItem>%1$s<classifier>sources</classifier></artifactItem>
          </artifactItems>
        </configuration>
      </plugin></plugins></build>
      """;

  private static final String COORDINATES =
      "<groupId>org.cassandraunit</groupId><artifactId>cassandra-unit</artifactId>"
          + "<version>%s</version>";

  /**
   * Downloads every release with Maven, so that the user's mirrors and local repository apply. Each
   * release is a module, which lets Maven download them in parallel.
   */
  static List<Upstream> downloadAll(Path directory) throws IOException, InterruptedException {
    List<String> releases = List.of(RELEASES.split("\\s+"));
    var modules = new StringBuilder();
    for (String release : releases) {
      String build = COPY_CONFIGURATION.formatted(COORDINATES.formatted(release));
      writeProject(directory.resolve(release), release, build);
      modules.append("<module>").append(release).append("</module>");
    }
    Path pom = writeProject(directory, "all", "<modules>" + modules + "</modules>");
    var maven =
        new ProcessBuilder(
            "mvn", "--batch-mode", "--quiet", "--threads=8", "--file=" + pom, "validate");
    if (maven.inheritIO().start().waitFor() != 0) {
      throw new IOException("Maven could not download the cassandra-unit releases");
    }
    return releases.stream().map(name -> new Upstream(name, directory.resolve(name))).toList();
  }

  private static Path writeProject(Path directory, String name, String body) throws IOException {
    Path pom = Files.createDirectories(directory).resolve("pom.xml");
    return Files.writeString(pom, PROJECT.formatted(name, body));
  }

  /** Returns one of its files. {@code suffix} has the classifier and the extension. */
  Path getFile(String suffix) {
    return directory.resolve("cassandra-unit-" + release + suffix);
  }
}
