//! Exports spans by OTLP, as OpenTelemetry's standard variables ask.

use std::env;

use opentelemetry::trace::{Link, SpanKind, TracerProvider};
use opentelemetry::{Context, KeyValue, TraceId};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::trace::{Sampler, SamplingResult, SdkTracerProvider, ShouldSample};
use tokio::runtime::{Builder, Runtime};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::{Layer, Registry};

use super::logs::BoxedLayer;

/// Dropping it sends the spans that are left.
pub(super) struct Export {
    provider: SdkTracerProvider,
    /// The share of calls outside any trace that the sampler would keep, if that is known.
    pub(super) root_ratio: Option<f64>,
    /// For gRPC. The silo's own runtime is gone by the last export.
    _runtime: Runtime,
}

/// The value of `OTEL_EXPORTER_OTLP_*` for traces.
fn exporter_setting(name: &str) -> Option<String> {
    let prefixes = ["OTEL_EXPORTER_OTLP_TRACES_", "OTEL_EXPORTER_OTLP_"];
    (prefixes.iter()).find_map(|prefix| {
        env::var([prefix, name].concat())
            .ok()
            .filter(|it| !it.is_empty())
    })
}

impl Export {
    pub(super) fn start() -> Result<Self, String> {
        let failed = |error: &dyn std::error::Error| format!("cannot export traces: {error}");
        let mut runtime = Builder::new_multi_thread();
        let runtime = runtime
            .worker_threads(1)
            .thread_name("orleans-otlp")
            .enable_all()
            .build();
        let runtime = runtime.map_err(|it| failed(&it))?;
        // The program may have chosen one already.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds anywhere"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let is_https = exporter_setting("ENDPOINT").is_some_and(|it| it.starts_with("https:"));
        let exporter = match exporter_setting("PROTOCOL").as_deref() {
            None | Some("http/protobuf") => SpanExporter::builder().with_http().build(),
            Some("grpc") => {
                let _in_runtime = runtime.enter();
                let builder = SpanExporter::builder().with_tonic();
                match is_https {
                    true => builder
                        .with_tls_config(ClientTlsConfig::new().with_enabled_roots())
                        .build(),
                    false => builder.build(),
                }
            }
            Some(other) => {
                return Err(format!(
                    "OTEL_EXPORTER_OTLP_PROTOCOL is `{other}`, but must be `http/protobuf` or `grpc`"
                ));
            }
        };
        let mut provider =
            SdkTracerProvider::builder().with_batch_exporter(exporter.map_err(|it| failed(&it))?);
        let root_ratio = root_ratio()?;
        if let Some(ratio) = root_ratio {
            let roots = OtherRoots(Sampler::TraceIdRatioBased(ratio));
            provider = provider.with_sampler(Sampler::ParentBased(Box::new(roots)));
        }
        Ok(Self {
            provider: provider.build(),
            root_ratio,
            _runtime: runtime,
        })
    }

    pub(super) fn layer(&self) -> BoxedLayer {
        let layer =
            tracing_opentelemetry::layer::<Registry>().with_tracer(self.provider.tracer("orleans"));
        let layer = layer
            .with_location(false)
            .with_threads(false)
            .with_tracked_inactivity(false);
        // The exporter's own spans would be exported in turn.
        let exporters = [
            "h2",
            "hyper",
            "hyper_util",
            "opentelemetry",
            "reqwest",
            "tonic",
            "tower",
        ];
        let filter = Targets::new().with_targets(exporters.map(|it| (it, LevelFilter::OFF)));
        layer
            .with_filter(filter.with_default(LevelFilter::INFO))
            .boxed()
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        if let Err(error) = self.provider.shutdown() {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

fn root_ratio() -> Result<Option<f64>, String> {
    let text = match env::var("OTEL_TRACES_SAMPLER").as_deref() {
        Ok("parentbased_always_off") => return Ok(Some(0.0)),
        Ok("parentbased_traceidratio") => env::var("OTEL_TRACES_SAMPLER_ARG").unwrap_or("1".into()),
        _ => return Ok(None),
    };
    let ratio = text
        .trim()
        .parse()
        .ok()
        .filter(|it| (0.0..=1.0).contains(it));
    let wrong = || format!("OTEL_TRACES_SAMPLER_ARG is `{text}`, but must be from 0 to 1");
    ratio.map(Some).ok_or_else(wrong)
}

/// Samples the traces that the silo did not begin. It has thinned its own before making their spans.
#[derive(Clone, Debug)]
struct OtherRoots(Sampler);

impl ShouldSample for OtherRoots {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        trace: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        let is_ours = attributes.iter().any(|it| it.key.as_str() == "orleans.key");
        let sampler = if is_ours { &Sampler::AlwaysOn } else { &self.0 };
        sampler.should_sample(parent, trace, name, kind, attributes, links)
    }
}
