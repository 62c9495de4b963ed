package ilion.rig;

import java.io.Closeable;
import org.junit.rules.TestRule;
import org.junit.runner.Description;
import org.junit.runners.model.Statement;

/**
 * For JUnit 4. With both {@code @ClassRule} and {@code @Rule}, a class has one server, and what
 * each test does is undone. With only {@code @Rule}, each test has a new server.
 */
public final class IlionRule extends Ilion implements TestRule {
  /** Takes more flags of {@code ilion serve}. */
  public IlionRule(String... flags) {
    super(flags);
  }

  @Override
  public Statement apply(Statement tests, Description description) {
    return new Statement() {
      @Override
      @SuppressWarnings("try") // The scope is only there to be closed.
      public void evaluate() throws Throwable {
        try (Closeable scope = scope()) {
          tests.evaluate();
        }
      }
    };
  }
}
