package stampede.bridge;

import java.io.IOException;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;

/** Sorted records for a reducer or a combiner, pulled from the engine a batch at a time. */
class RecordSource implements RawKeyValueIterator {
  private final Channel channel;
  private final Reply batch;
  private final Progress progress = new Progress();
  private final DataInputBuffer key = new DataInputBuffer();
  private final DataInputBuffer value = new DataInputBuffer();
  private boolean ended;

  /** {@code batch} lends its buffer, and must have been read to its end. */
  RecordSource(Channel channel, Reply batch) {
    this.channel = channel;
    this.batch = batch;
  }

  @Override
  public boolean next() throws IOException {
    if (!batch.hasMore() && !pull()) {
      return false;
    }
    int keyLength = batch.getInt();
    int valueLength = batch.getInt();
    key.reset(batch.bytes, batch.position, keyLength);
    value.reset(batch.bytes, batch.position + keyLength, valueLength);
    batch.position += keyLength + valueLength;
    return true;
  }

  private boolean pull() throws IOException {
    if (!ended) {
      channel.send(new Message(Tag.PULL));
      ended = channel.receive(batch).tag == Tag.END;
      progress.set(ended ? 1 : batch.getFloat());
    }
    return !ended;
  }

  @Override
  public DataInputBuffer getKey() {
    return key;
  }

  @Override
  public DataInputBuffer getValue() {
    return value;
  }

  @Override
  public Progress getProgress() {
    return progress;
  }

  @Override
  public void close() {}
}
