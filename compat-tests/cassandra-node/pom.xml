<?xml version="1.0" encoding="UTF-8"?>
<!-- Resolves the libraries of the release in the property cassandra.version. Nothing is built from it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ilion</groupId>
  <artifactId>cassandra-node</artifactId>
  <version>1.0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.cassandra</groupId>
      <artifactId>cassandra-all</artifactId>
      <version>${cassandra.version}</version>
    </dependency>
  </dependencies>

  <!-- These are in Cassandra's archives, but cassandra-all does not bring them. -->
  <profiles>
    <profile>
      <id>log4j</id>
      <dependencies>
        <dependency>
          <groupId>org.slf4j</groupId>
          <artifactId>slf4j-log4j12</artifactId>
          <version>1.6.1</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>airline</id>
      <dependencies>
        <dependency>
          <groupId>io.airlift</groupId>
          <artifactId>airline</artifactId>
          <version>0.6</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>thrift</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.cassandra</groupId>
          <artifactId>cassandra-thrift</artifactId>
          <version>${cassandra.version}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
