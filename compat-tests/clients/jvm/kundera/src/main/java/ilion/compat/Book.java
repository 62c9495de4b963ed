package ilion.compat;

import com.impetus.kundera.index.Index;
import com.impetus.kundera.index.IndexCollection;
import javax.persistence.Column;
import javax.persistence.Entity;
import javax.persistence.Id;
import javax.persistence.Table;

/** The entity from which Kundera derives a table and an index. */
@Entity
@Table(name = "books")
@IndexCollection(columns = @Index(name = "author"))
public class Book {
  @Id String id;
  @Column String author;
  @Column int pages;

  /** JPA requires a constructor without parameters. */
  public Book() {}

  Book(String id, String author, int pages) {
    this.id = id;
    this.author = author;
    this.pages = pages;
  }

  @Override
  public String toString() {
    return id + "/" + author + "/" + pages;
  }
}
