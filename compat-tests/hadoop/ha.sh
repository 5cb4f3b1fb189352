# shellcheck shell=bash disable=SC2154 # `cluster` sources this file and sets the variables.
# A standby NameNode and ResourceManager, on the usual ports of 127.0.0.5. Failover is by hand.

daemons+=(namenode2 resourcemanager2)

ha_settings() {
  cat <<END
fs.defaultFS=hdfs://pair
dfs.nameservices=pair
dfs.ha.namenodes.pair=nn1,nn2
dfs.ha.namenode.id=nn1
dfs.ha.log-roll.period=10
dfs.ha.tail-edits.period=5
dfs.namenode.shared.edits.dir=file://$dir/tmp/edits
dfs.client.failover.proxy.provider.pair=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider
dfs.client.failover.sleep.base.millis=100
yarn.resourcemanager.ha.enabled=true
yarn.resourcemanager.ha.automatic-failover.enabled=false
yarn.resourcemanager.ha.rm-ids=rm1,rm2
yarn.resourcemanager.cluster-id=pair
yarn.resourcemanager.recovery.enabled=true
yarn.resourcemanager.fs.state-store.uri=file://$dir/tmp/resourcemanager
yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms=2000
END
  local n host
  for n in 1 2; do
    host=127.0.0.$((n == 1 ? 1 : 5))
    cat <<END
dfs.namenode.rpc-address.pair.nn$n=$host:$port
dfs.namenode.http-address.pair.nn$n=$host:$((port + 1))
dfs.namenode.name.dir.pair.nn$n=file://$dir/tmp/nn$n
yarn.resourcemanager.hostname.rm$n=$host
yarn.resourcemanager.address.rm$n=$host:$((port + 2))
yarn.resourcemanager.scheduler.address.rm$n=$host:$((port + 3))
yarn.resourcemanager.resource-tracker.address.rm$n=$host:$((port + 4))
yarn.resourcemanager.admin.address.rm$n=$host:$((port + 5))
yarn.resourcemanager.webapp.address.rm$n=$host:$((port + 6))
END
  done
}

launch_namenode2() {
  spawn namenode2 "$home/bin/hdfs" namenode -Ddfs.ha.namenode.id=nn2
}

launch_resourcemanager() {
  spawn resourcemanager "$home/bin/yarn" resourcemanager -Dyarn.resourcemanager.ha.id=rm1
}

launch_resourcemanager2() {
  spawn resourcemanager2 "$home/bin/yarn" resourcemanager -Dyarn.resourcemanager.ha.id=rm2
}

# A standby may stay in safe mode until it is made active.
namenode_is_ready() {
  listens 127.0.0.1 0
}

namenode2_is_ready() {
  listens 127.0.0.5 0
}

# A standby listens only for its administrator.
resourcemanager_is_ready() {
  listens 127.0.0.1 5
}

resourcemanager2_is_ready() {
  listens 127.0.0.5 5
}

ha_after_format() {
  cp -r "$dir/tmp/nn1" "$dir/tmp/nn2"
  launch namenode2
  launch resourcemanager2
}

ha_after_namenode() {
  await resourcemanager
  local activate=(-transitionToActive --forceactive)
  {
    in_cluster "$home/bin/hdfs" org.apache.hadoop.hdfs.tools.DFSHAAdmin "${activate[@]}" nn1 &&
      in_cluster "$home/bin/yarn" org.apache.hadoop.yarn.client.cli.RMAdminCLI "${activate[@]}" rm1
  } >"$dir/logs/activate.log" 2>&1 || die "no master became active; see $dir/logs/activate.log"
}
