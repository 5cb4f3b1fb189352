package stampede.bridge;

import java.io.DataOutputStream;
import java.io.IOException;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.Serializer;
import org.apache.hadoop.mapred.JobConf;

/** Serialises a mapper's or a combiner's records into batches for the engine. */
final class RecordSink<K, V> {
  private static final int BATCH_BYTES = 96 << 10;
  private static final int RECORD_HEADER_BYTES = 12;

  private final Message batch = new Message(Tag.RECORDS);
  private final Channel channel;
  private final String role;
  private final Class<K> keyClass;
  private final Class<V> valueClass;
  private final Serializer<K> keys;
  private final Serializer<V> values;

  @SuppressWarnings("unchecked")
  RecordSink(Channel channel, JobConf conf, String role) throws IOException {
    this.channel = channel;
    this.role = role;
    keyClass = (Class<K>) conf.getMapOutputKeyClass();
    valueClass = (Class<V>) conf.getMapOutputValueClass();
    SerializationFactory factory = new SerializationFactory(conf);
    keys = factory.getSerializer(keyClass);
    values = factory.getSerializer(valueClass);
    DataOutputStream out = new Unlocked(batch);
    keys.open(out);
    values.open(out);
    batch.truncate(Message.HEADER_BYTES);
  }

  /** Returns the size of the key and the value. A record that cannot be written leaves nothing. */
  int add(K key, V value, int partition) throws IOException {
    expect(keyClass, key, "key");
    expect(valueClass, value, "value");
    int start = batch.end();
    int kept = start;
    try {
      batch.skip(RECORD_HEADER_BYTES);
      keys.serialize(key);
      int keyEnd = batch.end();
      values.serialize(value);
      kept = batch.end();
      batch.setInt(start, partition);
      batch.setInt(start + 4, keyEnd - start - RECORD_HEADER_BYTES);
      batch.setInt(start + 8, kept - keyEnd);
      return kept - start - RECORD_HEADER_BYTES;
    } finally {
      batch.truncate(kept);
    }
  }

  private void expect(Class<?> type, Object given, String part) throws IOException {
    if (given.getClass() != type) {
      throw new IOException(
          String.format(
              "Type mismatch in %s from %s: expected %s, received %s",
              part, role, type.getName(), given.getClass().getName()));
    }
  }

  boolean isFull() {
    return batch.end() >= BATCH_BYTES;
  }

  void send() throws IOException {
    channel.send(batch);
    batch.truncate(Message.HEADER_BYTES);
  }

  /** The JDK's own takes a lock for every write. */
  private static final class Unlocked extends DataOutputStream {
    private final Message batch;

    Unlocked(Message batch) {
      super(batch);
      this.batch = batch;
    }

    @Override
    public void write(int value) {
      batch.write(value);
    }

    @Override
    public void write(byte[] bytes, int start, int length) {
      batch.write(bytes, start, length);
    }
  }
}
