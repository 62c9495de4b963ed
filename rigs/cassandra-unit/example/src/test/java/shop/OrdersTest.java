package shop;

import static org.junit.Assert.assertEquals;

import com.datastax.driver.core.PreparedStatement;
import com.datastax.driver.core.SimpleStatement;
import com.datastax.driver.core.Statement;
import org.junit.Test;

/** Clustering order, ranges, paging and batches. */
public class OrdersTest extends ShopTestBase {
  @Test
  public void listsNewestFirst() {
    assertColumn("[3, 2, 1]", "SELECT id FROM orders WHERE login = 'ann'");
  }

  @Test
  public void listsOldestFirst() {
    assertColumn("[1, 2, 3]", "SELECT id FROM orders WHERE login = 'ann' ORDER BY id ASC");
  }

  @Test
  public void limitsRows() {
    assertColumn("[3, 2]", "SELECT id FROM orders WHERE login = 'ann' LIMIT 2");
  }

  @Test
  public void readsRange() {
    assertColumn("[2]", "SELECT id FROM orders WHERE login = 'ann' AND id > 1 AND id < 3");
  }

  @Test
  public void countsOrders() {
    assertColumn("[4]", "SELECT count(*) FROM orders");
  }

  @Test
  public void sumsTotals() {
    assertColumn("[60]", "SELECT sum(total) FROM orders WHERE login = 'ann'");
  }

  @Test
  public void deletesRange() {
    execute("DELETE FROM orders WHERE login = 'ann' AND id < 3");
    assertColumn("[3]", "SELECT id FROM orders WHERE login = 'ann'");
  }

  @Test
  public void readsAllPages() {
    Statement query = new SimpleStatement("SELECT id FROM orders").setFetchSize(2);
    assertEquals(4, cassandra.session.execute(query).all().size());
  }

  @Test
  public void insertsWithPreparedStatement() {
    PreparedStatement insert =
        cassandra.session.prepare("INSERT INTO orders (login, id, total) VALUES (?, ?, ?)");
    cassandra.session.execute(insert.bind("bob", 2, 7));
    assertColumn("[7, 5]", "SELECT total FROM orders WHERE login = 'bob'");
  }

  @Test
  public void checksOutInBatch() {
    execute(
        "BEGIN BATCH INSERT INTO orders (login, id, total) VALUES ('ann', 4, 8);"
            + " DELETE FROM carts WHERE login = 'ann'; APPLY BATCH");
    assertColumn("[4, 3, 2, 1]", "SELECT id FROM orders WHERE login = 'ann'");
    assertColumn("[]", "SELECT login FROM carts");
  }
}
