//! Running Spark.

use std::process::Command;

use crate::install::{self, hadoop_home, python};
use crate::run::RunExt;
use crate::trial::cores;

const SPARK: &[&str] = &["pyspark==4.3.0"];

/// The command that converts its first argument to Parquet in its second.
pub fn command() -> Vec<String> {
    let mut find = Command::new(python(SPARK));
    let home =
        find.args(["-c", "import pyspark; print(pyspark.__path__[0], end='')"]).run().ok().text();
    let classes = install::compile(
        "benches/side-by-side/scripts/SparkToParquet.java",
        &format!("{home}/jars/*"),
    );
    let submit = format!(
        "--master local[{}] --driver-memory 4g --conf spark.ui.enabled=false \
         --conf spark.hadoop.fs.local.block.size=134217728 --conf spark.buffer.size=131072 \
         --class SparkToParquet --driver-class-path",
        cores()
    );
    let mut words = vec![format!("{home}/bin/spark-submit")];
    words.extend(submit.split(' ').map(String::from));
    words.extend([classes.display().to_string(), "spark-internal".into()]);
    words
}

pub fn environment() -> [(&'static str, String); 3] {
    [
        ("PYSPARK_DRIVER_PYTHON", python(SPARK).display().to_string()),
        ("SPARK_LOCAL_IP", "127.0.0.1".into()),
        (
            "SPARK_SUBMIT_OPTS",
            format!("-Djdk.net.hosts.file={}/etc/hosts", hadoop_home().display()),
        ),
    ]
}
