<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>ilion</groupId>
    <artifactId>jvm-clients</artifactId>
    <version>1.0</version>
  </parent>
  <artifactId>tls</artifactId>

  <properties>
    <!-- What is tested is the TLS of Java 8. -->
    <maven.compiler.release>8</maven.compiler.release>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.cassandra</groupId>
      <artifactId>cassandra-thrift</artifactId>
      <version>1.2.19</version>
    </dependency>
  </dependencies>
</project>
