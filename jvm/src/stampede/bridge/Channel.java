package stampede.bridge;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/**
 * Messages to and from the engine: a tag, a length and that many bytes. src/operator/java/wire.rs
 * is the other end. These are streams because an interrupt would close an NIO channel.
 */
final class Channel {
  private final DataInputStream in;
  private final OutputStream out;
  private final byte[] header = new byte[Message.HEADER_BYTES];

  Channel(InputStream in, OutputStream out) {
    this.in = new DataInputStream(in);
    this.out = out;
  }

  synchronized void send(Message message) throws IOException {
    message.sendTo(out);
    out.flush();
  }

  /** Reads the next message into {@code reply}. Returns false if the engine has hung up. */
  boolean tryReceive(Reply reply) throws IOException {
    int first = in.read(header);
    if (first < 0) {
      return false;
    }
    in.readFully(header, first, header.length - first);
    reply.fill((char) header[0], Reply.intAt(header, 1), in);
    return true;
  }

  Reply receive(Reply reply) throws IOException {
    if (!tryReceive(reply)) {
      throw new IOException("stampede has hung up");
    }
    return reply;
  }

  void close() throws IOException {
    in.close();
    out.close();
  }
}
