<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <!-- Resolves a rig's class path for compat-tests/tests/test_jars.py, which sets the properties. -->
  <groupId>ilion</groupId>
  <artifactId>cassandra-unit-probes</artifactId>
  <version>1.0</version>

  <dependencies>
    <!-- It comes first, and depends on the original cassandra-unit. -->
    <dependency>
      <groupId>org.cassandraunit</groupId>
      <artifactId>cassandra-unit-spring</artifactId>
      <version>${unit.release}</version>
    </dependency>
    <dependency>
      <groupId>org.cassandraunit</groupId>
      <artifactId>cassandra-unit</artifactId>
      <version>${unit.version}</version>
    </dependency>
  </dependencies>

  <profiles>
    <!-- From release 2.1.9.2, the driver is an optional dependency. -->
    <profile>
      <id>driver</id>
      <activation><property><name>driver.version</name></property></activation>
      <dependencies>
        <dependency>
          <groupId>com.datastax.cassandra</groupId>
          <artifactId>cassandra-driver-core</artifactId>
          <version>${driver.version}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
