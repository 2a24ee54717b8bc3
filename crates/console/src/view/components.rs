//! General components and value formats that several pages use.

use std::time::{Duration, SystemTime};

use maud::{Html, html};

use crate::request_context::RequestContext;

/// Renders a page's heading. An empty `subtitle` is omitted.
pub(crate) fn render_heading(title: &str, subtitle: &str, actions: Html) -> Html {
    html! {
        div.heading {
            div {
                h1 { (title) }
                @if !subtitle.is_empty() { p.muted { (subtitle) } }
            }
            div.actions { (actions) }
        }
    }
}

/// Renders the card that replaces a list with no items.
pub(crate) fn render_empty_state(title: &str, content: Html) -> Html {
    html! { div.card.empty { h2 { (title) } (content) } }
}

/// Renders the number of items that a truncated list omits, unless it is 0.
pub(crate) fn render_omitted_count(context: &RequestContext, omitted_count: usize) -> Html {
    html! {
        @if omitted_count > 0 {
            p.muted {
                (context.select_text(format!("And {omitted_count} more."), format!("另有 {omitted_count} 项。")))
            }
        }
    }
}

/// Renders a time in UTC. `console.js` converts it to the browser's time zone.
pub(crate) fn render_time(epoch_second: i64) -> Html {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(epoch_second.clamp(0, 1 << 37) as u64);
    let text = humantime::format_rfc3339_seconds(time).to_string();
    html! { time datetime=(text) { (text) } }
}

/// Formats `value` with about three significant digits, and the suffix `k` or `M` if it is large.
pub(crate) fn format_number(value: f32) -> String {
    let (scaled, suffix) = match value {
        1e6.. => (value / 1e6, "M"),
        1e4.. => (value / 1e3, "k"),
        _ => (value, ""),
    };
    let precision = match scaled {
        100.0.. => 0,
        1.0.. => 1,
        _ => 3,
    };
    let text = format!("{scaled:.precision$}");
    let digits = if precision > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    format!("{digits}{suffix}")
}

/// Returns the longest prefix of `text` that has at most `max_bytes` bytes and ends at a character boundary.
pub(crate) fn truncate_text(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
