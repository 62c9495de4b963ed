package ilion.compat;

import org.apache.cassandra.thrift.Cassandra;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.transport.TFramedTransport;
import org.apache.thrift.transport.TSSLTransportFactory;
import org.apache.thrift.transport.TSocket;

/** Prints the cluster's name, over TLS as the JVM's system properties set it up. */
public final class TlsClient {
  private TlsClient() {}

  /** Arguments: HOST PORT. */
  public static void main(String[] arguments) throws Exception {
    TSocket socket =
        TSSLTransportFactory.getClientSocket(arguments[0], Integer.parseInt(arguments[1]));
    Cassandra.Client client =
        new Cassandra.Client(new TBinaryProtocol(new TFramedTransport(socket)));
    System.out.println(client.describe_cluster_name());
  }
}
