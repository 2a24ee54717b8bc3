//! The requests of the naming module.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::client::Call;
use crate::grpc::session::Module;
use crate::grpc::state::Topic;
use crate::options::Options;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ServiceResponse {
    service_info: ServiceInfo,
}

#[derive(Deserialize)]
struct ServiceInfo {
    hosts: Option<Vec<ServiceInstance>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ServiceInstance {
    pub(crate) ip: String,
    pub(crate) port: i64,
    weight: f64,
    healthy: bool,
    enabled: bool,
    pub(crate) metadata: Option<BTreeMap<String, Option<String>>>,
}

impl ServiceResponse {
    /// The instances that take requests.
    pub(crate) fn into_available_instances(self) -> Vec<ServiceInstance> {
        let mut instances = self.service_info.hosts.unwrap_or_default();
        instances.retain(|instance| instance.healthy && instance.enabled && instance.weight > 0.0);
        instances
    }
}

impl ServiceInstance {
    pub(crate) fn new(ip: String, port: u16, metadata: BTreeMap<String, Option<String>>) -> Self {
        Self { ip, port: port.into(), weight: 1.0, healthy: true, enabled: true, metadata: Some(metadata) }
    }
}

pub(crate) fn build_query_call<'a>(options: &Options, service: &'a Topic) -> Call<'a> {
    let fields = json!({"cluster": "", "healthyOnly": false});
    build_call(options, service, "ServiceQueryRequest", "QueryServiceResponse", fields)
}

pub(crate) fn build_subscribe_call<'a>(options: &Options, service: &'a Topic) -> Call<'a> {
    let fields = json!({"clusters": "", "subscribe": true});
    build_call(options, service, "SubscribeServiceRequest", "SubscribeServiceResponse", fields)
}

pub(crate) fn build_register_call<'a>(options: &Options, service: &'a Topic, instance: &ServiceInstance) -> Call<'a> {
    build_instance_call(options, service, instance, "registerInstance")
}

pub(crate) fn build_deregister_call<'a>(options: &Options, service: &'a Topic, instance: &ServiceInstance) -> Call<'a> {
    build_instance_call(options, service, instance, "deregisterInstance")
}

fn build_instance_call<'a>(
    options: &Options,
    service: &'a Topic,
    instance: &ServiceInstance,
    action: &str,
) -> Call<'a> {
    let mut fields = json!({"type": action, "instance": instance});
    fields["instance"]["ephemeral"] = true.into();
    fields["instance"]["clusterName"] = "DEFAULT".into();
    build_call(options, service, "InstanceRequest", "InstanceResponse", fields)
}

fn build_call<'a>(
    options: &Options,
    service: &'a Topic,
    request_type: &'static str,
    response_type: &'static str,
    mut body: Value,
) -> Call<'a> {
    // Unlike the config module, naming calls the default namespace `public` in every version.
    body["namespace"] = if options.namespace.is_empty() { "public" } else { &options.namespace }.into();
    body["groupName"] = service.group.as_str().into();
    body["serviceName"] = service.name.as_str().into();
    Call { module: Module::Naming, topic: service, request_type, response_type, body }
}
