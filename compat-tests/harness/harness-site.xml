<!-- Makes stock Hadoop's tiny jobs quick, and keeps their litter in one place. No result depends on it. -->
<configuration>
  <property><name>mapreduce.client.completion.pollinterval</name><value>10</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>10</value></property>
  <property><name>mapreduce.task.io.sort.mb</name><value>4</value></property>
  <property><name>mapreduce.cluster.local.dir</name><value>${java.io.tmpdir}/local</value></property>
  <property><name>mapreduce.jobtracker.staging.root.dir</name><value>${java.io.tmpdir}/staging</value></property>
  <property><name>mapreduce.map.java.opts</name><value>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC</value></property>
  <property><name>mapreduce.reduce.java.opts</name><value>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC</value></property>
  <property><name>yarn.app.mapreduce.am.command-opts</name><value>-Xmx768m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC</value></property>
</configuration>
