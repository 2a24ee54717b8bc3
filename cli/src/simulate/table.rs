//! The decisions of a simulation, aggregated by resource.

use std::collections::BTreeMap;
use std::io::{self, Write};

use tidegate_engine::BlockKind;

use super::decision::Decision;

#[derive(Default)]
pub(super) struct SummaryTable {
    rows: BTreeMap<String, ResourceRow>,
}

#[derive(Default)]
struct ResourceRow {
    passed_count: u64,
    /// The passed calls that had to wait.
    queued_count: u64,
    max_wait_ms: u64,
    /// Indexed by `BlockKind`.
    blocked_counts: [u64; BlockKind::ALL.len()],
    current_second: u64,
    calls_in_current_second: u64,
    peak_calls_per_second: u64,
}

impl SummaryTable {
    pub(super) fn record_call(&mut self, resource: &str, time_ms: u64, decision: Decision) {
        // Look up first, so that the name is allocated only for a new resource.
        let row = match self.rows.get_mut(resource) {
            Some(row) => row,
            None => self.rows.entry(resource.to_owned()).or_default(),
        };
        row.record_call(time_ms, decision);
    }

    /// Writes the table. The resource is the last column, so that its length and character width cannot misalign
    /// the other columns.
    pub(super) fn write_to(&self, output: &mut impl Write) -> io::Result<()> {
        writeln!(output, "    calls   peak/s    passed    queued  longest wait   blocked          resource")?;
        for (resource, row) in &self.rows {
            row.write_to(output, resource)?;
        }
        Ok(())
    }
}

impl ResourceRow {
    fn record_call(&mut self, time_ms: u64, decision: Decision) {
        let second = time_ms / 1000;
        if second != self.current_second {
            self.current_second = second;
            self.calls_in_current_second = 0;
        }
        self.calls_in_current_second += 1;
        self.peak_calls_per_second = self.peak_calls_per_second.max(self.calls_in_current_second);

        match decision {
            Decision::Pass { wait_ms } => {
                self.passed_count += 1;
                self.queued_count += u64::from(wait_ms > 0);
                self.max_wait_ms = self.max_wait_ms.max(wait_ms);
            }
            Decision::Block(kind) => self.blocked_counts[kind as usize] += 1,
        }
    }

    fn write_to(&self, output: &mut impl Write, resource: &str) -> io::Result<()> {
        let Self { passed_count, queued_count, max_wait_ms, peak_calls_per_second, .. } = self;
        let blocked_count: u64 = self.blocked_counts.iter().sum();
        let call_count = passed_count + blocked_count;
        let blocked_percentage = 100.0 * blocked_count as f64 / call_count as f64;
        let resource = resource.replace(char::is_control, "\u{fffd}");
        write!(
            output,
            "{call_count:>9} {peak_calls_per_second:>8} {passed_count:>9} {queued_count:>9} {max_wait_ms:>10} ms \
             {blocked_count:>9} {blocked_percentage:>6.1}%  {resource}"
        )?;
        if blocked_count > 0 {
            write!(output, "  ({})", self.format_blocked_counts())?;
        }
        writeln!(output)
    }

    /// Formats the nonzero counts: `flow 2, degrade 1`.
    fn format_blocked_counts(&self) -> String {
        let kind_counts: Vec<_> = BlockKind::ALL
            .iter()
            .zip(self.blocked_counts)
            .filter(|(_, count)| *count > 0)
            .map(|(kind, count)| format!("{kind} {count}"))
            .collect();
        kind_counts.join(", ")
    }
}
