//! The built-in plugin that follows data across calls and servers, as `docs/guards/flow.md` describes.

mod auto;
mod labelled;
mod mark;
mod patterns;
mod settings;
mod text;

use serde::Deserialize;
use wicket_sdk::{Call, ConfigError, Interests, Kind, Plugin, Reason, Refused, Review, Verdict};

use auto::Auto;
use patterns::Subject;
use settings::Settings;

#[derive(Deserialize)]
#[serde(from = "Settings")]
pub struct Flow {
    settings: Settings,
    /// Absent if only the configured labels count.
    auto: Option<Auto>,
}

impl From<Settings> for Flow {
    fn from(settings: Settings) -> Self {
        Self { auto: settings.is_automatic().then(Auto::default), settings }
    }
}

impl Plugin for Flow {
    fn configure(&mut self) -> Result<Interests, ConfigError> {
        match self.auto {
            Some(_) => Ok(Interests::RESULTS | Interests::RESOURCES | Interests::PROMPTS),
            None => labelled::configure(&self.settings),
        }
    }

    fn on_call(&self, call: &dyn Call) -> Verdict {
        let subject = match self.subject(call) {
            Ok(subject) => subject,
            Err(why) => return Verdict::deny("uri", why),
        };
        let verdict = match &self.auto {
            Some(auto) => auto.decide(&self.settings, call, &subject),
            None => labelled::decide(&self.settings, call, &subject),
        };
        verdict.unwrap_or_else(|error| Verdict::Deny(untracked(error)))
    }

    fn on_result(&self, call: &dyn Call, response: &str) -> Review {
        let (Some(auto), Ok(subject)) = (&self.auto, self.subject(call)) else {
            return Review::Keep;
        };
        match auto.review(&self.settings, call, &subject, response) {
            Ok(()) => Review::Keep,
            Err(error) => Review::Withhold(untracked(error)),
        }
    }
}

impl Flow {
    fn subject(&self, call: &dyn Call) -> Result<Subject, &'static str> {
        if !self.settings.has_patterns() {
            return Ok(Subject::default());
        }
        Subject::new(&call.server(), &call.name(), call.kind() == Kind::Resource)
    }
}

fn untracked(error: Refused) -> Reason {
    Reason::new("store", format!("What this caller has read cannot be tracked: {error}"))
}

wicket_sdk::export!(Flow);
