//! Charges as `lua/charges.lua` reads them, and the use of quota.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use redis::Cmd;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Redis;
use super::rows::{Json, why};
use super::script::{CALLS, UPKEEP};
use crate::backend::Quotas;
use crate::model::{Excess, Share, Taken, columns, window_name};
use crate::status::{MAX_REPORTED, QuotaUse, fullest_first};
use crate::text::bounded;
use crate::{Cause, Charge, Counter, MAX_MEMBERS, Moment, StoreError, Window};

/// The counters that one script call looks at.
const PAGE: usize = 250;

/// The plugin, name, scope, server, holder, window and seconds, and a mark if it has members.
#[derive(Deserialize)]
struct Name(String, String, String, String, String, String, u32, #[serde(default)] IgnoredAny);

/// The name, use, limit and time of freeing.
type Use = (String, String, String, i64);

#[async_trait]
impl Quotas for Redis {
    /// Redis's clock says when the call is.
    async fn weigh(
        &self,
        _time: u64,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Option<Excess>, StoreError> {
        let mut command = self.scripts.command(&CALLS, "weigh");
        add_charges(&mut command, &charges);
        Ok(self.scripts.send::<Option<(usize, i64)>>(&CALLS, &command).await?.map(excess))
    }

    async fn quotas(&self) -> Result<(Vec<QuotaUse>, bool), StoreError> {
        // By name, since a counter can move from one page to another meanwhile.
        let mut found = BTreeMap::new();
        let (mut seen, mut count) = (0, 1);
        while seen < count.min(MAX_REPORTED) {
            let page: (usize, Vec<Use>) = self.scripts.run(&UPKEEP, "quotas", (seen, PAGE)).await?;
            (seen, count) = (seen + PAGE, page.0);
            found.extend(page.1.into_iter().map(|it| (it.0.clone(), it)));
        }
        let quotas = found.into_values().map(quota_use).collect::<Result<_, _>>()?;
        Ok((fullest_first(quotas), count > MAX_REPORTED))
    }
}

fn add_counter(command: &mut Cmd, counter: &Counter, has_members: bool) {
    let [plugin, name, scope, server, holder] = columns(counter).map(bounded);
    let window = counter.window;
    let (kind, seconds) = (window_name(window), window.seconds());
    if has_members {
        command.arg(Json((plugin, name, scope, server, holder, kind, seconds, "members")));
    } else {
        command.arg(Json((plugin, name, scope, server, holder, kind, seconds)));
    }
    command.arg(match window {
        Window::Fixed(_) => window.millis(),
        Window::Sliding(_) => -window.millis(),
    });
}

pub fn add_charges(command: &mut Cmd, charges: &[(Charge, Cause)]) {
    command.arg(charges.len());
    for (Charge { counter, amount, max, member }, cause) in charges {
        add_counter(command, counter, member.is_some());
        match member {
            None => command.arg((*amount, *max)),
            Some(member) => command.arg((hex::encode(member), MAX_MEMBERS.min(*max))),
        };
        command.arg(Json(why(cause)));
    }
}

/// As `give_back()` reads it.
pub fn add_refund(command: &mut Cmd, Taken { counter, id, counted, share }: &Taken) {
    add_counter(command, counter, matches!(share, Share::Use(..)));
    command.arg(match *share {
        Share::Amount(amount) => (*id, *counted, amount.to_string()),
        Share::Use(member, row) => (row, *counted, hex::encode(member)),
    });
}

/// A negative wait is endless.
pub fn excess((charge, wait): (usize, i64)) -> Excess {
    (charge, u64::try_from(wait).ok().map(Duration::from_millis))
}

fn quota_use((name, used, max, frees_at): Use) -> Result<QuotaUse, StoreError> {
    let Name(plugin, counter, scope, server, holder, window, seconds, _) =
        serde_json::from_str(&name)?;
    let filled = |text: String| Some(text).filter(|text| !text.is_empty());
    Ok(QuotaUse {
        plugin,
        counter,
        scope,
        server: filled(server),
        holder: filled(holder),
        window: if window == "fixed" { "fixed" } else { "sliding" },
        seconds,
        used: serde_json::from_str(&used)?,
        max: serde_json::from_str(&max)?,
        frees_at: Moment(frees_at),
    })
}
