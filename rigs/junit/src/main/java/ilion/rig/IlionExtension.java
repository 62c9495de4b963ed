package ilion.rig;

import java.io.Closeable;
import java.io.IOException;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;

/**
 * For JUnit 5 and later, with {@code @RegisterExtension}. In a static field, a class has one
 * server, and what each test does is undone. Otherwise each test has a new server.
 */
public final class IlionExtension extends Ilion
    implements BeforeAllCallback, BeforeEachCallback, AfterEachCallback, AfterAllCallback {
  /** Takes more flags of {@code ilion serve}. */
  public IlionExtension(String... flags) {
    super(flags);
  }

  @Override
  public void beforeAll(ExtensionContext context) throws IOException {
    context.getStore(Namespace.create(this)).put(context.getUniqueId(), scope());
  }

  @Override
  public void beforeEach(ExtensionContext context) throws IOException {
    beforeAll(context);
  }

  @Override
  public void afterEach(ExtensionContext context) throws IOException {
    afterAll(context);
  }

  @Override
  public void afterAll(ExtensionContext context) throws IOException {
    Closeable scope =
        context.getStore(Namespace.create(this)).remove(context.getUniqueId(), Closeable.class);
    // There is none if the server did not start.
    if (scope != null) {
      scope.close();
    }
  }
}
