package ilion.compat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.Map;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** A driver's session, as the tests see it. clients/README.md describes the calls. */
interface RemoteSession {
  Node node();

  Result execute(Request request);

  Route route(Query query);

  Map<String, Table> tables(String keyspace);

  String export(String keyspace);

  void close();

  /** What is null is left to the driver. */
  record Settings(
      String host,
      int port,
      Integer version,
      String compression,
      String user,
      String password,
      String certificate) {

    SSLContext trustingCertificate() throws GeneralSecurityException, IOException {
      var trusted = KeyStore.getInstance(KeyStore.getDefaultType());
      trusted.load(null);
      try (var pem = Files.newInputStream(Path.of(certificate))) {
        trusted.setCertificateEntry(
            "server", CertificateFactory.getInstance("X.509").generateCertificate(pem));
      }
      var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      trust.init(trusted);
      var context = SSLContext.getInstance("TLS");
      context.init(null, trust.getTrustManagers(), null);
      return context;
    }
  }

  record Query(String cql, boolean prepared, List<Object> values, String valuesOf) {}

  record Request(
      List<Query> queries, String batch, Integer pageSize, String consistency, boolean trace) {}

  record Node(int version, String release, String cluster, String datacenter) {}

  record Result(List<List<List<Object>>> pages, Trace trace) {}

  record Trace(String request, String coordinator, List<String> events) {}

  record Route(String token, List<String> replicas) {}

  record Table(
      List<String> key,
      List<String> clustering,
      Map<String, String> columns,
      Map<String, String> indexes,
      boolean compact) {}
}
