//! One reading of the metrics, in Prometheus's text format.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::histogram::Histogram;

/// Being static, no label can hold what a caller sent.
type Labels = Vec<(&'static str, &'static str)>;

#[derive(Debug, Default)]
pub struct Exposition(Vec<Family>);

#[derive(Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    series: Vec<(Labels, Value)>,
}

#[derive(Debug)]
enum Value {
    Counter(u64),
    Gauge(u64),
    Histogram(f64, Vec<(f64, u64)>),
}

impl Exposition {
    pub const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    pub fn gauge(&mut self, name: &'static str, help: &'static str, value: u64) {
        self.labelled_gauge(name, help, Vec::new(), value);
    }

    pub fn labelled_gauge(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: Labels,
        value: u64,
    ) {
        let series = vec![(labels, Value::Gauge(value))];
        self.0.push(Family { name, help, kind: MetricType::Gauge, series });
    }

    pub fn counters(
        &mut self,
        name: &'static str,
        help: &'static str,
        series: impl Iterator<Item = (Labels, u64)>,
    ) {
        let series = series.map(|(labels, count)| (labels, Value::Counter(count))).collect();
        self.0.push(Family { name, help, kind: MetricType::Counter, series });
    }

    pub(super) fn histograms(
        &mut self,
        name: &'static str,
        help: &'static str,
        series: impl Iterator<Item = (Labels, &'static Histogram)>,
    ) {
        let series =
            series.map(|(labels, it)| (labels, Value::Histogram(it.seconds(), it.buckets())));
        self.0.push(Family { name, help, kind: MetricType::Histogram, series: series.collect() });
    }

    pub fn into_text(self) -> String {
        let mut registry = Registry::with_prefix("wicket");
        registry.register_collector(Box::new(self));
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).expect("a string takes every write");
        text
    }
}

impl Collector for Exposition {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Family { name, help, kind, series } in &self.0 {
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            for (labels, value) in series {
                if labels.is_empty() {
                    value.encode(&mut family)?;
                } else {
                    value.encode(&mut family.encode_family(labels)?)?;
                }
            }
        }
        Ok(())
    }
}

impl Value {
    fn encode(&self, encoder: &mut MetricEncoder) -> fmt::Result {
        match self {
            Self::Counter(count) => encoder.encode_counter::<NoLabelSet, _, f64>(count, None),
            Self::Gauge(value) => encoder.encode_gauge(value),
            Self::Histogram(sum, buckets) => {
                let count = buckets.iter().map(|(_, count)| count).sum();
                encoder.encode_histogram::<NoLabelSet>(*sum, count, buckets, None)
            }
        }
    }
}
