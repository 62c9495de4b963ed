package shop;

import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;

import org.junit.Test;

/** Simple rows, an index and conditional writes. */
public class UsersTest extends ShopTestBase {
  @Test
  public void readsUser() {
    assertColumn("[Ann]", "SELECT name FROM users WHERE login = 'ann'");
  }

  @Test
  public void readsNoUnknownUser() {
    assertColumn("[]", "SELECT name FROM users WHERE login = 'eve'");
  }

  @Test
  public void insertsUser() {
    execute("INSERT INTO users (login, name) VALUES (?, ?)", "zoe", "Zoë");
    assertColumn("[Zoë]", "SELECT name FROM users WHERE login = 'zoe'");
  }

  @Test
  public void updatesAge() {
    execute("UPDATE users SET age = 32 WHERE login = 'ann'");
    assertColumn("[32]", "SELECT age FROM users WHERE login = 'ann'");
  }

  @Test
  public void deletesColumn() {
    execute("DELETE age FROM users WHERE login = 'ann'");
    assertColumn("[null]", "SELECT age FROM users WHERE login = 'ann'");
  }

  @Test
  public void deletesUser() {
    execute("DELETE FROM users WHERE login = 'ann'");
    assertColumn("[bob]", "SELECT login FROM users");
  }

  @Test
  public void findsUserByCity() {
    assertColumn("[bob]", "SELECT login FROM users WHERE city = 'Lima'");
  }

  @Test
  public void updatesIndexAfterMove() {
    execute("UPDATE users SET city = 'Rome' WHERE login = 'ann'");
    assertColumn("[]", "SELECT login FROM users WHERE city = 'Oslo'");
    assertColumn("[ann]", "SELECT login FROM users WHERE city = 'Rome'");
  }

  @Test
  public void rejectsDuplicateLogin() {
    assertFalse(execute("INSERT INTO users (login) VALUES ('ann') IF NOT EXISTS").wasApplied());
  }

  @Test
  public void updatesIfAgeMatches() {
    assertTrue(execute("UPDATE users SET age = 32 WHERE login = 'ann' IF age = 31").wasApplied());
  }
}
