//! The timing harness. It interleaves benchmarks, so that a load spike on the host affects all of them equally.

use std::sync::Barrier;
use std::time::{Duration, Instant};

const ROUND_COUNT: usize = 9;
const SAMPLE_DURATION: Duration = Duration::from_millis(60);
/// The number of iterations between two clock reads.
const BATCH_SIZE: usize = 256;

/// Takes one sample, and returns the nanoseconds per operation.
pub(crate) type Benchmark<'a> = Box<dyn FnMut() -> f64 + 'a>;

/// Creates a benchmark that calls `operation` in a loop on each of `thread_count` threads.
///
/// `operation` receives an iteration number, which keeps increasing from one sample to the next.
pub(crate) fn create_loop_benchmark<'a>(thread_count: usize, operation: impl Fn(usize) + Sync + 'a) -> Benchmark<'a> {
    let mut first_iteration = 0;
    Box::new(move || {
        let start_barrier = Barrier::new(thread_count);
        let run_loop = || {
            start_barrier.wait();
            let start_time = Instant::now();
            let mut iteration_count = 0;
            while start_time.elapsed() < SAMPLE_DURATION {
                let batch_start = first_iteration + iteration_count;
                (batch_start..batch_start + BATCH_SIZE).for_each(&operation);
                iteration_count += BATCH_SIZE;
            }
            iteration_count
        };
        let start_time = Instant::now();
        let total_iterations: usize = std::thread::scope(|scope| {
            let workers: Vec<_> = (1..thread_count).map(|_| scope.spawn(run_loop)).collect();
            run_loop() + workers.into_iter().map(|worker| worker.join().unwrap()).sum::<usize>()
        });
        first_iteration += total_iterations;
        start_time.elapsed().as_nanos() as f64 * thread_count as f64 / total_iterations as f64
    })
}

/// Returns the duration of one call of `operation`, in nanoseconds.
pub(crate) fn measure_once<T>(operation: impl FnOnce() -> T) -> f64 {
    let start_time = Instant::now();
    std::hint::black_box(operation());
    start_time.elapsed().as_nanos() as f64
}

/// Returns the median of each benchmark's samples. The first round is a warm-up, and is discarded.
pub(crate) fn measure_medians<const N: usize>(mut benchmarks: [Benchmark<'_>; N]) -> [f64; N] {
    let rounds: Vec<[f64; N]> = (0..=ROUND_COUNT).map(|_| benchmarks.each_mut().map(|benchmark| benchmark())).collect();
    std::array::from_fn(|index| compute_quantile(rounds[1..].iter().map(|round| round[index]).collect(), 0.5))
}

/// Returns the median of one benchmark's samples.
pub(crate) fn measure_median(benchmark: Benchmark<'_>) -> f64 {
    let [median] = measure_medians([benchmark]);
    median
}

/// Returns the sample nearest to `quantile`, which is between 0 and 1.
pub(crate) fn compute_quantile(mut samples: Vec<f64>, quantile: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * quantile).round() as usize]
}

/// Prints the header of a Markdown table.
pub(crate) fn print_table_header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
