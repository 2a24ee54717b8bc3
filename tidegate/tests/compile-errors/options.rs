#[tidegate::guard]
fn returns_a_type_without_blocked() -> u32 {
    1
}

#[tidegate::guard(blockHandler = f)]
fn unknown_option() {}

#[tidegate::guard(inbound, inbound)]
fn repeated_option() {}

#[tidegate::guard(blocking)]
async fn blocks_a_runtime_thread() {}

fn main() {}
