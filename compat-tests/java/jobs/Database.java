import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.db.DBConfiguration;
import org.apache.hadoop.mapreduce.lib.db.DBInputFormat;
import org.apache.hadoop.mapreduce.lib.db.DBWritable;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Fills an HSQLDB database in the given file, and copies its table with DBInputFormat. */
public class Database extends Configured implements Tool {
  private static final String DRIVER = "org.hsqldb.jdbc.JDBCDriver";

  public static class Row implements DBWritable {
    private String text;

    @Override
    public void readFields(ResultSet row) throws SQLException {
      text = row.getInt(1) + " " + row.getString(2);
    }

    @Override
    public void write(PreparedStatement statement) {
      throw new UnsupportedOperationException();
    }

    @Override
    public String toString() {
      return text;
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    String url = "jdbc:hsqldb:file:" + args[0] + ";hsqldb.lock_file=false";
    try (Connection connection = DriverManager.getConnection(url);
        Statement statement = connection.createStatement()) {
      statement.execute("DROP TABLE IF EXISTS pets");
      statement.execute("CREATE TABLE pets (id INT, name VARCHAR(9))");
      statement.execute("INSERT INTO pets VALUES (3, 'cat'), (1, 'dog'), (2, 'eel'), (4, 'fox')");
      statement.execute("SHUTDOWN");
    }
    Job job = Job.getInstance(getConf(), "database");
    job.setJarByClass(Database.class);
    DBConfiguration.configureDB(
        job.getConfiguration(), DRIVER, url + ";readonly=true;shutdown=true");
    DBInputFormat.setInput(job, Row.class, "pets", null, "id", "id", "name");
    job.setNumReduceTasks(0);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] args) throws Exception {
    Class.forName(DRIVER);
    System.exit(ToolRunner.run(new Database(), args));
  }
}
