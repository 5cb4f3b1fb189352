package stampede.bridge;

import java.io.DataInput;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;

/** A message from the engine, being read. Its buffer serves message after message. */
final class Reply {
  char tag;
  byte[] bytes = new byte[0];
  int position;
  private int end;

  static int intAt(byte[] bytes, int at) {
    return bytes[at] << 24
        | (bytes[at + 1] & 0xff) << 16
        | (bytes[at + 2] & 0xff) << 8
        | bytes[at + 3] & 0xff;
  }

  void fill(char newTag, int length, DataInput in) throws IOException {
    if (bytes.length < length) {
      bytes = new byte[length + Math.min(length / 8, 1 << 16)];
    }
    in.readFully(bytes, 0, length);
    tag = newTag;
    position = 0;
    end = length;
  }

  boolean hasMore() {
    return position < end;
  }

  int getInt() {
    position += 4;
    return intAt(bytes, position - 4);
  }

  long getLong() {
    return (long) getInt() << 32 | getInt() & 0xffffffffL;
  }

  float getFloat() {
    return Float.intBitsToFloat(getInt());
  }

  String getString() {
    int length = getInt();
    position += length;
    return new String(bytes, position - length, length, StandardCharsets.UTF_8);
  }

  Map<String, String> getMap() {
    Map<String, String> entries = new HashMap<>();
    for (int left = getInt(); left > 0; left--) {
      entries.put(getString(), getString());
    }
    return entries;
  }
}
