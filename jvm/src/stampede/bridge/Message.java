package stampede.bridge;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;

/** A message to the engine, being written. It takes no locks, since records pass through it. */
final class Message extends OutputStream {
  static final int HEADER_BYTES = 5;

  private byte[] bytes = new byte[256];
  private int end = HEADER_BYTES;

  Message(char tag) {
    bytes[0] = (byte) tag;
  }

  /** The position at which the next byte goes. */
  int end() {
    return end;
  }

  void truncate(int position) {
    end = position;
  }

  /** Leaves room for bytes that are set later. */
  void skip(int count) {
    if (count > bytes.length - end) {
      grow(count);
    }
    end += count;
  }

  private void grow(int more) {
    int doubled = (int) Math.min(2L * bytes.length, Integer.MAX_VALUE - 8);
    bytes = Arrays.copyOf(bytes, Math.max(Math.addExact(end, more), doubled));
  }

  @Override
  public void write(int value) {
    skip(1);
    bytes[end - 1] = (byte) value;
  }

  @Override
  public void write(byte[] source, int start, int length) {
    skip(length);
    System.arraycopy(source, start, bytes, end - length, length);
  }

  void setInt(int at, int value) {
    bytes[at] = (byte) (value >> 24);
    bytes[at + 1] = (byte) (value >> 16);
    bytes[at + 2] = (byte) (value >> 8);
    bytes[at + 3] = (byte) value;
  }

  Message putInt(int value) {
    skip(4);
    setInt(end - 4, value);
    return this;
  }

  Message putLong(long value) {
    return putInt((int) (value >> 32)).putInt((int) value);
  }

  Message putString(String text) {
    byte[] encoded = text.getBytes(StandardCharsets.UTF_8);
    putInt(encoded.length).write(encoded, 0, encoded.length);
    return this;
  }

  Message putMap(Map<String, String> entries) {
    putInt(entries.size());
    entries.forEach((key, value) -> putString(key).putString(value));
    return this;
  }

  void sendTo(OutputStream out) throws IOException {
    setInt(1, end - HEADER_BYTES);
    out.write(bytes, 0, end);
  }
}
