<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>ilion</groupId>
    <artifactId>ilion-rigs</artifactId>
    <version>0.1.0</version>
  </parent>
  <!-- Not distributed alone: the packager puts these classes into each cassandra-unit jar. -->
  <artifactId>ilion-cassandra-unit-classes</artifactId>

  <dependencies>
    <dependency>
      <groupId>ilion</groupId>
      <artifactId>ilion-junit</artifactId>
      <version>${project.version}</version>
    </dependency>
    <!-- cassandra-unit's API has the types of driver 3. -->
    <dependency>
      <groupId>com.datastax.cassandra</groupId>
      <artifactId>cassandra-driver-core</artifactId>
      <version>3.11.5</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- These two projects are built against the packaged jars, so they are not modules. -->
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <configuration>
          <testSourceDirectories>
            <directory>${project.basedir}/example/src/test/java</directory>
            <directory>${project.basedir}/probes</directory>
          </testSourceDirectories>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
