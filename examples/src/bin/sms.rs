//! Sends text messages through one carrier, and falls back to a second carrier.
#![allow(clippy::print_stdout, reason = "the example prints usage instructions")]

use std::fmt;
use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::post;
use tidegate::{Command, Verdict};
use tidegate_examples::{BoxError, start_example};

/// A carrier's response. A carrier reports a failure as a receipt with a nonzero `code`.
struct Receipt {
    code: u16,
    message: String,
}

struct InvalidPhoneNumber;

impl fmt::Display for InvalidPhoneNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("invalid phone number\n")
    }
}

/// Simulates a carrier that returns an error code if `phone_number` ends in 8, and is slow if it ends in 9.
async fn send_through_first_carrier(phone_number: &str) -> Result<Receipt, InvalidPhoneNumber> {
    let last_digit = phone_number.parse::<u64>().map_err(|_| InvalidPhoneNumber)? % 10;
    if last_digit == 9 {
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
    let code = if last_digit == 8 { 17 } else { 0 };
    Ok(Receipt { code, message: "sent by the first carrier\n".to_owned() })
}

async fn send_message(sms_command: &Command, phone_number: &str) -> Result<Receipt, InvalidPhoneNumber> {
    sms_command
        .call(|| send_through_first_carrier(phone_number))
        .classify(|result| match result {
            Ok(Receipt { code: 0, .. }) => Verdict::Success,
            Ok(_) => Verdict::Failure,
            Err(InvalidPhoneNumber) => Verdict::Ignored,
        })
        .fallback(async |cause| Ok(Receipt { code: 0, message: format!("sent by the second carrier: {cause}\n") }))
        .await
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (gate, listener) = start_example("outbound.yaml", 3004).await?;
    let sms_command = gate.command("sms");
    let handle_request = async move |Path(phone_number): Path<String>| {
        send_message(&sms_command, &phone_number)
            .await
            .map(|receipt| receipt.message)
            .map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
    };

    let address = listener.local_addr()?;
    println!("sms is at http://{address}");
    println!("  try:  curl -X POST 'http://{address}/sms/555010[7-9]'  (a success, an error code, a timeout)");
    for binding in &gate.status().bindings {
        println!("  edit: {}  (forceOpen)", binding.source);
    }
    Ok(axum::serve(listener, Router::new().route("/sms/{number}", post(handle_request))).await?)
}
