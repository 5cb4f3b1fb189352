package stampede.bridge;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Merger;
import org.apache.hadoop.mapred.Merger.Segment;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;

/** Merges the segments that Hadoop's own sorter wrote, once the engine has fetched them. */
public final class SegmentShuffle<K, V> implements ShuffleConsumerPlugin<K, V> {
  /** Hadoop's default of 10 counts on most segments having been merged in memory. */
  private static final int LEAST_MERGE_FACTOR = 200;

  private Context<K, V> context;
  private RawKeyValueIterator merged;

  @Override
  public void init(Context<K, V> given) {
    context = given;
  }

  @Override
  @SuppressWarnings("unchecked")
  public RawKeyValueIterator run() throws IOException {
    Reply fetched = Attempt.current.channel.receive(new Reply());
    context.getCopyPhase().complete();
    JobConf conf = context.getJobConf();
    FileSystem disk = FileSystem.getLocal(conf).getRaw();
    Path file = new Path(fetched.getString());
    List<Segment<K, V>> segments = new ArrayList<>();
    while (fetched.hasMore()) {
      long offset = fetched.getLong();
      long length = fetched.getLong();
      segments.add(new Segment<>(conf, disk, file, offset, length, context.getCodec(), true));
    }
    merged =
        Merger.merge(
            conf,
            disk,
            (Class<K>) conf.getMapOutputKeyClass(),
            (Class<V>) conf.getMapOutputValueClass(),
            context.getCodec(),
            segments,
            Math.max(conf.getInt(MRJobConfig.IO_SORT_FACTOR, 0), LEAST_MERGE_FACTOR),
            new Path("merge"),
            conf.getOutputKeyComparator(),
            context.getReporter(),
            true,
            null,
            context.getSpilledRecordsCounter(),
            null,
            TaskType.REDUCE);
    return merged;
  }

  @Override
  public void close() {
    IOUtils.closeStream(merged::close);
  }
}
