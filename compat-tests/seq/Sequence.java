import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.nio.file.Files;
import java.util.HexFormat;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * Writes and reads SequenceFiles with Hadoop's own classes. A record is a line: its serialised key
 * and value in hex, with a colon between.
 *
 * <pre>
 * write RECORDS FILE KEY_CLASS VALUE_CLASS NONE|RECORD|BLOCK CODEC_CLASS
 * read FILE...
 * </pre>
 */
public class Sequence {
  private static final HexFormat HEX = HexFormat.of();

  /** A class that stampede cannot know. */
  public static class Tagged implements Writable {
    private int number;
    private String tag;

    @Override
    public void write(DataOutput out) throws IOException {
      out.writeInt(number);
      out.writeUTF(tag);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      number = in.readInt();
      tag = in.readUTF();
    }
  }

  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setClassLoader(Sequence.class.getClassLoader());
    if (args[0].equals("write")) {
      write(conf, args);
    } else {
      for (int i = 1; i < args.length; i++) {
        read(conf, new Path(args[i]));
      }
    }
  }

  private static void write(Configuration conf, String[] args) throws Exception {
    Writable key = (Writable) create(conf, args[3]);
    Writable value = (Writable) create(conf, args[4]);
    SequenceFile.Metadata metadata = new SequenceFile.Metadata();
    metadata.set(new Text("origin"), new Text("caf\u00e9"));
    try (SequenceFile.Writer writer =
        SequenceFile.createWriter(
            conf,
            SequenceFile.Writer.file(new Path(args[2])),
            SequenceFile.Writer.keyClass(key.getClass()),
            SequenceFile.Writer.valueClass(value.getClass()),
            SequenceFile.Writer.metadata(metadata),
            SequenceFile.Writer.compression(
                SequenceFile.CompressionType.valueOf(args[5]),
                (CompressionCodec) create(conf, args[6])))) {
      for (String line : Files.readAllLines(java.nio.file.Path.of(args[1]))) {
        String[] fields = line.split(":", -1);
        writer.append(fill(key, fields[0]), fill(value, fields[1]));
      }
    }
  }

  private static void read(Configuration conf, Path file) throws Exception {
    StringBuilder out = new StringBuilder();
    try (SequenceFile.Reader reader =
        new SequenceFile.Reader(conf, SequenceFile.Reader.file(file))) {
      Writable key = (Writable) create(conf, reader.getKeyClassName());
      Writable value = (Writable) create(conf, reader.getValueClassName());
      while (reader.next(key, value)) {
        out.append(hex(key)).append(':').append(hex(value)).append('\n');
      }
      System.err.printf(
          "%s %s %s %s %s%n",
          reader.getKeyClassName(),
          reader.getValueClassName(),
          reader.getCompressionType(),
          reader.isCompressed() ? reader.getCompressionCodec().getClass().getName() : "-",
          reader.getMetadata().getMetadata().keySet());
    }
    System.out.print(out);
  }

  private static Object create(Configuration conf, String name) throws ClassNotFoundException {
    return ReflectionUtils.newInstance(conf.getClassByName(name), conf);
  }

  private static String hex(Writable writable) throws IOException {
    DataOutputBuffer out = new DataOutputBuffer();
    writable.write(out);
    return HEX.formatHex(out.getData(), 0, out.getLength());
  }

  private static Writable fill(Writable writable, String hex) throws IOException {
    byte[] bytes = HEX.parseHex(hex);
    DataInputBuffer in = new DataInputBuffer();
    in.reset(bytes, bytes.length);
    writable.readFields(in);
    return writable;
  }
}
