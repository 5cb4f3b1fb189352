package stampede.bridge;

/**
 * Loads the largest classes of Hadoop's clients on a second core, while a new JVM reads its
 * settings on the first. No class is initialised, so none of their code runs.
 */
final class Preload {
  /** In the order in which a driver needs them. A task needs those of HDFS. */
  private static final String[] HDFS = {
    "hdfs.DistributedFileSystem",
    "hdfs.DFSClient",
    "hdfs.protocolPB.ClientNamenodeProtocolPB",
    "hdfs.protocolPB.ClientNamenodeProtocolTranslatorPB",
    "hdfs.protocol.proto.ClientNamenodeProtocolProtos$ClientNamenodeProtocol$BlockingInterface",
    "hdfs.protocol.ClientProtocol",
    "hdfs.protocolPB.PBHelperClient",
    "ipc.Client",
    "ipc.Client$Connection",
    "ipc.ProtobufRpcEngine2",
    "hdfs.DFSInputStream",
    "hdfs.DFSOutputStream",
    "hdfs.DataStreamer",
    "hdfs.client.impl.BlockReaderFactory",
  };

  private static final String[] YARN = {
    "mapred.YARNRunner",
    "yarn.client.api.impl.YarnClientImpl",
    "yarn.api.ApplicationClientProtocol",
    "yarn.api.impl.pb.client.ApplicationClientProtocolPBClientImpl",
    "yarn.proto.ApplicationClientProtocol$ApplicationClientProtocolService$BlockingInterface",
    "mapreduce.JobSubmitter",
    "mapreduce.JobResourceUploader",
  };

  private Preload() {}

  static void forTasks() {
    start(HDFS);
  }

  static void forDriver() {
    start(HDFS, YARN);
  }

  private static void start(String[]... lists) {
    Thread thread = new Thread(() -> load(lists), "stampede preload");
    thread.setDaemon(true);
    thread.start();
  }

  private static void load(String[][] lists) {
    for (String[] names : lists) {
      for (String name : names) {
        try {
          // Listing the methods verifies the class, and loads the types that they name.
          Class.forName(Classes.HADOOP + name, false, Preload.class.getClassLoader())
              .getDeclaredMethods();
        } catch (ClassNotFoundException | LinkageError ofAnotherVersion) {
          continue;
        }
      }
    }
  }
}
