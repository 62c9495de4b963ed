package ilion.rig;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

class IlionTest {
  private static void assertFails(String cause, Executable action) {
    String message = assertThrows(IOException.class, action).getMessage();
    assertTrue(message.contains(cause), message);
  }

  @Test
  void failedStartGivesTheServersMessage() {
    assertFails("missing.txt", () -> new Ilion("--schema", "missing.txt").start());
  }

  @Test
  void everyListenerIsOfferedUntilTheEnd() throws IOException {
    Ilion ilion = new Ilion("--metrics-port", "0");
    ilion.start();
    assertNotEquals(ilion.address(), ilion.address("metrics"));
    ilion.close();
    assertThrows(IllegalStateException.class, ilion::address);
  }

  @Test
  void portsOfTheConfigFileBeatFreePorts(@TempDir Path directory) throws IOException {
    byte[] yaml = "rpc_port: 9171\nnative_transport_port: 9142".getBytes(UTF_8);
    Path config = Files.write(directory.resolve("cassandra.yaml"), yaml);
    try (Ilion ilion = new Ilion("--config", config.toString())) {
      ilion.start();
      assertEquals(9171, ilion.address().getPort());
      assertEquals(9142, ilion.address("native").getPort());
    }
  }

  @Test
  void controlsLogInAndPassRefusalsOn(@TempDir Path directory) throws IOException {
    Path users = Files.write(directory.resolve("users"), "zoë=secret".getBytes(UTF_8));
    try (Ilion ilion = new Ilion("--passwd-file", users.toString())) {
      ilion.useLogin("zoë", "secret");
      ilion.start();
      ilion.checkpoint("one");
      assertFails("there is no checkpoint 'two'", () -> ilion.rollback("two"));
    }
  }
}
