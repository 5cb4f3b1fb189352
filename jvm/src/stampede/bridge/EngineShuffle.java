package stampede.bridge;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;

/** Gives a reducer the records that the engine has fetched and merged. */
public final class EngineShuffle<K, V> implements ShuffleConsumerPlugin<K, V> {
  private final Attempt attempt = Attempt.current;
  private Context<K, V> context;
  private Checked checked;

  @Override
  public void init(Context<K, V> given) {
    context = given;
  }

  @Override
  public RawKeyValueIterator run() throws IOException {
    // The engine speaks once it has every map's output.
    attempt.channel.receive(new Reply());
    context.getCopyPhase().complete();
    if (!attempt.is("checksOrder")) {
      return new RecordSource(attempt.channel, new Reply());
    }
    checked = new Checked(context.getJobConf().getOutputKeyComparator());
    return checked;
  }

  /** A reducer that stopped early has seen the first keys only if the rest follow them. */
  @Override
  public void close() {
    try {
      boolean more = checked != null;
      while (more) {
        more = checked.next();
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** Proves a declared order with the job's own comparator, by comparing neighbours. */
  private final class Checked extends RecordSource {
    private final RawComparator<?> comparator;
    private DataOutputBuffer previous;

    Checked(RawComparator<?> comparator) {
      super(attempt.channel, new Reply());
      this.comparator = comparator;
    }

    @Override
    public boolean next() throws IOException {
      if (!super.next()) {
        return false;
      }
      DataInputBuffer key = getKey();
      int start = key.getPosition();
      int length = key.getLength() - start;
      if (previous == null) {
        previous = new DataOutputBuffer();
      } else if (comparator.compare(
              previous.getData(), 0, previous.getLength(), key.getData(), start, length)
          > 0) {
        String cause =
            String.format(
                "stampede.java.key is \"%s\", but %s puts keys of %s in another order; correct"
                    + " the setting or remove it",
                context.getJobConf().get("stampede.java.key"),
                comparator.getClass().getName(),
                context.getJobConf().getMapOutputKeyClass().getName());
        throw attempt.fail(Host.failure(cause, true), null);
      }
      previous.reset().write(key.getData(), start, length);
      return true;
    }
  }
}
