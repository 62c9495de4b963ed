package ilion.compat;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import javax.persistence.EntityManager;
import javax.persistence.EntityManagerFactory;
import javax.persistence.Persistence;

/** Starts Kundera, which creates or updates its schema, and then writes and reads entities. */
public final class KunderaScenario {
  private KunderaScenario() {}

  /** Takes HOST PORT KEYSPACE CQL_VERSION, and {@code insert} or {@code change}. */
  public static void main(String[] args) {
    Map<String, String> properties = new HashMap<>();
    properties.put("kundera.nodes", args[0]);
    properties.put("kundera.port", args[1]);
    properties.put("kundera.keyspace", args[2]);
    properties.put("cql.version", args[3]);
    EntityManagerFactory factory = Persistence.createEntityManagerFactory("library", properties);
    try {
      EntityManager manager = factory.createEntityManager(new HashMap<>(properties));
      if (args[4].equals("insert")) {
        insertBooks(manager);
      } else {
        changeBooks(manager);
      }
      // Empties the cache, so that the reads go to the server.
      manager.clear();
      System.out.println("find: " + manager.find(Book.class, "b1"));
      printQuery(manager, "scan", "SELECT b FROM Book b");
      printQuery(manager, "index", "SELECT b FROM Book b WHERE b.author = 'Ann'");
    } finally {
      factory.close();
    }
  }

  private static void insertBooks(EntityManager manager) {
    manager.persist(new Book("b1", "Ann", 100));
    manager.persist(new Book("b2", "Bob", 200));
    manager.persist(new Book("b3", "Ann", 300));
  }

  private static void changeBooks(EntityManager manager) {
    Book book = manager.find(Book.class, "b2");
    book.author = "Ann";
    manager.merge(book);
    manager.remove(manager.find(Book.class, "b3"));
  }

  private static void printQuery(EntityManager manager, String step, String query) {
    List<?> books = manager.createQuery(query).getResultList();
    String answer = books.stream().map(Object::toString).sorted().collect(Collectors.joining(" "));
    System.out.println(step + ": " + answer);
  }
}
