package shop;

import static org.junit.Assert.assertEquals;

import com.datastax.driver.core.ResultSet;
import com.datastax.driver.core.Row;
import java.util.ArrayList;
import java.util.List;
import org.cassandraunit.CassandraCQLUnit;
import org.cassandraunit.dataset.cql.ClassPathCQLDataSet;
import org.junit.Rule;

/** Before each test, cassandra-unit's rule drops the keyspace and loads the data set again. */
public abstract class ShopTestBase {
  @Rule
  public final CassandraCQLUnit cassandra =
      new CassandraCQLUnit(new ClassPathCQLDataSet("shop.cql", "shop"));

  ResultSet execute(String statement, Object... values) {
    return cassandra.session.execute(statement, values);
  }

  /** Compares the first column of the rows, formatted as a list, with {@code expected}. */
  void assertColumn(String expected, String query) {
    List<Object> values = new ArrayList<>();
    for (Row row : execute(query)) {
      values.add(row.getObject(0));
    }
    assertEquals(expected, values.toString());
  }
}
