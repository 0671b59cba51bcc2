//! Where a silo's logs and spans go.

use std::env;

use super::logs;
use super::plan::Plan;

/// Keep it for as long as there may be spans.
pub(super) struct Telemetry {
    #[cfg(feature = "otlp")]
    _export: Option<super::otlp::Export>,
}

/// Whether OpenTelemetry's variables ask for spans by OTLP.
fn is_export_wanted() -> bool {
    let get = |name| env::var(name).unwrap_or_default().to_ascii_lowercase();
    let endpoints = [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    ];
    get("OTEL_SDK_DISABLED") != "true"
        && get("OTEL_TRACES_SAMPLER") != "always_off"
        && match &*get("OTEL_TRACES_EXPORTER") {
            "" => endpoints.into_iter().any(|name| !get(name).is_empty()),
            exporters => exporters.split(',').any(|it| it.trim() == "otlp"),
        }
}

#[cfg(feature = "otlp")]
pub(super) fn start(plan: &mut Plan) -> Result<Telemetry, String> {
    use super::otlp::Export;

    let export = is_export_wanted().then(Export::start).transpose()?;
    let is_installed = logs::install(&plan.process, export.as_ref().map(Export::layer));
    let export = export.filter(|_| is_installed);
    if let Some(ratio) = export.as_ref().and_then(|it| it.root_ratio) {
        orleans_runtime::__private::Preset::thin_traces(&mut plan.config, ratio);
    }
    Ok(Telemetry { _export: export })
}

#[cfg(not(feature = "otlp"))]
pub(super) fn start(plan: &mut Plan) -> Result<Telemetry, String> {
    if logs::install(&plan.process, None) && is_export_wanted() {
        tracing::warn!(
            "no span is exported, since the program lacks the feature `otlp` of `orleans`"
        );
    }
    Ok(Telemetry {})
}
