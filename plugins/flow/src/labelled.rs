//! Going by the configured labels alone: after a labelled read, all that is `outbound` is stopped.

use wicket_sdk::{Call, ConfigError, Interests, Refused, Verdict};

use crate::mark::{Mark, Source};
use crate::patterns::Subject;
use crate::settings::{Action, Settings};

pub fn configure(settings: &Settings) -> Result<Interests, ConfigError> {
    if let Some(key) = settings.automatic_key() {
        return Err(ConfigError::at(format!("/{key}"), "this does nothing with `auto: false`")
            .help("remove one of the two"));
    }
    let idle = |what| ConfigError::at("", format!("{what}, so no call would ever be stopped"));
    if !settings.has_sources() {
        return Err(idle("nothing is labelled `private` or `untrusted`")
            .help("list the tools that read such data, as in `private: [files/read_*]`"));
    }
    if settings.outbound.is_empty() {
        return Err(idle("nothing is labelled `outbound`")
            .help("list the tools that send data out, as in `outbound: [mail/send]`"));
    }
    let lists = [&settings.private, &settings.untrusted, &settings.outbound];
    // A prompt can read and send as a tool does.
    let mut interests = Interests::PROMPTS;
    interests.set(Interests::RESOURCES, lists.iter().any(|list| list.reaches_resources()));
    Ok(interests)
}

pub fn decide(settings: &Settings, call: &dyn Call, subject: &Subject) -> Result<Verdict, Refused> {
    let source = [("private", &settings.private), ("untrusted", &settings.untrusted)]
        .into_iter()
        .find(|(_, list)| list.matches(subject))
        .map(|(label, _)| Source::new(label, &call.server(), &call.name()));
    let is_outbound = settings.outbound.matches(subject);
    if source.is_none() && !is_outbound {
        return Ok(Verdict::Allow);
    }
    let id = call.id();
    let stops = |mark: &Mark| is_outbound && !mark.is_only_from(&id);
    // A call that is denied here reads nothing. One that is held may yet run.
    let reads = |mark: &Mark| !stops(mark) || settings.action != Action::Deny;
    let before = settings.span.mark(call, source.as_ref(), reads)?;
    let Some(mark) = before.filter(stops) else { return Ok(Verdict::Allow) };
    let (label, read) = mark.describe(source.as_ref());
    let message = format!("This call can send data out, and the caller has used {read}.");
    Ok(settings.action.verdict(format!("outbound-after-{label}"), message))
}
