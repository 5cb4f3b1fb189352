//! Where the configuration says that the ResourceManagers are.

use std::time::Duration;

use hadoop_native::security::KerberosServerPrincipal;

use super::{Error, Result};
use crate::conf::Conf;
use crate::rpc::{Service, with_default_port};

/// One of the ResourceManager's ports: its setting under `yarn.resourcemanager.`, and its default.
pub(super) type Port = (&'static str, u16);

pub(super) const CLIENT_PORT: Port = ("address", 8032);
pub(super) const SCHEDULER_PORT: Port = ("scheduler.address", 8030);

pub(super) fn resource_managers(conf: &Conf, (name, port): Port) -> Result<Service> {
    let setting = |name: &str| {
        conf.get_trimmed(&format!("yarn.resourcemanager.{name}")).filter(|value| !value.is_empty())
    };
    let address = |suffix: &str| {
        let configured =
            setting(&format!("{name}{suffix}")).or_else(|| setting(&format!("hostname{suffix}")));
        configured.map(|address| with_default_port(&address, port))
    };
    let addresses = if conf.get_bool("yarn.resourcemanager.ha.enabled", false) {
        let ids = conf.get_list("yarn.resourcemanager.ha.rm-ids");
        let unset = |key: &str| Error::Setup(format!("yarn.resourcemanager.{key} is not set"));
        if ids.is_empty() {
            return Err(unset("ha.rm-ids"));
        }
        let of_id = |id| address(&format!(".{id}")).ok_or_else(|| unset(&format!("hostname.{id}")));
        ids.iter().map(of_id).collect::<Result<_>>()?
    } else {
        vec![address("").unwrap_or_else(|| format!("0.0.0.0:{port}"))]
    };
    let max_wait_ms: i64 = conf.get_int("yarn.resourcemanager.connect.max-wait.ms", 900_000)?;
    Ok(Service {
        addresses,
        logical_name: None,
        principal: setting("principal").map(KerberosServerPrincipal::Configured),
        // -1 means for ever.
        max_wait: u64::try_from(max_wait_ms).map_or(Duration::MAX, Duration::from_millis),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_standby_has_an_address_or_a_host_name() {
        let mut conf = Conf::from_iter([
            ("yarn.resourcemanager.ha.enabled", "true"),
            ("yarn.resourcemanager.ha.rm-ids", "a, b"),
            ("yarn.resourcemanager.hostname.a", "one"),
            ("yarn.resourcemanager.scheduler.address.b", "two:99"),
        ]);
        assert_eq!(
            resource_managers(&conf, SCHEDULER_PORT).unwrap().addresses,
            ["one:8030", "two:99"]
        );
        let error = resource_managers(&conf, CLIENT_PORT).err().unwrap();
        assert_eq!(error.to_string(), "yarn.resourcemanager.hostname.b is not set");
        conf.set("yarn.resourcemanager.hostname.b", "two");
        assert_eq!(
            resource_managers(&conf, CLIENT_PORT).unwrap().addresses,
            ["one:8032", "two:8032"]
        );
    }
}
