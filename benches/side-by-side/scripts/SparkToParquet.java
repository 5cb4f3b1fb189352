import org.apache.hadoop.io.Text;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Converts SequenceFiles of Text to Parquet. In Java, so that no record passes through Python. */
public final class SparkToParquet {
  private SparkToParquet() {}

  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder().getOrCreate();
    JavaRDD<Row> rows = JavaSparkContext.fromSparkContext(spark.sparkContext())
        .sequenceFile(args[0], Text.class, Text.class)
        .map(record -> RowFactory.create(record._1().toString(), record._2().toString()));
    spark.createDataFrame(rows, StructType.fromDDL("key STRING, value STRING"))
        .write()
        .parquet(args[1]);
    spark.stop();
  }
}
