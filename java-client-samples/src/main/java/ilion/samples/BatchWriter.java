package ilion.samples;

import static com.datastax.driver.core.querybuilder.QueryBuilder.batch;
import static com.datastax.driver.core.querybuilder.QueryBuilder.bindMarker;
import static com.datastax.driver.core.querybuilder.QueryBuilder.insertInto;

import com.datastax.driver.core.PreparedStatement;
import com.datastax.driver.core.ResultSetFuture;
import com.datastax.driver.core.Session;
import com.datastax.driver.core.TableMetadata;
import com.datastax.driver.core.querybuilder.Batch;
import com.datastax.driver.core.querybuilder.Insert;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Gatherers;
import java.util.stream.Stream;

/** Writes rows to any table with a prepared BEGIN BATCH … APPLY BATCH. Threads can share it. */
final class BatchWriter {
  private static final int BATCH_ROWS = 20;
  private static final int BATCHES_IN_FLIGHT = 16;

  private final Session session;
  private final TableMetadata table;
  private final Map<Integer, PreparedStatement> batchesBySize = new ConcurrentHashMap<>();

  BatchWriter(Session session, TableMetadata table) {
    this.session = session;
    this.table = table;
  }

  /** Each row has a value for each of the table's columns. Returns how many were written. */
  int write(Stream<List<Object>> rows) {
    var inFlight = new ArrayDeque<ResultSetFuture>();
    int written = 0;
    for (var batches = rows.gather(Gatherers.windowFixed(BATCH_ROWS)).iterator();
        batches.hasNext(); ) {
      List<List<Object>> batch = batches.next();
      if (inFlight.size() == BATCHES_IN_FLIGHT) {
        inFlight.remove().getUninterruptibly();
      }
      PreparedStatement prepared = batchesBySize.computeIfAbsent(batch.size(), this::prepareBatch);
      Object[] values = batch.stream().flatMap(List::stream).toArray();
      inFlight.add(session.executeAsync(prepared.bind(values)));
      written += batch.size();
    }
    inFlight.forEach(ResultSetFuture::getUninterruptibly);
    return written;
  }

  private PreparedStatement prepareBatch(int size) {
    Batch batch = batch();
    for (int row = 0; row < size; row++) {
      Insert insert = insertInto(table);
      table.getColumns().forEach(column -> insert.value(column.getName(), bindMarker()));
      batch.add(insert);
    }
    return session.prepare(batch);
  }
}
