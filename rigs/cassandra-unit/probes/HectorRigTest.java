package probes;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;

import java.io.IOException;
import me.prettyprint.hector.api.factory.HFactory;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.thrift.transport.TTransportException;
import org.cassandraunit.CassandraCQLUnit;
import org.cassandraunit.CassandraUnit;
import org.cassandraunit.dataset.cql.ClassPathCQLDataSet;
import org.cassandraunit.dataset.yaml.ClassPathYamlDataSet;
import org.cassandraunit.utils.EmbeddedCassandraServerHelper;
import org.junit.BeforeClass;
import org.junit.Rule;
import org.junit.Test;

/** A rig of cassandra-unit 1.2, which gets Hector, the driver and JUnit through it. */
public class HectorRigTest {
  @Rule public CassandraUnit hector = new CassandraUnit(new ClassPathYamlDataSet("shop.yaml"));

  @Rule
  public CassandraCQLUnit cql = new CassandraCQLUnit(new ClassPathCQLDataSet("notes.cql", "notes"));

  /** It compiles only if the helper declares the original's checked exceptions. */
  @BeforeClass
  public static void startServer() {
    try {
      EmbeddedCassandraServerHelper.startEmbeddedCassandra();
    } catch (TTransportException | IOException | InterruptedException | ConfigurationException e) {
      throw new AssertionError(e);
    }
  }

  @Test
  public void readsYamlDataSet() {
    String name =
        HFactory.createStringColumnQuery(hector.keyspace)
            .setColumnFamily("Users")
            .setKey("ann")
            .setName("name")
            .execute()
            .get()
            .getValue();
    assertEquals("Ann", name);
  }

  @Test
  public void readsCqlDataSetWithUntypedConstants() {
    String query = "SELECT body FROM notes WHERE id = 7";
    assertEquals("42", cql.session.execute(query).one().getString(0));
  }

  @Test
  public void cleanKeepsTheThreeSystemKeyspaces() {
    EmbeddedCassandraServerHelper.cleanEmbeddedCassandra();
    assertNull(hector.cluster.describeKeyspace("Shop"));
    assertEquals(3, hector.cluster.describeKeyspaces().size());
  }
}
