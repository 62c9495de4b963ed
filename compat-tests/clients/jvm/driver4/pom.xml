<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>ilion</groupId>
    <artifactId>jvm-clients</artifactId>
    <version>1.0</version>
  </parent>
  <artifactId>driver4</artifactId>

  <dependencies>
    <dependency>
      <groupId>ilion</groupId>
      <artifactId>remote</artifactId>
      <version>1.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.cassandra</groupId>
      <artifactId>java-driver-core</artifactId>
      <version>4.19.4</version>
    </dependency>
  </dependencies>
</project>
