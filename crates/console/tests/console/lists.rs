//! The pages that list rules and the data in instances' reports.

use serde_json::json;
use tidegate_testkit::get_epoch_second;

use crate::fixture::{ConsoleFixture, REPORT_TOKEN};

#[tokio::test]
async fn percentiles_use_merged_histograms_despite_clock_skew() {
    let fixture = ConsoleFixture::start().await;
    let build_samples = |sent_at: u64, bucket: u8, call_count: u32| {
        let times = json!([[bucket, call_count], [255, 9]]);
        json!([{ "resource": "<b>", "at": sent_at - 3, "passed": call_count, "times": times }])
    };
    let now = get_epoch_second();
    let skewed_now = get_epoch_second() - 3600;
    // One instance has 995 calls of 1 ms, and the other has 5 calls of 1 s. The mean of their percentiles is 500 ms.
    for _ in 0..2 {
        fixture.send_report(REPORT_TOKEN, json!({ "sent_at": now, "seconds": build_samples(now, 63, 995) })).await;
    }
    let skewed_report =
        json!({ "instance": "<i>", "sent_at": skewed_now, "seconds": build_samples(skewed_now, 143, 5) });
    fixture.send_report(REPORT_TOKEN, skewed_report).await;

    let page = fixture.get_page("/traffic").await;
    // The rate is 1,000 calls over two seconds, or over more seconds if the clock has advanced since the reports.
    let allowed_rates = ["500", "333", "250", "200"];
    assert!(allowed_rates.iter().any(|rate| page.contains(&format!(r#"<td class="figure">{rate}</td>"#))), "{page}");
    assert!(page.contains("0.992 ms"), "{page}");
    assert!(!page.contains("<b>"), "{page}");
    assert!(fixture.get_page("/rollout").await.contains("&lt;i&gt;"));
}

#[tokio::test]
async fn rollout_lists_lagging_instances_and_traffic_lists_open_breakers() {
    let fixture = ConsoleFixture::start().await;
    let stored_revision = fixture.fetch_stored_revision().await;
    let breakers = json!([{ "name": "a" }, { "name": "orders", "instance": "10.0.0.7:80" }]);
    for (instance, binding) in [
        ("updated", json!({ "name": "rules", "state": "applied", "revision": stored_revision, "error": null })),
        ("lagging", json!({ "name": "rules", "state": "applied", "revision": "old", "error": null })),
        ("disconnected", json!({ "name": "rules", "state": "unreachable", "revision": "old", "error": "no route" })),
    ] {
        let report = json!({ "instance": instance, "condition": { "bindings": [binding], "breakers": breakers } });
        fixture.send_report(REPORT_TOKEN, report).await;
    }
    let rollout_page = fixture.get_page("/rollout").await;
    let traffic_page = fixture.get_page("/traffic").await;
    for expected_text in ["1 of 3 instances run this revision", "Lagging", "Cannot read the store", "no route"] {
        assert!(rollout_page.contains(expected_text), "{expected_text}");
    }
    for expected_text in ["Breaker open", "Isolated instance", "10.0.0.7:80", "on 3 of 3"] {
        assert!(traffic_page.contains(expected_text), "{expected_text}");
    }
}

#[tokio::test]
async fn reported_resources_and_instances_are_bounded() {
    let fixture = ConsoleFixture::start().await;
    let samples: Vec<_> = (0..6000)
        .map(|index| json!({ "resource": format!("r{index}"), "at": get_epoch_second() - 3, "passed": 1 }))
        .collect();
    fixture.send_report(REPORT_TOKEN, json!({ "seconds": samples })).await;
    assert!(fixture.get_page("/traffic").await.contains("1–50 of 5001"));
    for number in 1..=2000 {
        let status = fixture.send_report(REPORT_TOKEN, json!({ "instance": number.to_string() })).await;
        assert_eq!(status, if number < 2000 { 204 } else { 507 });
    }
}

#[tokio::test]
async fn rule_list_supports_search_and_pagination() {
    let fixture = ConsoleFixture::start().await;
    let rules: Vec<_> = (0..120).map(|index| json!({ "resource": format!("Name{index}"), "count": 1 })).collect();
    fixture.write_document(&json!(rules).to_string());
    assert!(fixture.wait_for_text("/?page=99", "101–120 of 120").await.contains("Name119"));
    assert_eq!(fixture.get_page("/?q=name11+flow").await.matches(">Change<").count(), 11);
}

#[tokio::test]
async fn truncated_lists_account_for_omitted_items() {
    let fixture = ConsoleFixture::start().await;
    let flow_rules: Vec<_> = (0..120).map(|index| json!({ "resource": "a", "count": 500 - index })).collect();
    let document = json!({ "flow": flow_rules, "servicecomb": { "circuitBreaker": { "pay": { "forceOpen": true } } } });
    fixture.write_document(&document.to_string());
    assert!(fixture.wait_for_text("/resource?name=a", "1–50 of 120").await.contains("Limit for the cluster: 381"));

    let breakers: Vec<_> = (0..60).map(|index| json!({ "name": index.to_string() })).collect();
    fixture.send_report(REPORT_TOKEN, json!({ "condition": { "breakers": breakers } })).await;
    let traffic_page = fixture.get_page("/traffic").await;
    assert!(traffic_page.contains("And 10 more."));
    assert!(traffic_page.contains("Breakers forced open: 1"));
}
