//! The handle to a resource.

use std::fmt;
use std::sync::Arc;

use crate::blocked::Blocked;
use crate::call::Call;
use crate::entry::Entry;
use crate::node::Node;
use crate::policies::call_policies::Policies;
use crate::registry::Registry;
use crate::stats::call_stats::Stats;
use crate::types::call_info::CallInfo;

/// A value that is dropped with the last handle that holds it.
pub(crate) type KeepAlive = Arc<dyn Send + Sync>;

/// A handle to a guarded operation, such as an endpoint or a query. Clones are cheap.
///
/// Its calls are outbound, and so exempt from system rules, unless the handle is marked as
/// [`inbound`](Self::inbound).
#[derive(Clone)]
pub struct Resource {
    registry: Arc<Registry>,
    node: Arc<Node>,
    inbound: bool,
    _keep_alive: Option<KeepAlive>,
}

impl Resource {
    pub(crate) fn new(registry: Arc<Registry>, name: &str, keep_alive: Option<KeepAlive>) -> Self {
        Self { node: registry.resolve_node(name), registry, inbound: false, _keep_alive: keep_alive }
    }

    /// Marks the calls through this handle as inbound.
    #[must_use]
    pub fn inbound(self) -> Self {
        Self { inbound: true, ..self }
    }

    /// The name of the resource.
    pub fn name(&self) -> &str {
        &self.node.name
    }

    /// Creates a call, on which an origin, arguments or a permit count can be set.
    ///
    /// ```
    /// # let items = tidegate_engine::Engine::new().resource("queryItem");
    /// let entry = items.call().origin("billing").args(&[12345.into()]).try_enter()?;
    /// # Ok::<(), tidegate_engine::Blocked>(())
    /// ```
    #[inline]
    pub fn call(&self) -> Call<'_> {
        let info = CallInfo { inbound: self.inbound, ..CallInfo::new(&self.node.name) };
        Call::from_node(&self.registry, &self.node, info)
    }

    /// Enters a call without attributes, and never waits. See [`Call::try_enter`].
    ///
    /// # Errors
    ///
    /// Returns [`Blocked`] if a rule or a custom check blocks the call, or if the call would have to wait.
    #[inline]
    pub fn try_enter(&self) -> Result<Entry, Blocked> {
        self.call().try_enter()
    }

    /// The totals since the resource was first used.
    pub fn stats(&self) -> Stats {
        self.registry.load_plan(&self.node).counter.read_stats()
    }

    /// The policies of the command that has the name of this resource.
    #[inline]
    pub fn policies(&self) -> Policies {
        let rules = self.registry.rules();
        Policies { selection: rules.policies.select_for_command(self.name()), rules }
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resource").field("name", &self.name()).field("inbound", &self.inbound).finish()
    }
}
