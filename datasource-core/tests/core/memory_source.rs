//! The behaviour suite, on `MemorySource`.

use std::collections::HashMap;

use parking_lot::Mutex;
use tidegate_datasource_core::suite::{self, Fixture};
use tidegate_datasource_core::{Binding, MemorySource, async_trait};

#[derive(Default)]
struct MemoryFixture(Mutex<HashMap<String, MemorySource>>);

impl MemoryFixture {
    fn get_or_create_source(&self, key: &str) -> MemorySource {
        self.0.lock().entry(key.to_owned()).or_insert_with(|| MemorySource::new(key)).clone()
    }
}

#[async_trait]
impl Fixture for MemoryFixture {
    fn binding(&self, key: &str) -> Binding {
        Binding::new(key, self.get_or_create_source(key))
    }

    async fn put(&self, key: &str, body: &str) {
        self.get_or_create_source(key).set(body);
    }

    async fn delete(&self, key: &str) {
        self.get_or_create_source(key).delete();
    }
}

#[tokio::test(start_paused = true)]
async fn memory_source_passes_the_suite() {
    suite::run(&MemoryFixture::default()).await;
}
