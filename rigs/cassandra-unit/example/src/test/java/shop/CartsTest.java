package shop;

import org.junit.Test;

/** Maps, sets and lists. */
public class CartsTest extends ShopTestBase {
  @Test
  public void readsItems() {
    assertColumn("[{pen=2}]", "SELECT items FROM carts WHERE login = 'ann'");
  }

  @Test
  public void addsItem() {
    execute("UPDATE carts SET items['ink'] = 1 WHERE login = 'ann'");
    assertColumn("[{ink=1, pen=2}]", "SELECT items FROM carts WHERE login = 'ann'");
  }

  @Test
  public void changesQuantity() {
    execute("UPDATE carts SET items['pen'] = 5 WHERE login = 'ann'");
    assertColumn("[{pen=5}]", "SELECT items FROM carts WHERE login = 'ann'");
  }

  @Test
  public void removesItem() {
    execute("DELETE items['pen'] FROM carts WHERE login = 'ann'");
    assertColumn("[{}]", "SELECT items FROM carts WHERE login = 'ann'");
  }

  @Test
  public void replacesItems() {
    execute("UPDATE carts SET items = {'pad': 3} WHERE login = 'ann'");
    assertColumn("[{pad=3}]", "SELECT items FROM carts WHERE login = 'ann'");
  }

  @Test
  public void addsCouponOnce() {
    execute("UPDATE carts SET coupons = coupons + {'new', 'spring'} WHERE login = 'ann'");
    assertColumn("[[new, spring]]", "SELECT coupons FROM carts WHERE login = 'ann'");
  }

  @Test
  public void removesCoupon() {
    execute("UPDATE carts SET coupons = coupons - {'spring'} WHERE login = 'ann'");
    assertColumn("[[]]", "SELECT coupons FROM carts WHERE login = 'ann'");
  }

  @Test
  public void appendsViewedItem() {
    execute("UPDATE carts SET viewed = viewed + ['pad'] WHERE login = 'ann'");
    assertColumn("[[pen, ink, pad]]", "SELECT viewed FROM carts WHERE login = 'ann'");
  }

  @Test
  public void prependsViewedItem() {
    execute("UPDATE carts SET viewed = ['pad'] + viewed WHERE login = 'ann'");
    assertColumn("[[pad, pen, ink]]", "SELECT viewed FROM carts WHERE login = 'ann'");
  }

  @Test
  public void removesViewedItemByIndex() {
    execute("DELETE viewed[0] FROM carts WHERE login = 'ann'");
    assertColumn("[[ink]]", "SELECT viewed FROM carts WHERE login = 'ann'");
  }
}
