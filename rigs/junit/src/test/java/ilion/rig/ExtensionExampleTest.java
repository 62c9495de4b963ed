package ilion.rig;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The example for JUnit 5. Each test starts with the one session that the class opened. */
class ExtensionExampleTest {
  @RegisterExtension
  static final IlionExtension ILION = new IlionExtension("--schema", Sessions.SCHEMA);

  private static Sessions sessions;

  @BeforeAll
  static void seed() throws Exception {
    sessions = new Sessions(ILION.address());
    sessions.open("ann", "desk");
  }

  @Test
  void phoneAddsOneSession() throws Exception {
    sessions.open("ann", "phone");
    assertEquals(2, sessions.count("ann"));
  }

  @Test
  void sessionLastsAnHour() throws Exception {
    ILION.advanceClock(Sessions.LIFETIME.dividedBy(2));
    assertEquals(1, sessions.count("ann"));
    ILION.advanceClock(Sessions.LIFETIME.dividedBy(2));
    assertEquals(0, sessions.count("ann"));
  }
}
