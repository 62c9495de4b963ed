package ilion.compat;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.SortedMap;
import org.apache.cassandra.db.IColumn;
import org.apache.cassandra.hadoop.ColumnFamilyInputFormat;
import org.apache.cassandra.hadoop.ConfigHelper;
import org.apache.cassandra.thrift.SlicePredicate;
import org.apache.cassandra.thrift.SliceRange;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** A local MapReduce job that writes a line for each cell, into a file for each input split. */
public final class HadoopJob {
  private static final int SPLIT_ROW_COUNT = 256;
  // It does not divide a row's cell count, so pages of wide rows end inside rows.
  private static final int PAGE_SIZE = 50;

  private HadoopJob() {}

  /** Takes HOST PORT KEYSPACE FAMILY PARTITIONER WIDE_ROWS WORK_DIRECTORY. */
  public static void main(String[] args) throws Exception {
    Configuration configuration = new Configuration();
    ConfigHelper.setInputInitialAddress(configuration, args[0]);
    ConfigHelper.setInputRpcPort(configuration, args[1]);
    boolean hasWideRows = Boolean.parseBoolean(args[5]);
    ConfigHelper.setInputColumnFamily(configuration, args[2], args[3], hasWideRows);
    ConfigHelper.setInputPartitioner(configuration, args[4]);
    ConfigHelper.setInputSplitSize(configuration, SPLIT_ROW_COUNT);
    ConfigHelper.setRangeBatchSize(configuration, PAGE_SIZE);
    ByteBuffer unbounded = ByteBufferUtil.EMPTY_BYTE_BUFFER;
    SliceRange allColumns = new SliceRange(unbounded, unbounded, false, Integer.MAX_VALUE);
    ConfigHelper.setInputSlicePredicate(
        configuration, new SlicePredicate().setSlice_range(allColumns));
    configuration.set("hadoop.tmp.dir", args[6] + "/tmp");
    configuration.set("mapreduce.jobtracker.staging.root.dir", args[6] + "/staging");

    Job job = new Job(configuration);
    job.setInputFormatClass(ColumnFamilyInputFormat.class);
    job.setMapperClass(CellMapper.class);
    job.setNumReduceTasks(0);
    FileOutputFormat.setOutputPath(job, new Path(args[6], "output"));
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }

  /** Maps a row to its cells, as the row's key and {@code name=value}. */
  static final class CellMapper
      extends Mapper<ByteBuffer, SortedMap<ByteBuffer, IColumn>, Text, Text> {
    @Override
    protected void map(ByteBuffer key, SortedMap<ByteBuffer, IColumn> columns, Context context)
        throws IOException, InterruptedException {
      for (IColumn column : columns.values()) {
        String name = ByteBufferUtil.string(column.name());
        String value = ByteBufferUtil.string(column.value());
        context.write(new Text(ByteBufferUtil.string(key)), new Text(name + "=" + value));
      }
    }
  }
}
