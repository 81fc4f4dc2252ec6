//! Summaries of latency, straight lines, and confidence intervals.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;

use crate::results::{Change, Fit, Latency, Run, Scenario, Verdict};

/// In percent. A change below it does not matter.
pub const INSIGNIFICANT: f64 = 3.0;
const BINS: usize = 60;
/// Student's t at 97.5%, from one degree of freedom on.
const STUDENT: [f64; 30] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160, 2.145, 2.131, 2.120,
    2.110, 2.101, 2.093, 2.086, 2.080, 2.074, 2.069, 2.064, 2.060, 2.056, 2.052, 2.048, 2.045, 2.042,
];

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The histogram is in microseconds.
pub fn latency(histogram: &Histogram<u64>) -> Latency {
    let at = |share: f64| histogram.value_at_quantile(share) as f64 / 1e3;
    let (mean, deviation) = (histogram.mean() / 1e3, histogram.stdev() / 1e3);
    let (bin_width, mut bins, mut cubes) = ((at(0.999) + 1e-3) / BINS as f64, vec![0; BINS], 0.0);
    for step in histogram.iter_recorded() {
        let (value, count) =
            (histogram.median_equivalent(step.value_iterated_to()) as f64 / 1e3, step.count_at_value());
        cubes += (value - mean).powi(3) * count as f64;
        bins.get_mut((value / bin_width) as usize).into_iter().for_each(|bin| *bin += count);
    }
    // Evenly spaced in nines, for as far as there are calls.
    let shares = (0..=40)
        .map(|step| 1.0 - 10_f64.powf(f64::from(step) / -10.0))
        .filter(|share| (1.0 - share) * histogram.len() as f64 >= 1.0);
    Latency {
        mean,
        deviation,
        skew: if deviation > 0.0 { cubes / histogram.len() as f64 / deviation.powi(3) } else { 0.0 },
        p50: at(0.5),
        p90: at(0.9),
        p95: at(0.95),
        p99: at(0.99),
        p999: at(0.999),
        max: at(1.0),
        percentiles: shares.map(|share| (share, at(share))).collect(),
        bin_width,
        bins,
    }
}

/// The intercept, the slope and r², by least squares.
fn line(points: &[(f64, f64)]) -> (f64, f64, f64) {
    let (xs, ys): (Vec<_>, Vec<_>) = points.iter().copied().unzip();
    let (x_mean, y_mean) = (mean(&xs), mean(&ys));
    let sum = |term: fn(f64, f64) -> f64| points.iter().map(|(x, y)| term(x - x_mean, y - y_mean)).sum::<f64>();
    let (xx, xy, yy) = (sum(|x, _| x * x), sum(|x, y| x * y), sum(|_, y| y * y));
    (y_mean - xy / xx * x_mean, xy / xx, if yy > 0.0 { xy * xy / (xx * yy) } else { 1.0 })
}

/// Runs that had a core to themselves, by what they have in common once `forget` has cleared one thing.
pub fn series(runs: &[Run], forget: fn(&mut Scenario)) -> BTreeMap<String, Vec<&Run>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for run in runs.iter().filter(|run| !run.side_by_side && run.requests > 0) {
        let mut common = run.scenario.clone();
        forget(&mut common);
        all.entry(format!("{}, {common}", run.subject)).or_default().push(run);
    }
    all
}

/// For each series with three numbers of users or more. Any line fits two.
pub fn fits(runs: &[Run]) -> Vec<Fit> {
    type Measure = (&'static str, fn(&Latency) -> f64);
    let measures: [Measure; 4] =
        [("mean", |it| it.mean), ("p50", |it| it.p50), ("p90", |it| it.p90), ("p99", |it| it.p99)];
    let is_long = |runs: &Vec<&Run>| {
        runs.iter().map(|run| run.scenario.users).collect::<std::collections::BTreeSet<_>>().len() >= 3
    };
    let of_series = |(series, runs): (String, Vec<&Run>)| {
        measures.map(|(measure, of)| {
            let points: Vec<_> = runs.iter().map(|run| (run.scenario.users.into(), of(&run.latency))).collect();
            let (intercept, slope, r_squared) = line(&points);
            Fit { series: series.clone(), measure: measure.into(), intercept, slope, r_squared, points }
        })
    };
    series(runs, |it| it.users = 0).into_iter().filter(|(_, runs)| is_long(runs)).flat_map(of_series).collect()
}

/// The square of the mean's standard error.
fn uncertainty(values: &[f64]) -> f64 {
    let (mean, count) = (mean(values), values.len() as f64);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0) / count
}

/// On logarithms, since a machine's drift multiplies. Repeats that ran together are paired; others get Welch's interval.
pub fn change(before: &[f64], after: &[f64], are_paired: bool, more_is_better: bool) -> Change {
    let [before, after] = [before, after].map(|values| values.iter().map(|value| value.ln()).collect::<Vec<_>>());
    let (difference, counts) = (mean(&after) - mean(&before), [before.len(), after.len()].map(|count| count as f64));
    let spread = (counts[0].min(counts[1]) >= 2.0).then(|| {
        if are_paired {
            return (
                uncertainty(&after.iter().zip(&before).map(|(after, before)| after - before).collect::<Vec<_>>()),
                counts[0] - 1.0,
            );
        }
        let [one, other] = [uncertainty(&before), uncertainty(&after)];
        (one + other, (one + other).powi(2) / (one * one / (counts[0] - 1.0) + other * other / (counts[1] - 1.0)))
    });
    let margin =
        spread.map(|(square, freedom)| square.sqrt() * STUDENT[(freedom as usize).clamp(1, STUDENT.len()) - 1]);
    let percent = |logarithm: f64| logarithm.exp_m1() * 100.0;
    let interval = margin.map(|margin| (percent(difference - margin), percent(difference + margin)));
    let (low, high) = interval.unwrap_or((percent(difference), percent(difference)));
    let verdict = match (interval.is_some(), low > INSIGNIFICANT, high < -INSIGNIFICANT) {
        _ if low > -INSIGNIFICANT && high < INSIGNIFICANT => Verdict::Insignificant,
        (false, ..) | (_, false, false) => Verdict::Undecided,
        (_, is_more, _) if is_more == more_is_better => Verdict::Better,
        _ => Verdict::Worse,
    };
    Change { percent: percent(difference), interval, verdict }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{RngSeed, TestRunner};

    use super::*;

    #[test]
    fn a_histogram_gives_its_moments_percentiles_and_bins() {
        let mut histogram = Histogram::new(3).expect("a histogram");
        [1000, 1000, 1000, 2000].into_iter().for_each(|value| histogram.record(value).expect("room"));
        let found = latency(&histogram);
        let rounded =
            [found.mean, found.deviation, found.skew, found.p50, found.max].map(|it| (it * 100.0).round() / 100.0);
        assert_eq!(
            (rounded, found.bins.iter().sum::<u64>(), found.bins[BINS - 1]),
            ([1.25, 0.43, 1.15, 1.0, 2.0], 4, 1)
        );
    }

    #[test]
    fn a_line_is_fitted_by_least_squares() {
        let (intercept, slope, r_squared) = line(&[(1.0, 1.0), (2.0, 3.0), (3.0, 2.0)]);
        assert_eq!([intercept, slope, r_squared], [1.0, 0.5, 0.25]);
    }

    #[test]
    fn an_interval_is_students() {
        let found = change(&[1.0; 3], &[0.1_f64.exp(), 0.2_f64.exp(), 0.3_f64.exp()], true, true)
            .interval
            .expect("an interval");
        assert_eq!([found.0, found.1].map(|it| (it * 10.0).round() / 10.0), [-4.7, 56.6]);
        assert_eq!(
            [1.02, 0.5].map(|after| change(&[1.0], &[after], false, true).verdict),
            [Verdict::Insignificant, Verdict::Undecided]
        );
    }

    #[test]
    fn under_drift_and_noise_a_tenth_is_found_and_no_change_is_never_a_regression() {
        let repeat = (0.5..2.0, 0.98..1.02, 0.98..1.02);
        let mut runner = TestRunner::new(ProptestConfig {
            rng_seed: RngSeed::Fixed(10),
            cases: 500,
            failure_persistence: None,
            ..Default::default()
        });
        let outcome = runner.run(&prop::collection::vec(repeat, 6..12), |repeats: Vec<(f64, f64, f64)>| {
            let before: Vec<_> = repeats.iter().map(|(drift, noise, _)| drift * noise).collect();
            let verdict = |factor: f64, more_is_better| {
                change(
                    &before,
                    &repeats.iter().map(|(drift, _, noise)| drift * noise * factor).collect::<Vec<_>>(),
                    true,
                    more_is_better,
                )
                .verdict
            };
            prop_assert!(verdict(1.0, true) <= Verdict::Undecided);
            prop_assert_eq!(
                [verdict(0.9, true), verdict(1.1, false), verdict(0.9, false)],
                [Verdict::Worse, Verdict::Worse, Verdict::Better]
            );
            Ok(())
        });
        outcome.expect("every case holds");
    }
}
