# shellcheck shell=bash disable=SC2154 # `cluster` sources this file and sets the variables.
# A cluster that many users share: queues, preemption, priorities, labels, access lists and memory
# checks. As before Hadoop 3.5, it grants containers only when a node reports.

tenants_settings() {
  local capacity=yarn.scheduler.capacity
  cat <<END
dfs.replication=2
dfs.permissions.enabled=false
yarn.log-aggregation-enable=false
yarn.resourcemanager.am.max-attempts=4
yarn.cluster.max-application-priority=10
yarn.acl.enable=true
yarn.admin.acl=$(id -un)
yarn.node-labels.enabled=true
yarn.node-labels.fs-store.root-dir=file://$dir/tmp/labels
# Has the NodeManagers check physical and virtual memory themselves.
yarn.nodemanager.resource.memory.enforced=false
yarn.nodemanager.container-monitor.interval-ms=1000
yarn.resourcemanager.scheduler.monitor.enable=true
yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval=1000
yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round=1
yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor=1
$capacity.schedule-asynchronously.enable=false
$capacity.root.acl_administer_queue=$(id -un)
$capacity.root.queues=default,urgent,narrow
$capacity.root.accessible-node-labels.fast.capacity=100
$capacity.root.default.capacity=17
$capacity.root.default.user-limit-factor=10
$capacity.root.default.minimum-user-limit-percent=50
$capacity.root.urgent.capacity=75
$capacity.root.urgent.accessible-node-labels.fast.capacity=100
# Room for two containers of 256 MB.
$capacity.root.narrow.capacity=8
$capacity.root.narrow.maximum-capacity=8.4
$capacity.root.narrow.user-limit-factor=10
END
}
