//! `#[tidegate::guard]`. An engine is installed once per process, so all tests share one engine.

use std::fmt::Display;
use std::sync::LazyLock;

use tidegate::engine::ManualClock;
use tidegate::rules::Decoder;
use tidegate::{BlockKind, Blocked, Engine, RunError, guard};

const RULES: &str = "
flow:
  - {resource: 'tidegate::guard::PriceList::get_price', count: 1}
  - {resource: 'tidegate::guard::call_with_default_name', count: 0}
  - {resource: lookup, count: 3}
  - {resource: paced, count: 100, controlBehavior: 2}
  - {resource: paced-async, count: 10, controlBehavior: 2}
param-flow: [{resource: hot, paramIdx: 1, count: 1}]
system: [{qps: 0}]";

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let panic_payload = std::panic::catch_unwind(|| call_inbound().is_ok()).unwrap_err();
    assert!(panic_payload.downcast_ref::<String>().unwrap().contains("no engine is installed"));
    let engine = Engine::builder().clock(&ManualClock::new()).build().unwrap();
    engine.load(Decoder::new().decode(RULES.as_bytes()).unwrap().rules);
    tidegate::install(&engine).unwrap();
    engine
});

#[derive(Debug, PartialEq)]
struct CallCounts {
    completed: u64,
    failed: u64,
    in_flight: u64,
}

fn get_call_counts(resource: &str) -> CallCounts {
    let stats = ENGINE.resource(resource).stats();
    CallCounts { completed: stats.completed, failed: stats.failed, in_flight: stats.in_flight }
}

#[guard(inbound)]
fn call_inbound() -> Result<(), Blocked> {
    Ok(())
}

#[guard]
async fn call_with_default_name() -> anyhow_like::Result<impl Display> {
    Ok("1".parse::<u8>()?)
}

mod anyhow_like {
    pub(super) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
}

#[tokio::test]
async fn guard_panics_without_engine_and_defaults_to_function_path() {
    assert_eq!(tidegate::install(&ENGINE), Err(tidegate::AlreadyInstalled));
    assert_eq!(call_inbound().unwrap_err().kind(), BlockKind::System);
    assert!(call_with_default_name().await.is_err_and(|error| error.is::<Blocked>()));
}

struct PriceList {
    prices: Vec<u32>,
}

impl PriceList {
    #[guard(on_block = Self::get_first_price)]
    fn get_price(&mut self, index: usize) -> &mut u32 {
        &mut self.prices[index]
    }

    fn get_first_price(&mut self, _: usize, _: Blocked) -> &mut u32 {
        &mut self.prices[0]
    }

    fn get_price_twice(&mut self) -> [u32; 2] {
        [*self.get_price(1), *self.get_price(1)]
    }
}

#[test]
fn call_from_method_of_same_type_is_guarded() {
    LazyLock::force(&ENGINE);
    assert_eq!(PriceList { prices: vec![1, 2] }.get_price_twice(), [2, 1]);
}

#[derive(Debug, PartialEq)]
enum LookupError {
    NotFound,
    Unavailable,
}

#[guard("lookup", fallback = describe_failure, ignore = |error| *error == LookupError::NotFound)]
async fn find_key<T: Display + Clone>(key: T, log: &mut Vec<String>) -> Result<String, LookupError> {
    log.push(key.to_string());
    match key.to_string().as_str() {
        "missing" => return Err(LookupError::NotFound),
        "down" => Err(LookupError::Unavailable)?,
        _ => drop(key),
    }
    Ok("found".to_owned())
}

async fn describe_failure<T: Display>(
    key: T,
    log: &mut [String],
    cause: RunError<LookupError>,
) -> Result<String, LookupError> {
    Ok(format!("{key} {} {}", log.len(), if matches!(cause, RunError::Blocked(_)) { "blocked" } else { "failed" }))
}

#[tokio::test]
async fn fallback_handles_errors_and_blocked_calls_but_not_ignored_errors() {
    LazyLock::force(&ENGINE);
    let mut log = Vec::new();
    let mut results = Vec::new();
    for key in ["a", "missing", "down", "late"] {
        results.push(find_key(key.to_owned(), &mut log).await);
    }
    assert_eq!(
        results,
        [Ok("found".into()), Err(LookupError::NotFound), Ok("down 3 failed".into()), Ok("late 3 blocked".into())]
    );
    assert_eq!(get_call_counts("lookup"), CallCounts { completed: 3, failed: 1, in_flight: 0 });
}

#[guard("hot", args(_, tenant.1), on_block = handle_blocked_tenant)]
fn call_with_tenant((_note, tenant): (&str, (u8, Option<String>))) -> bool {
    drop(tenant);
    true
}

fn handle_blocked_tenant(_: &str, _: (u8, Option<String>), _: Blocked) -> bool {
    false
}

#[test]
fn arguments_are_hot_parameters_by_position() {
    LazyLock::force(&ENGINE);
    assert_eq!(
        [Some("a"), Some("a"), Some("b"), None, None].map(|tenant| call_with_tenant(("", (0, tenant.map(Into::into))))),
        [true, false, true, true, true]
    );
}

#[guard("completion")]
async fn run_operation(operation: impl Future<Output = bool>) -> anyhow_like::Result<()> {
    if operation.await { Ok(()) } else { Err("failed".into()) }
}

#[tokio::test(start_paused = true)]
async fn aliased_errors_panics_and_cancellation_are_recorded() {
    LazyLock::force(&ENGINE);
    assert!(run_operation(async { true }).await.is_ok());
    assert!(run_operation(async { false }).await.is_err());
    assert!(
        tokio::time::timeout(std::time::Duration::from_secs(1), run_operation(std::future::pending())).await.is_err()
    );
    let panicking_task =
        tokio::spawn(async { run_operation(async { std::panic::resume_unwind(Box::new(())) }).await.is_ok() });
    assert!(panicking_task.await.is_err());
    assert_eq!(get_call_counts("completion"), CallCounts { completed: 3, failed: 2, in_flight: 0 });
}

#[tokio::test(start_paused = true)]
async fn only_async_and_blocking_functions_wait_in_a_queue() {
    #[guard("paced")]
    fn call_without_waiting() -> Result<(), Blocked> {
        Ok(())
    }
    #[guard("paced", blocking)]
    fn call_blocking() -> Result<(), Blocked> {
        Ok(())
    }
    #[guard("paced-async")]
    async fn call_async() -> Result<(), Blocked> {
        Ok(())
    }
    LazyLock::force(&ENGINE);
    let start_time = tokio::time::Instant::now();
    assert_eq!(
        [call_without_waiting().is_ok(), call_without_waiting().is_ok(), call_blocking().is_ok()],
        [true, false, true]
    );
    assert!(call_async().await.is_ok());
    assert!(call_async().await.is_ok());
    assert_eq!(start_time.elapsed().as_millis(), 100);
}

#[test]
#[ignore = "builds a separate crate: run scripts/test"]
fn invalid_usage_fails_to_compile_with_precise_spans() {
    trybuild::TestCases::new().compile_fail("tests/compile-errors/*.rs");
}

#[tidegate::source::async_trait]
trait Inventory {
    async fn count_items(&self, item: String) -> Result<usize, String>;
}

struct Warehouse(String);

#[tidegate::source::async_trait]
impl Inventory for Warehouse {
    #[guard("warehouse", args(item), fallback = Self::estimate_count)]
    async fn count_items(&self, item: String) -> Result<usize, String> {
        assert_eq!(get_call_counts("warehouse").in_flight, 1, "the call is in flight while the body runs");
        Err(item)
    }
}

impl Warehouse {
    async fn estimate_count(&self, item: String, _: RunError<String>) -> Result<usize, String> {
        Ok(item.len())
    }

    #[guard("coerced", args(address))]
    async fn get_name(&self, address: std::net::IpAddr) -> anyhow_like::Result<&str> {
        #![allow(clippy::needless_return)]
        if address.is_loopback() {
            return Err(Box::new(std::fmt::Error));
        }
        return Ok(&self.0);
    }

    #[guard("coerced")]
    async fn get_boxed_name(&self) -> Result<Box<dyn Display>, Blocked> {
        Ok(Box::new(self.0.clone()))
    }
}

#[tokio::test]
async fn async_trait_methods_are_guarded_while_they_run_and_results_coerce_as_without_the_attribute() {
    LazyLock::force(&ENGINE);
    let warehouse = Warehouse("north".to_owned());
    assert_eq!(warehouse.count_items("tea".to_owned()).await, Ok(3));
    assert_eq!(get_call_counts("warehouse"), CallCounts { completed: 1, failed: 1, in_flight: 0 });
    assert!(warehouse.get_name([127, 0, 0, 1].into()).await.is_err());
    assert_eq!(
        warehouse.get_name([10, 0, 0, 1].into()).await.unwrap(),
        warehouse.get_boxed_name().await.unwrap().to_string()
    );
    assert_eq!(get_call_counts("coerced"), CallCounts { completed: 3, failed: 1, in_flight: 0 });
}
