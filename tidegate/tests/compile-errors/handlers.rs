use tidegate::{Blocked, RunError};

fn lacks_the_parameter(_: Blocked) -> u32 {
    0
}

fn returns_text(_: u64, _: Blocked) -> String {
    String::new()
}

fn is_not_async(_: u64, _: Blocked) -> u32 {
    0
}

fn takes_another_error(_: u64, _: RunError<String>) -> std::io::Result<u32> {
    Ok(0)
}

#[tidegate::guard(on_block = lacks_the_parameter)]
fn a(_id: u64) -> u32 {
    1
}

#[tidegate::guard(on_block = returns_text)]
fn b(_id: u64) -> u32 {
    1
}

#[tidegate::guard(on_block = is_not_async)]
async fn c(_id: u64) -> u32 {
    1
}

#[tidegate::guard(fallback = takes_another_error)]
fn d(_id: u64) -> std::io::Result<u32> {
    Ok(1)
}

#[tidegate::guard(on_block = misnamed)]
fn e() {}

fn main() {}
