package stampede.bridge;

import java.io.File;
import java.io.IOException;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.Task.CombinerRunner;
import org.apache.hadoop.mapred.Task.TaskReporter;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.TaskCounter;

/**
 * Hands map output to the engine's sorter. If the job has a combiner, each batch also gives the
 * engine a turn, in which it may have a spill combined. So one side writes at a time, and neither
 * needs a second thread.
 */
public final class EngineCollector<K, V> implements MapOutputCollector<K, V> {
  private final Attempt attempt = Attempt.current;
  private final Reply reply = new Reply();
  private TaskReporter reporter;
  private int partitions;
  private RecordSink<K, V> mapped;
  private Counter mappedRecords;
  private Counter mappedBytes;
  private CombinerRunner<K, V> combiner;
  private RecordSink<K, V> combined;
  private Counter combinedRecords;
  private boolean ended;

  @Override
  public void init(Context context) throws IOException, ClassNotFoundException {
    JobConf conf = context.getJobConf();
    reporter = context.getReporter();
    partitions = conf.getNumReduceTasks();
    mapped = new RecordSink<>(attempt.channel, conf, "map");
    mappedRecords = reporter.getCounter(TaskCounter.MAP_OUTPUT_RECORDS);
    mappedBytes = reporter.getCounter(TaskCounter.MAP_OUTPUT_BYTES);
    combinedRecords = reporter.getCounter(TaskCounter.COMBINE_OUTPUT_RECORDS);
    combiner =
        CombinerRunner.create(
            conf,
            context.getMapTask().getTaskID(),
            reporter.getCounter(TaskCounter.COMBINE_INPUT_RECORDS),
            reporter,
            null);
    if (combiner != null) {
      combined = new RecordSink<>(attempt.channel, conf, "combine");
      attempt.channel.send(new Message(Tag.COMBINE));
    }
    // The task looks for its output's size, and logs a stack trace if there is no such file.
    File output = new File(attempt.localDir, "output/file.out");
    output.getParentFile().mkdirs();
    output.createNewFile();
  }

  @Override
  public synchronized void collect(K key, V value, int partition) throws IOException {
    reporter.progress();
    if (partition < 0 || partition >= partitions) {
      throw new IOException("Illegal partition for " + key + " (" + partition + ")");
    }
    if (ended) {
      throw new IOException("The map's output is closed");
    }
    mappedBytes.increment(mapped.add(key, value, partition));
    mappedRecords.increment(1);
    if (mapped.isFull()) {
      mapped.send();
      giveTurn();
    }
  }

  @Override
  public synchronized void flush() throws IOException {
    if (!ended) {
      mapped.send();
      giveTurn();
      ended = true;
      attempt.channel.send(new Message(Tag.END));
      giveTurn();
    }
  }

  @Override
  public void close() {}

  private void giveTurn() throws IOException {
    while (combiner != null && attempt.channel.receive(reply).tag == Tag.COMBINE) {
      try {
        combiner.combine(new RecordSource(attempt.channel, reply), this::collectCombined);
      } catch (Throwable error) {
        ended = true;
        throw attempt.fail(Host.failure(error), error);
      }
      combined.send();
      attempt.channel.send(new Message(Tag.END));
    }
  }

  /** A Streaming combiner calls this from a thread of its own. */
  private void collectCombined(K key, V value) throws IOException {
    combined.add(key, value, 0);
    combinedRecords.increment(1);
    if (combined.isFull()) {
      combined.send();
    }
  }
}
