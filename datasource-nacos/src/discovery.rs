//! Service discovery and registration.

use std::sync::Arc;

use futures_util::stream;
use serde::de::IgnoredAny;
use tidegate_datasource_core::{Discovery, Hints, Instance, SourceError, async_trait};

use crate::client::Client;
use crate::grpc::session::Module;
use crate::grpc::state::Topic;
use crate::naming::{self, ServiceInstance, ServiceResponse};

/// The services of one group. Nacos lists one instance of a service for each [`Nacos`](crate::Nacos) and its clones.
#[derive(Clone, Debug)]
pub struct NacosDiscovery {
    pub(crate) client: Arc<Client>,
    pub(crate) group: String,
}

impl NacosDiscovery {
    fn create_topic(&self, service: &str) -> Topic {
        Topic { group: self.group.clone(), name: service.to_owned() }
    }
}

#[async_trait]
impl Discovery for NacosDiscovery {
    async fn instances(&self, service: &str) -> Result<Vec<Instance>, SourceError> {
        let topic = self.create_topic(service);
        let call = naming::build_query_call(&self.client.options, &topic);
        let response = self.client.query::<ServiceResponse>(&call).await?;
        Ok(response?.into_available_instances().iter().filter_map(decode_instance).collect())
    }

    async fn watch(&self, service: &str) -> Result<Hints, SourceError> {
        let topic = self.create_topic(service);
        let session = self.client.get_session(Module::Naming).await?;
        let pushes = session.state.subscribe(&topic);
        let call = naming::build_subscribe_call(&self.client.options, &topic);
        self.client.query_on::<IgnoredAny>(&session, &call).await??;
        Ok(Box::pin(stream::unfold((session, pushes), async |(session, mut pushes)| {
            tokio::select! {
                _ = session.state.wait_until_closed() => return None,
                result = pushes.changed() => result.ok()?,
            }
            Some(((), (session, pushes)))
        })))
    }

    /// Registers once for each session. Nacos pushes every registration to all subscribers, and an instance that an
    /// operator has taken offline must stay offline.
    async fn register(&self, service: &str, instance: &Instance) -> Result<(), SourceError> {
        let topic = self.create_topic(service);
        let call = naming::build_register_call(&self.client.options, &topic, &encode_instance(instance));
        let registration = call.body.to_string();
        let session = self.client.get_session(Module::Naming).await?;
        if !session.registrations.lock().contains(&registration) {
            self.client.query_on::<IgnoredAny>(&session, &call).await??;
            session.registrations.lock().insert(registration);
        }
        Ok(())
    }

    async fn deregister(&self, service: &str, instance: &Instance) -> Result<(), SourceError> {
        let options = &self.client.options;
        let topic = self.create_topic(service);
        let instance = encode_instance(instance);
        let registration = naming::build_register_call(options, &topic, &instance).body.to_string();
        self.client.get_session(Module::Naming).await?.registrations.lock().remove(&registration);
        let call = naming::build_deregister_call(options, &topic, &instance);
        let response = self.client.query::<IgnoredAny>(&call).await?;
        response?;
        Ok(())
    }
}

fn decode_instance(listed: &ServiceInstance) -> Option<Instance> {
    let read_flag = |key: &str| {
        let value = listed.metadata.as_ref().and_then(|metadata| metadata.get(key)?.as_deref());
        value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
    };
    let mut instance = Instance::new(&listed.ip, listed.port.try_into().ok()?).ok()?;
    instance.is_secure = read_flag("secure");
    instance.is_retryable = read_flag("retryable");
    Some(instance)
}

fn encode_instance(instance: &Instance) -> ServiceInstance {
    let flags = [("secure", instance.is_secure), ("retryable", instance.is_retryable)];
    let metadata = flags.map(|(key, flag)| (key.to_owned(), Some(flag.to_string())));
    ServiceInstance::new(instance.host.clone(), instance.port, metadata.into())
}
