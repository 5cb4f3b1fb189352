# shellcheck shell=bash disable=SC2154 # `cluster` sources this file and sets the variables.
# A secured cluster: Kerberos, encrypted RPC and data transfer, shuffle over TLS, and a key for
# encryption zones. It needs Debian's krb5-kdc, krb5-admin-server and krb5-user.
#
# All of it is in $dir/kerberos. users.keytab holds `tester`, whom the cluster takes for the user
# who runs it and whose ticket is in KRB5CCNAME, and `Alice/batch`, whom it takes for `alice` and
# lets act for `bob`. superuser.cache has a ticket of HDFS's superuser.

realm=STAMPEDE.TEST
secrets=$dir/kerberos
kdc_offset=29
store_password=only-for-tests

daemons+=(kdc)
jvm_options+=("-Djava.security.krb5.conf=$secrets/krb5.conf")
variables+=(
  "KRB5_CONFIG=$secrets/krb5.conf" "KRB5_KDC_PROFILE=$secrets/krb5.conf"
  "KRB5CCNAME=FILE:$secrets/tester.cache"
)

kerberos_settings() {
  local keytab=$secrets/daemons.keytab
  # shellcheck disable=SC2016 # The dollars are Hadoop's.
  local rules=(
    'RULE:[2:$1]([nd]n)s/.*/hdfs/' 'RULE:[2:$1]([rn]m)s/.*/yarn/' 'RULE:[2:$1](Alice)/L'
    'RULE:[1:$1](tester)s/.*/'"$(id -un)/" DEFAULT
  )
  cat <<END
hadoop.security.authentication=kerberos
hadoop.security.authorization=true
hadoop.security.auth_to_local=${rules[*]}
hadoop.proxyuser.alice.hosts=127.0.0.1
hadoop.proxyuser.alice.users=bob
# The history server reads users' files through their group.
hadoop.user.group.static.mapping.overrides=mapred=supergroup
hadoop.rpc.protection=privacy
hadoop.security.key.provider.path=jceks://file$secrets/zones.jceks
dfs.block.access.token.enable=true
dfs.data.transfer.protection=privacy
dfs.encrypt.data.transfer.cipher.suites=AES/CTR/NoPadding
# Leaves the daemons' pages on plain HTTP.
ignore.secure.ports.for.testing=true
dfs.namenode.kerberos.principal=nn/_HOST@$realm
dfs.namenode.keytab.file=$keytab
dfs.datanode.kerberos.principal=dn/localhost@$realm
dfs.datanode.keytab.file=$keytab
dfs.web.authentication.kerberos.principal=HTTP/localhost@$realm
dfs.web.authentication.kerberos.keytab=$keytab
yarn.resourcemanager.principal=rm/_HOST@$realm
yarn.resourcemanager.keytab=$keytab
yarn.nodemanager.principal=nm/localhost@$realm
yarn.nodemanager.keytab=$keytab
yarn.nodemanager.admin-env=MALLOC_ARENA_MAX=4,KRB5_CONFIG=$secrets/krb5.conf,KRB5CCNAME=FILE:$secrets/none
mapreduce.jobhistory.principal=mapred/localhost@$realm
mapreduce.jobhistory.keytab=$keytab
mapreduce.shuffle.ssl.enabled=true
END
}

launch_kdc() {
  spawn kdc /usr/sbin/krb5kdc -n
}

kdc_is_ready() {
  listens 127.0.0.1 "$kdc_offset"
}

create_realm() {
  local address=127.0.0.1:$((port + kdc_offset)) name
  cat >"$secrets/krb5.conf" <<END
[libdefaults]
  default_realm = $realm
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
[realms]
  $realm = {
    kdc = $address
    kdc_listen = $address
    kdc_tcp_listen = $address
    database_name = $secrets/principals
    key_stash_file = $secrets/stash
  }
[logging]
  kdc = STDERR
END
  in_cluster /usr/sbin/kdb5_util create -s -P "$RANDOM$RANDOM$RANDOM"
  {
    for name in {nn,dn,rm,nm,mapred,HTTP}/localhost; do
      printf 'addprinc -randkey %s\nktadd -k %s %s\n' "$name" "$secrets/daemons.keytab" "$name"
    done
    for name in tester Alice/batch; do
      printf 'addprinc -randkey %s\nktadd -k %s %s\n' "$name" "$secrets/users.keytab" "$name"
    done
  } | in_cluster /usr/sbin/kadmin.local
}

# One self-signed certificate serves all three ShuffleHandlers.
create_key_stores() {
  local own=(-keystore "$secrets/nodes.p12" -storepass "$store_password" -alias nodes)
  keytool -genkeypair "${own[@]}" -keyalg RSA -dname CN=nodes \
    -ext san=ip:127.0.0.2,ip:127.0.0.3,ip:127.0.0.4
  keytool -exportcert "${own[@]}" -file "$secrets/nodes.der"
  keytool -importcert -noprompt -file "$secrets/nodes.der" -storetype jks \
    -keystore "$secrets/trust.jks" -storepass "$store_password"
  site_xml >"$dir/conf/ssl-server.xml" <<END
ssl.server.keystore.location=$secrets/nodes.p12
ssl.server.keystore.password=$store_password
END
  site_xml >"$dir/conf/ssl-client.xml" <<END
ssl.client.truststore.location=$secrets/trust.jks
ssl.client.truststore.password=$store_password
END
  in_cluster "$home/bin/hadoop" org.apache.hadoop.crypto.key.KeyShell create zone-key
}

kerberos_before_start() {
  [[ -x /usr/sbin/krb5kdc && -x /usr/sbin/kadmin.local ]] ||
    die "this profile needs the packages krb5-kdc, krb5-admin-server and krb5-user"
  install -d -m 700 "$secrets"
  echo "cluster: creating a realm; see $dir/logs/kerberos.log" >&2
  {
    create_realm
    launch kdc
    await kdc
    in_cluster kinit -kt "$secrets/users.keytab" tester
    in_cluster kinit -kt "$secrets/daemons.keytab" -c "FILE:$secrets/superuser.cache" nn/localhost
    create_key_stores
    javac -proc:none -cp "$home/lib/*" -d "$dir/conf" "$here/hadoop/SecureIOUtils.java"
  } >"$dir/logs/kerberos.log" 2>&1
}

kerberos_after_namenode() {
  in_cluster env "KRB5CCNAME=FILE:$secrets/superuser.cache" "$home/bin/hdfs" dfs \
    -D fs.permissions.umask-mode=000 -mkdir -p /user /tmp/hadoop-yarn/staging/history
}

kerberos_after_stop() {
  rm -rf "$secrets"
}
