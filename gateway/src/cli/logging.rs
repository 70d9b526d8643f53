//! The log, on standard error.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Level {
    Debug,
    Info,
    #[value(alias = "warning")]
    Warn,
    Error,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Tells the error with which the command ends.
    pub fn report(self, error: &str) {
        match self {
            Self::Text => eprintln!("error: {error}"),
            Self::Json => tracing::error!("{error}"),
        }
    }
}

/// The flags could not be parsed, so `--log-format` is looked for among the words.
pub fn exit_with_usage(error: &clap::Error) -> ! {
    let words: Vec<_> = std::env::args_os().take_while(|word| word != "--").collect();
    let wants_json = words.iter().any(|word| word == "--log-format=json")
        || words.windows(2).any(|pair| pair[0] == "--log-format" && pair[1] == "json");
    if !wants_json || !error.use_stderr() {
        error.exit();
    }
    start(Format::Json, Level::Error);
    Format::Json.report(error.to_string().trim_start_matches("error: ").trim_end());
    std::process::exit(error.exit_code())
}

pub fn start(format: Format, level: Level) {
    let level = match level {
        Level::Debug => LevelFilter::DEBUG,
        Level::Info => LevelFilter::INFO,
        Level::Warn => LevelFilter::WARN,
        Level::Error => LevelFilter::ERROR,
    };
    // Libraries' detailed logs can hold headers and whole messages.
    let targets = Targets::new()
        .with_target("wicket", level)
        // Even its warnings quote URLs, which may hold a key.
        .with_target("rmcp::transport::auth", LevelFilter::OFF)
        .with_default(level.min(LevelFilter::WARN));
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let registry = tracing_subscriber::registry();
    if format == Format::Text {
        return registry.with(lines.with_ansi(colour)).with(targets).init();
    }
    let lines = lines.json().flatten_event(true).with_current_span(false).with_span_list(false);
    registry.with(lines).with(targets).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}
