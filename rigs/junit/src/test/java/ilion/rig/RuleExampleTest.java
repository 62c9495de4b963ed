package ilion.rig;

import static org.junit.Assert.assertEquals;

import org.junit.BeforeClass;
import org.junit.ClassRule;
import org.junit.Rule;
import org.junit.Test;

/** The example for JUnit 4. Each test starts with the one session that the class opened. */
public class RuleExampleTest {
  @ClassRule @Rule public static final IlionRule ILION = new IlionRule("--schema", Sessions.SCHEMA);

  private static Sessions sessions;

  /** What is written here stays for all the tests. */
  @BeforeClass
  public static void seed() throws Exception {
    sessions = new Sessions(ILION.address());
    sessions.open("ann", "desk");
  }

  @Test
  public void phoneAddsOneSession() throws Exception {
    sessions.open("ann", "phone");
    assertEquals(2, sessions.count("ann"));
  }

  @Test
  public void sessionLastsAnHour() throws Exception {
    ILION.advanceClock(Sessions.LIFETIME.dividedBy(2));
    assertEquals(1, sessions.count("ann"));
    ILION.advanceClock(Sessions.LIFETIME.dividedBy(2));
    assertEquals(0, sessions.count("ann"));
  }
}
