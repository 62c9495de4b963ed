<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>ilion</groupId>
    <artifactId>jvm-clients</artifactId>
    <version>1.0</version>
  </parent>
  <artifactId>kundera</artifactId>

  <properties>
    <!-- Kundera 2.16 reads the class files of entities, and knows no later format. -->
    <maven.compiler.release>8</maven.compiler.release>
  </properties>

  <dependencies>
    <dependency>
      <groupId>com.impetus.kundera.client</groupId>
      <artifactId>kundera-cassandra</artifactId>
      <version>2.16</version>
      <exclusions>
        <!-- Only Cassandra's server uses it, and javac 25 cannot open its jar. -->
        <exclusion>
          <groupId>net.java.dev.jna</groupId>
          <artifactId>jna</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
