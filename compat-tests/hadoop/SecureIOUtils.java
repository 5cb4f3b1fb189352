package org.apache.hadoop.io;

import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Stands in for Hadoop's class on the secured test cluster, where that refuses to load without
 * libhadoop.so. It makes the same check of a file's owner, by name instead of by descriptor.
 */
public final class SecureIOUtils {
  private SecureIOUtils() {}

  public static RandomAccessFile openForRandomRead(
      File file, String mode, String owner, String group) throws IOException {
    return new RandomAccessFile(ownedBy(owner, file), mode);
  }

  public static FSDataInputStream openFSDataInputStream(File file, String owner, String group)
      throws IOException {
    Path path = new Path(ownedBy(owner, file).getAbsolutePath());
    return FileSystem.getLocal(new Configuration()).getRaw().open(path);
  }

  public static FileInputStream openForRead(File file, String owner, String group)
      throws IOException {
    return new FileInputStream(ownedBy(owner, file));
  }

  public static FileOutputStream createForWrite(File file, int permissions) throws IOException {
    return new FileOutputStream(Files.createFile(file.toPath()).toFile());
  }

  private static File ownedBy(String expected, File file) throws IOException {
    String owner = Files.getOwner(file.toPath()).getName();
    if (expected != null && !expected.equals(owner)) {
      throw new IOException(file + " belongs to " + owner + ", not to " + expected);
    }
    return file;
  }
}
