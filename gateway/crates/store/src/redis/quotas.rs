//! Charges as `lua/counters.lua` reads them, and the use of quota.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use redis::Cmd;

use super::Redis;
use super::rows::{Json, why};
use super::script::{CALLS, UPKEEP};
use crate::backend::Quotas;
use crate::model::{Excess, columns, window_name};
use crate::status::{MAX_REPORTED, QuotaUse, fullest_first};
use crate::text::bounded;
use crate::{Cause, Charge, Counter, Moment, StoreError, Window};

/// The counters that one script call looks at.
const PAGE: usize = 250;

/// The plugin, name, scope, server, holder, window and seconds.
type Name = (String, String, String, String, String, String, u32);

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

pub fn add_counter(command: &mut Cmd, counter: &Counter) {
    let [plugin, name, scope, server, holder] = columns(counter).map(bounded);
    let window = counter.window;
    command.arg(Json((plugin, name, scope, server, holder, window_name(window), window.seconds())));
    command.arg(match window {
        Window::Fixed(_) => window.millis(),
        Window::Sliding(_) => -window.millis(),
    });
}

pub fn add_charges(command: &mut Cmd, charges: &[(Charge, Cause)]) {
    command.arg(charges.len());
    for (Charge { counter, amount, max }, cause) in charges {
        add_counter(command, counter);
        command.arg((*amount, *max, Json(why(cause))));
    }
}

/// A negative wait is endless.
pub fn excess((charge, wait): (usize, i64)) -> Excess {
    (charge, u64::try_from(wait).ok().map(Duration::from_millis))
}

fn quota_use((name, used, max, frees_at): Use) -> Result<QuotaUse, StoreError> {
    let (plugin, counter, scope, server, holder, window, seconds): Name =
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
