package ilion.rig.internal;

import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static java.util.Collections.singletonList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLConnection;
import java.net.URLStreamHandler;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BinaryCacheTest {
  private static final byte[] CONTENT = {1, 2, 3};
  private static final int OTHER_USER_ID = 54_321;

  @TempDir Path root;
  private Path directory;
  private URL source;

  @BeforeEach
  void createSource() throws IOException {
    directory = root.toRealPath().resolve("parent/cache");
    source = Files.write(root.resolve("source"), CONTENT).toUri().toURL();
  }

  private Path unpack() throws IOException {
    return BinaryCache.open(singletonList(directory)).unpack(source, "hash", CONTENT.length);
  }

  private List<String> listFiles() {
    return asList(directory.toFile().list());
  }

  private void assertRejected(String expected) {
    String message = assertThrows(IOException.class, this::unpack).getMessage();
    assertTrue(message.contains(expected), message);
  }

  @Test
  void unpacksOnce() throws IOException {
    Path binary = unpack();
    assertArrayEquals(CONTENT, Files.readAllBytes(binary));
    assertEquals(0700, (Integer) Files.getAttribute(binary, "unix:mode") & 07777);
    Files.delete(root.resolve("source"));
    assertEquals(binary, unpack());
  }

  @Test
  void replacesTruncatedBinary() throws IOException {
    Files.write(unpack(), new byte[1]);
    assertArrayEquals(CONTENT, Files.readAllBytes(unpack()));
  }

  @Test
  void incompleteBinaryNeverHasItsFinalName() throws IOException {
    List<String> filesDuringCopy = new ArrayList<>();
    InputStream failingStream =
        new InputStream() {
          @Override
          public int read() throws IOException {
            filesDuringCopy.addAll(listFiles());
            throw new IOException("injected failure");
          }
        };
    source = createUrl(failingStream);
    assertRejected("injected failure");
    assertEquals(1, filesDuringCopy.size());
    assertTrue(filesDuringCopy.get(0).endsWith(".partial"), filesDuringCopy.toString());
    assertEquals(emptyList(), listFiles());
  }

  private static URL createUrl(InputStream content) throws IOException {
    URLStreamHandler handler =
        new URLStreamHandler() {
          @Override
          protected URLConnection openConnection(URL url) {
            return new URLConnection(url) {
              @Override
              public void connect() {}

              @Override
              public InputStream getInputStream() {
                return content;
              }
            };
          }
        };
    return new URL(null, "test:binary", handler);
  }

  @Test
  void deletesOnlyStalePartialFiles() throws IOException {
    BinaryCache.open(singletonList(directory));
    Path stale = Files.createFile(directory.resolve("ilion-1.partial"));
    Files.setLastModifiedTime(stale, FileTime.fromMillis(1_000));
    Path recent = Files.createFile(directory.resolve("ilion-2.partial"));
    assertArrayEquals(CONTENT, Files.readAllBytes(unpack()));
    assertTrue(Files.exists(recent));
    assertFalse(Files.exists(stale));
  }

  @Test
  void rejectsDirectoriesThatOthersCanWrite() throws IOException {
    unpack();
    for (int mode : new int[] {0770, 0707, 01777}) {
      Files.setAttribute(directory, "unix:mode", mode);
      assertRejected(directory + " is writable by other users");
    }
    Files.setAttribute(directory, "unix:mode", 0700);
    Files.setAttribute(directory.getParent(), "unix:mode", 0777);
    assertRejected(directory.getParent() + " is writable by other users");
    Files.setAttribute(directory.getParent(), "unix:mode", 01777);
    assertEquals(directory, unpack().getParent());
  }

  @Test
  void rejectsPathsThatOthersOwn() throws IOException {
    assumeTrue(BinaryCache.getUserId() == 0, "only root can change an owner");
    unpack();
    Path link = Files.createSymbolicLink(root.resolve("link"), directory);
    for (Path path : asList(directory, directory.getParent(), link)) {
      directory = path.equals(link) ? link : directory;
      Files.setAttribute(path, "unix:uid", OTHER_USER_ID, LinkOption.NOFOLLOW_LINKS);
      assertRejected(path + " is owned by another user");
      Files.setAttribute(path, "unix:uid", 0, LinkOption.NOFOLLOW_LINKS);
    }
  }

  @Test
  void usesTheFirstPrivateCandidate() throws IOException {
    Path shared = Files.setAttribute(Files.createTempDirectory(root, ""), "unix:mode", 0777);
    BinaryCache cache = BinaryCache.open(asList(shared, directory));
    assertEquals(directory, cache.unpack(source, "hash", CONTENT.length).getParent());
  }

  @Test
  void namesEachPlatformAsThePackagerDoes() {
    assertEquals("linux-x86_64", Binary.getPlatform("Linux", "amd64"));
    assertEquals("linux-aarch64", Binary.getPlatform("Linux", "aarch64"));
    assertEquals("macos-x86_64", Binary.getPlatform("Mac OS X", "x86_64"));
    assertEquals("macos-aarch64", Binary.getPlatform("Mac OS X", "aarch64"));
  }
}
