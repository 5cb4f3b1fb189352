# shellcheck shell=bash disable=SC2154 # `cluster` sources this file and sets the variables.
# The test cluster's configuration. Ports are offsets from $port; node n owns those from 10n.

# Prints a site file of the `key=value` lines on standard input.
site_xml() {
  echo '<configuration>'
  sed -E -e '/^(#|$)/d' -e 's/&/\&amp;/g; s/</\&lt;/g' \
    -e 's|^([^=]*)=(.*)$|  <property><name>\1</name><value>\2</value></property>|'
  echo '</configuration>'
}

# Writes site file $1 from standard input, then the profiles' settings and the caller's. The last
# value of a key wins.
write_site() {
  { cat && profile_step settings && printf '%s\n' "${settings[@]}"; } | site_xml >"$dir/conf/$1"
}

write_configuration() {
  local classpath="$dir/conf,$home/lib/*" options
  options="$(tr '\n' ' ' <"$home/etc/jvm.options")${jvm_options[*]}"
  mkdir -p "$dir/conf"
  cp "$here/hadoop/log4j.properties" "$dir/conf"

  write_site core-site.xml <<END
fs.defaultFS=hdfs://127.0.0.1:$port
hadoop.tmp.dir=$dir/tmp
# The other mappings are asked by IP address, which the DataNodes share.
net.topology.node.switch.mapping.impl=org.apache.hadoop.net.StaticMapping
net.topology.configured.node.mapping=127.0.0.2=/rack1,127.0.0.3=/rack1,127.0.0.4=/rack2
END

  write_site hdfs-site.xml <<END
dfs.replication=1
dfs.namenode.http-address=127.0.0.1:$((port + 1))
dfs.namenode.datanode.registration.ip-hostname-check=false
dfs.namenode.fs-limits.min-block-size=512
dfs.namenode.safemode.extension=0
# A busy DataNode would be passed over, and blocks would not spread evenly over three.
dfs.namenode.redundancy.considerLoad=false
END

  write_site yarn-site.xml <<END
yarn.resourcemanager.hostname=127.0.0.1
yarn.resourcemanager.address=127.0.0.1:$((port + 2))
yarn.resourcemanager.scheduler.address=127.0.0.1:$((port + 3))
yarn.resourcemanager.resource-tracker.address=127.0.0.1:$((port + 4))
yarn.resourcemanager.admin.address=127.0.0.1:$((port + 5))
yarn.resourcemanager.webapp.address=127.0.0.1:$((port + 6))
yarn.resourcemanager.connect.retry-interval.ms=500
yarn.application.classpath=$classpath
yarn.log-aggregation-enable=true
yarn.nodemanager.aux-services=mapreduce_shuffle
yarn.nodemanager.resource.memory-mb=2048
yarn.nodemanager.sleep-delay-before-sigkill.ms=2000
yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage=99.9
yarn.scheduler.minimum-allocation-mb=256
yarn.scheduler.maximum-allocation-mb=2048
END

  write_site capacity-scheduler.xml <<END
yarn.scheduler.capacity.root.queues=default
yarn.scheduler.capacity.root.default.capacity=100
yarn.scheduler.capacity.maximum-am-resource-percent=0.5
# The usual 40 missed offers suit a rack of 40 nodes.
yarn.scheduler.capacity.node-locality-delay=3
END

  write_site mapred-site.xml <<END
mapreduce.framework.name=yarn
mapreduce.application.classpath=$classpath
mapreduce.jobhistory.address=127.0.0.1:$((port + 7))
mapreduce.jobhistory.admin.address=127.0.0.1:$((port + 8))
mapreduce.jobhistory.webapp.address=127.0.0.1:$((port + 9))
mapreduce.admin.map.child.java.opts=$options
mapreduce.admin.reduce.child.java.opts=$options
yarn.app.mapreduce.am.admin-command-opts=$options
yarn.app.mapreduce.am.resource.mb=1024
yarn.app.mapreduce.am.command-opts=-Xmx768m
mapreduce.client.completion.pollinterval=50
mapreduce.client.progressmonitor.pollinterval=50
yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=100
END
}

# A DataNode has its node's name, yet listens on 127.0.0.1: the NameNode records the address that
# it registered from.
datanode_settings() {
  local base=$((port + 10 * $1))
  cat <<END
dfs.datanode.hostname=127.0.0.$(($1 + 1))
dfs.datanode.data.dir=$dir/node$1/data
dfs.datanode.address=127.0.0.1:$base
dfs.datanode.ipc.address=127.0.0.1:$((base + 1))
dfs.datanode.http.address=127.0.0.1:$((base + 2))
END
}

nodemanager_settings() {
  local base=$((port + 10 * $1)) host=127.0.0.$(($1 + 1))
  cat <<END
yarn.nodemanager.hostname=$host
yarn.nodemanager.local-dirs=$dir/node$1/local
yarn.nodemanager.log-dirs=$dir/node$1/logs
yarn.nodemanager.address=$host:$((base + 3))
yarn.nodemanager.localizer.address=$host:$((base + 4))
yarn.nodemanager.webapp.address=$host:$((base + 5))
mapreduce.shuffle.port=$((base + 6))
END
}
