<configuration>
  <appender name="stderr" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder><pattern>%date{HH:mm:ss.SSS} %-5level %logger{0}: %message%n</pattern></encoder>
  </appender>
  <!-- Flushes and compactions would add dozens of lines to each schema change. -->
  <logger name="org.apache.cassandra.db" level="WARN"/>
  <logger name="org.apache.cassandra.io" level="WARN"/>
  <!-- The driver of Cql.java would repeat each warning of the node. -->
  <logger name="com.datastax" level="ERROR"/>
  <root level="INFO"><appender-ref ref="stderr"/></root>
</configuration>
