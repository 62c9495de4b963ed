package shop;

import org.junit.Test;

/** Counters. */
public class PageViewsTest extends ShopTestBase {
  private static final String ADD_VIEWS =
      "UPDATE page_views SET views = views + ? WHERE page = ? AND day = ?";

  @Test
  public void readsViews() {
    assertColumn("[5]", "SELECT views FROM page_views WHERE page = 'home'");
  }

  @Test
  public void incrementsViews() {
    execute(ADD_VIEWS, 1L, "home", 1);
    assertColumn("[6]", "SELECT views FROM page_views WHERE page = 'home'");
  }

  @Test
  public void decrementsViews() {
    execute(ADD_VIEWS, -7L, "home", 1);
    assertColumn("[-2]", "SELECT views FROM page_views WHERE page = 'home'");
  }

  @Test
  public void accumulatesIncrements() {
    for (long views = 1; views <= 4; views++) {
      execute(ADD_VIEWS, views, "home", 1);
    }
    assertColumn("[15]", "SELECT views FROM page_views WHERE page = 'home'");
  }

  @Test
  public void countsDaysSeparately() {
    execute(ADD_VIEWS, 2L, "home", 2);
    assertColumn("[5, 2]", "SELECT views FROM page_views WHERE page = 'home'");
  }

  @Test
  public void countsPagesSeparately() {
    execute(ADD_VIEWS, 3L, "help", 1);
    assertColumn("[5]", "SELECT views FROM page_views WHERE page = 'home'");
    assertColumn("[3]", "SELECT views FROM page_views WHERE page = 'help'");
  }

  @Test
  public void sumsDays() {
    execute(ADD_VIEWS, 2L, "home", 2);
    assertColumn("[7]", "SELECT sum(views) FROM page_views WHERE page = 'home'");
  }

  @Test
  public void incrementsInBatch() {
    String batch = "BEGIN COUNTER BATCH " + ADD_VIEWS + "; " + ADD_VIEWS + "; APPLY BATCH";
    execute(batch, 1L, "home", 1, 4L, "home", 2);
    assertColumn("[6, 4]", "SELECT views FROM page_views WHERE page = 'home'");
  }

  @Test
  public void deletesDay() {
    execute("DELETE FROM page_views WHERE page = 'home' AND day = 1");
    assertColumn("[]", "SELECT views FROM page_views WHERE page = 'home'");
  }

  @Test
  public void truncatesTable() {
    execute("TRUNCATE page_views");
    assertColumn("[]", "SELECT views FROM page_views WHERE page = 'home'");
  }
}
