//! What `orleans::host` needs in order to lay an operator's settings over a program's own.

use orleans_core::queue::Contentions;

use super::SiloBuilder;
use crate::cluster::Source;
use crate::config::{GrainOptions, SiloConfig};

/// What a program has told its builder.
pub struct Preset {
    /// The silo's settings.
    pub config: SiloConfig,
    /// Each hosted interface, with its grains' options.
    pub grains: Vec<(&'static str, GrainOptions)>,
    /// The address to listen on.
    pub listen: Option<String>,
    /// The address of the admin port.
    pub admin: Option<String>,
    /// Whether `listen` may be an address beyond loopback without TLS.
    pub insecure: bool,
    /// Whether it has any store.
    pub has_store: bool,
    /// The store's URL, if it was given as one.
    pub store: Option<String>,
}

impl Preset {
    /// Reads a builder.
    pub fn of(builder: &SiloBuilder) -> Self {
        let contentions = Contentions::default();
        let grains = builder.grains.iter().enumerate();
        // Topics have no settings for an operator.
        let own = grains.filter(|(index, _)| !builder.aliases.contains_key(index));
        let types = own.map(|(_, make)| make(0, &contentions));
        Self {
            config: builder.config.clone(),
            grains: types.map(|it| (it.interface.name, it.options)).collect(),
            listen: builder.listen.as_ref().map(ToString::to_string),
            admin: builder.admin.as_ref().map(ToString::to_string),
            insecure: builder.insecure,
            has_store: builder.store.is_some(),
            store: match &builder.store {
                Some(Source::Url(url)) => Some(url.clone()),
                _ => None,
            },
        }
    }

    /// How long a silo with these settings waits for its turns.
    pub fn drain_timeout(config: &SiloConfig) -> std::time::Duration {
        config.drain_timeout
    }

    /// Makes `config` begin only this share of the traces that it would have.
    pub fn thin_traces(config: &mut SiloConfig, share: f64) {
        config.trace_ratio *= share;
    }

    /// Makes `builder` use these options in place of what the grains' own types ask for.
    pub fn replace_options(builder: &mut SiloBuilder, grains: Vec<(&'static str, GrainOptions)>) {
        builder.options.extend(grains);
    }
}
