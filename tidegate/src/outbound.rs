//! Commands, calls to other services, and the registration of this instance.

#[cfg(feature = "client")]
use std::sync::Arc;

use tidegate_datasource_core::Instance;
#[cfg(feature = "client")]
use tidegate_outbound::{ClientLayer, watch_instances};
use tidegate_outbound::{Command, Registration};

use crate::error::Error;
use crate::gate::Tidegate;

impl Tidegate {
    /// Returns a handle on a command, which runs any async operation under the ServiceComb policies and the Sentinel
    /// rules for `name`.
    ///
    /// ```
    /// # async fn send(text: &str) -> std::io::Result<()> { Ok(()) }
    /// # async fn example(gate: tidegate::Tidegate) -> Result<(), Box<dyn std::error::Error>> {
    /// gate.command("sms").run(|| send("Your code is 1234")).await?;
    /// # Ok(()) }
    /// ```
    pub fn command(&self, name: &str) -> Command {
        self.state.commands.command(name)
    }

    /// Returns a layer for calls to `service`, whose instances are listed under `discovery.fixed` or in the registry.
    ///
    /// The first call for a service waits up to `start-timeout` for the instance list. All layers for one service share
    /// its instances, their circuit breakers and the retry budget.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Settings`] if `service` is not under `discovery.fixed` and no valid registry is configured.
    ///
    /// # Cancellation
    ///
    /// If the future is dropped while it waits for the instance list, its watch of the registry continues until
    /// [`shutdown`](Self::shutdown), and the next call starts another watch.
    #[cfg(feature = "client")]
    pub async fn client(&self, service: &str) -> Result<ClientLayer, Error> {
        let layer_cell = Arc::clone(self.state.client_layers.lock().await.entry(service.to_owned()).or_default());
        layer_cell.get_or_try_init(|| self.create_client_layer(service)).await.cloned()
    }

    #[cfg(feature = "client")]
    async fn create_client_layer(&self, service: &str) -> Result<ClientLayer, Error> {
        let settings = &self.state.settings;
        let layer = ClientLayer::new(self.engine(), service);
        if let Some(instances) = settings.discovery.get_fixed_instances(service) {
            layer.set_instances(instances);
            return Ok(layer);
        }
        let registry = settings.discovery.registry.clone()?;
        let (update_sender, mut update_receiver) = tokio::sync::watch::channel(());
        let set_instances = layer.create_instance_sink();
        let update_instances = move |instances: &[Instance]| {
            set_instances(instances);
            update_sender.send_replace(());
        };
        self.spawn_task(watch_instances(registry, service.to_owned(), update_instances)).await;
        let _ = tokio::time::timeout(settings.sync.start_timeout, update_receiver.changed()).await;
        Ok(layer)
    }

    /// Registers this process as an instance of [`app`](Self::app) until the [`Registration`] is dropped. Call it
    /// after the port has started to accept requests.
    ///
    /// ```
    /// # async fn example(gate: tidegate::Tidegate) -> Result<(), Box<dyn std::error::Error>> {
    /// let registration = gate.register("10.0.0.7:8080".parse()?).await?;
    /// // Serve requests. Then, before the server stops:
    /// registration.deregister().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Returns [`Error::Settings`] if no valid registry is configured, and [`Error::Registry`] if the registry denies
    /// the registration. If the registry is unreachable, the registration is retried in the background.
    ///
    /// # Cancellation
    ///
    /// If the future is dropped, the registry may already list the instance, and nothing deregisters it.
    pub async fn register(&self, instance: Instance) -> Result<Registration, Error> {
        let registry = self.state.settings.discovery.registry.clone()?;
        Ok(Registration::start(registry, self.app(), instance).await?)
    }
}
