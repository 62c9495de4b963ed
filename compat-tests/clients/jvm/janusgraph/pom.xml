<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>ilion</groupId>
    <artifactId>jvm-clients</artifactId>
    <version>1.0</version>
  </parent>
  <artifactId>janusgraph</artifactId>

  <!-- JanusGraph's own tests are in these jars. 0.3.1 is the last 0.3 whose janusgraph-test resolves. -->
  <dependencies>
    <dependency>
      <groupId>org.janusgraph</groupId>
      <artifactId>janusgraph-cassandra</artifactId>
      <version>0.3.1</version>
    </dependency>
    <dependency>
      <groupId>org.janusgraph</groupId>
      <artifactId>janusgraph-cassandra</artifactId>
      <version>0.3.1</version>
      <classifier>tests</classifier>
    </dependency>
    <dependency>
      <groupId>org.janusgraph</groupId>
      <artifactId>janusgraph-test</artifactId>
      <version>0.3.1</version>
    </dependency>
  </dependencies>
</project>
