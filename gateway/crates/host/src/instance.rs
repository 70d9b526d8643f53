//! One configured instance of a plugin, and the steps of running a hook in it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use wasmtime::Store;
use wicket_base::text;

use super::compile::Compiled;
use super::sandbox::{Hook, HookQueue, HttpClient, Meter, Sandbox, Ticker, check};
use super::{Answer, Call, Fault, Interests, KeyStore, LoadError, PluginSpec, Review, bindings};

/// For instantiating and `configure` together: enough to start an interpreter, or to compile
/// hundreds of patterns.
const CONFIGURE_TIME: Duration = Duration::from_secs(5);
/// Room for a long list of problems in a policy.
const MAX_REJECTION_BYTES: usize = 64 << 10;
/// WebAssembly memory never shrinks, so an instance that has grown by this much since `configure`
/// is replaced. Ordinary calls stay far below it.
const MAX_KEPT_GROWTH_BYTES: usize = 16 << 20;

/// All that it takes to start another instance.
pub struct InstanceTemplate {
    pub name: Arc<str>,
    pub spec: PluginSpec,
    pub compiled: Arc<Compiled>,
    pub keys: Arc<dyn KeyStore>,
    pub http: Arc<HttpClient>,
    pub queue: Arc<HookQueue>,
    pub ticker: Arc<Ticker>,
}

/// What a plugin asked to see when it was configured.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub interests: Interests,
    pub questions: bool,
}

pub struct Instance {
    store: Store<Sandbox>,
    /// Boxed, since an instance moves in and out of the pool for every hook.
    guest: Box<bindings::Plugin>,
    meter: Arc<Meter>,
    max_kept_bytes: usize,
}

impl Instance {
    pub async fn start(template: &InstanceTemplate) -> Result<(Self, Wanted), LoadError> {
        let InstanceTemplate { name, spec, compiled, keys, http, queue, ticker } = template;
        let meter = Arc::new(Meter::default());
        let sandbox = Sandbox::new(name, spec, keys, http, &meter);
        let mut store = sandbox.into_store(compiled.linked.engine(), queue.clone());
        Sandbox::begin(&mut store, Hook::Configure, None, 0);
        let started = {
            let start = pin!(async {
                let instance = compiled.linked.instance_pre().instantiate_async(&mut store).await?;
                // Only here are the hooks' signatures checked.
                let guest = match bindings::Plugin::new(&mut store, &instance) {
                    Ok(guest) => Box::new(guest),
                    Err(error) => return Ok(Err(LoadError::mismatch(error))),
                };
                let hooks = guest.wicket_policy_hooks();
                let configured = hooks.call_configure(&mut store, &spec.config).await?;
                Ok(Ok((guest, configured)))
            });
            meter.run(ticker, CONFIGURE_TIME, start).await
        };
        let started = started.map_err(|fault| store.data().explain(fault))?;
        let questions = store.data_mut().end()?.wants_questions;
        let (guest, configured) = started?;
        let interests = configured
            .map_err(|why| LoadError::Rejected(text::shorten(why, MAX_REJECTION_BYTES)))?;

        // Under a tight limit, a slow leak must retire the instance before it fails a call.
        let used = store.data().memory_used();
        let headroom = spec.limits.memory.saturating_sub(used);
        let max_kept_bytes = used + MAX_KEPT_GROWTH_BYTES.min(headroom / 2);
        Ok((Self { store, guest, meter, max_kept_bytes }, Wanted { interests, questions }))
    }

    pub fn explain(&self, fault: Fault) -> Fault {
        self.store.data().explain(fault)
    }

    pub fn has_grown_large(&self) -> bool {
        self.store.data().memory_used() > self.max_kept_bytes
            || self.store.data().hoards_responses()
    }

    pub async fn on_list(
        &mut self,
        template: &InstanceTemplate,
        call: &Arc<Call>,
    ) -> Result<bool, Fault> {
        Sandbox::begin(&mut self.store, Hook::OnList, Some(call), 0);
        let shown = {
            let hook = pin!(self.guest.wicket_policy_hooks().call_on_list(&mut self.store));
            self.meter.run(&template.ticker, template.spec.limits.time, hook).await?
        };
        self.store.data_mut().end()?;
        Ok(shown)
    }

    pub async fn on_call(
        &mut self,
        template: &InstanceTemplate,
        call: &Arc<Call>,
    ) -> Result<Answer, Fault> {
        Sandbox::begin(&mut self.store, Hook::OnCall, Some(call), call.arguments.as_str().len());
        let verdict = {
            let hook = pin!(self.guest.wicket_policy_hooks().call_on_call(&mut self.store));
            self.meter.run(&template.ticker, template.spec.limits.time, hook).await?
        };
        let turn = self.store.data_mut().end()?;
        check::verdict(&verdict)?;
        let (charges, members) = (turn.charges, turn.members);
        let (arguments, basis, approvers) = (turn.arguments, turn.basis, turn.approvers);
        let mut answer = Answer { verdict, charges, members, arguments, basis, approvers };
        template.spec.secrets.conceal_in_answer(&mut answer);
        Ok(answer)
    }

    pub async fn on_result(
        &mut self,
        template: &InstanceTemplate,
        call: &Arc<Call>,
        response: &str,
    ) -> Result<Review, Fault> {
        Sandbox::begin(&mut self.store, Hook::OnResult, Some(call), response.len());
        self.meter.allow_for_reading(response.len());
        let (mut review,) = {
            // The generated method takes a `&String`, which would cost a copy of the response.
            let untyped = *self.guest.wicket_policy_hooks().func_on_result().func();
            let typed = untyped.typed::<(&str,), (Review,)>(&self.store);
            let typed = typed.map_err(Fault::from_wasmtime)?;
            let hook = pin!(typed.call_async(&mut self.store, (response,)));
            self.meter.run(&template.ticker, template.spec.limits.time, hook).await?
        };
        self.store.data_mut().end()?;
        check::review(&review)?;
        template.spec.secrets.conceal_in_review(&mut review);
        Ok(review)
    }
}
