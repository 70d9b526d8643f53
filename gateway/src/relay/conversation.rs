//! Takes an admitted call to its end, through any number of questions from the server to the client.
//!
//! A session-based server asks with requests of its own while the call runs. A stateless one returns
//! `input_required` and is called again. Either works with either kind of client.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytestring::ByteString;
use sha2::{Digest, Sha256};

use super::calls::{Admitted, roots};
use super::context::Context;
use super::pool::Lane;
use super::subject::Subject;
use super::{questions, tasks};
use crate::decision::Passage;
use crate::protocol::{Json, Listing, Object, Request, Response, RpcError, bridge, code};
use crate::token;
use crate::upstream::{
    Ask, Attempt, Cleared, Event, Exchange, Failure, MAY_HAVE_ACTED, UNPLACED, Unprompted,
};

/// One charge and one approval cover this many rounds.
const MAX_ROUNDS: u32 = 64;

/// How long a person may take over a question.
const SUSPENDED_FOR: Duration = Duration::from_secs(600);

/// The key under which a session-based server's request is put to a stateless client.
const ASK_KEY: &str = "request";

/// A call that waits for a stateless client to come back. The `requestState` that the client holds is
/// only a random name for this, so it can be neither forged nor used twice.
pub(super) struct Suspended {
    /// What the client must ask again.
    digest: [u8; 32],
    passage: Passage,
    lane: Lane,
    resumption: Resumption,
}

impl Suspended {
    pub fn split(self) -> ((Passage, Lane), Resumption) {
        ((self.passage, self.lane), self.resumption)
    }
}

pub(super) struct Resumption {
    rounds: u32,
    step: Step,
}

enum Step {
    /// Call again, with the server's own state and the client's answers.
    Continue(Option<Json>),
    /// Call again as at first, now that the person has been where the server sent them.
    Repeat,
    /// The call is still running, and waits for the answer to this.
    Answer(Box<(Exchange, Ask)>),
}

pub(super) struct Conversation<'a> {
    context: &'a Context,
    method: &'a str,
    name: ByteString,
    arguments: Json,
    rounds: u32,
    attempt: Attempt,
}

/// How a round ended.
enum Turn {
    Done(Result<Response, Failure>),
    Again(Cleared),
    Suspend(Response, Step),
    /// The call ends with this error, which sends the person to a URL. Its retry is a new call.
    Visit(Response),
}

impl<'a> Conversation<'a> {
    pub fn new(context: &'a Context, method: &'a str, subject: &Subject) -> Self {
        Self {
            context,
            method,
            name: subject.name.clone(),
            arguments: subject.arguments.clone(),
            rounds: 1,
            attempt: Attempt::First,
        }
    }

    fn digest(&self) -> [u8; 32] {
        let route = format!("{:?}", self.context.client.route);
        let parts = [&route, self.method, &self.name, self.arguments.as_str()];
        parts
            .iter()
            .fold(Sha256::new(), |digest, part| digest.chain_update(part).chain_update([0]))
            .finalize()
            .into()
    }

    /// The call that `request` continues, if it names one.
    pub fn take_suspended(&mut self, request: &Request) -> Result<Option<Suspended>, RpcError> {
        let client = &self.context.client;
        if client.session.is_some() || !request.params.has("requestState") {
            return Ok(None);
        }
        let (key, digest) =
            (request.params.text("requestState").unwrap_or_default(), self.digest());
        let suspended = self
            .context
            .gateway
            .suspended
            .take_if(&client.origin.party, &key, |it| it.digest == digest);
        let suspended = suspended.ok_or_else(|| {
            RpcError::invalid_params(format!(
                "The requestState is used, expired or from another request. {MAY_HAVE_ACTED}. To start anew, call again without it{}",
                self.context.gateway.sticky_hint()
            ))
        })?;
        self.rounds = suspended.resumption.rounds + 1;
        Ok(Some(suspended))
    }

    pub async fn run(mut self, mut call: Admitted<'_>, resumption: Option<Resumption>) -> Response {
        let mut running = None;
        let answers = call.request.request().params.get("inputResponses").cloned();
        match resumption.map(|resumption| resumption.step) {
            None => {}
            Some(Step::Continue(state)) => call.request = call.request.next_round(answers, state),
            Some(Step::Repeat) if call.passage.begin_repeat() => {
                call.request = call.request.next_round(None, None);
            }
            Some(Step::Repeat) => {
                let error = RpcError::internal("The tool has changed, so its call is not repeated");
                let error = call.passage.explain(error).into();
                return call.passage.conclude(self.method, Ok(error)).await;
            }
            Some(Step::Answer(parked)) => {
                let (mut exchange, ask) = *parked;
                let answer =
                    answers.and_then(|answers| answers.object().ok()?.get(ASK_KEY).cloned());
                match answer.filter(|answer| answer.is_object()) {
                    Some(answer) => {
                        exchange.restart_clock();
                        ask.answer(Response::success(answer));
                        running = Some(exchange);
                    }
                    None => {
                        let (question, step) = park(exchange, ask);
                        return Box::pin(self.suspend(call, question, step)).await;
                    }
                }
            }
        }
        loop {
            let turn = match self.round(&mut call, running.take()).await {
                Ok(Turn::Done(Ok(response))) => self.interpret(&mut call, response).await,
                other => other,
            };
            let turn = match turn {
                Ok(turn) => turn,
                Err(failure) => Box::pin(self.recover(&mut call, failure)).await,
            };
            match turn {
                Turn::Again(request) => call.request = request,
                Turn::Visit(error) => {
                    let response = call.passage.conclude(self.method, Ok(error)).await;
                    let requests = response.error().and_then(|it| bridge::url_elicitations(&it));
                    return requests.map_or(response, bridge::input_required);
                }
                Turn::Suspend(question, step) => {
                    return Box::pin(self.suspend(call, question, step)).await;
                }
                Turn::Done(Ok(response)) if tasks::may_be_created_by(&response) => {
                    return Box::pin(tasks::adopt(self.context, call, self.method, response)).await;
                }
                Turn::Done(reply) => return call.passage.conclude(self.method, reply).await,
            }
        }
    }

    /// Goes on after a failure if the call never left, or may be repeated and would now fare better.
    async fn recover(&mut self, call: &mut Admitted<'_>, failure: Failure) -> Turn {
        let goes_on = match failure {
            Failure::AwaitsRoots => {
                self.rounds += 1;
                let answer = roots::await_answer(self.context, &call.lane.link);
                self.check_rounds().is_ok()
                    && tokio::time::timeout(call.guarded.timeout.min(roots::PATIENCE), answer)
                        .await
                        .is_ok()
            }
            Failure::HeadersRefused => relist(call).await && call.passage.begin_repeat(),
            Failure::TokenRefused { .. } => {
                self.attempt = Attempt::Second;
                failure.is_mended() && call.passage.begin_repeat()
            }
            _ => failure.is_mended() && call.passage.begin_repeat(),
        };
        if goes_on { Turn::Again(call.request.clone()) } else { Turn::Done(Err(failure)) }
    }

    /// Whether the call has failed for want of a question that an abandoned call kept from its client.
    fn has_missed_its_question(&self, response: &Response) -> bool {
        self.context.client.origin.may_have_missed_a_question.swap(false, Relaxed)
            && (Passage::is_failure(response) || response.outcome().as_str().contains(UNPLACED))
    }

    /// Relays what the server says until it responds, or asks what only a further request can answer.
    async fn round(
        &self,
        call: &mut Admitted<'_>,
        running: Option<Exchange>,
    ) -> Result<Turn, Failure> {
        // Only a new process can ask again. Other tools keep the old one, and what it remembers.
        if running.is_none()
            && call.lane.link.has_asked()
            && self.can_be_asked()
            && call.guarded.pool.is_asker(&self.name)
            && call.lane.link.is_in_doubt(&self.context.client.origin)
        {
            self.change_process(call);
        }
        let (context, link) = (self.context, &call.lane.link);
        let is_stateless = context.client.session.is_none();
        let mut exchange = running.unwrap_or_else(|| {
            context
                .exchange(call.guarded, link, call.request.clone())
                .calling(call.entry.clone())
                .check_first(!call.passage.may_repeat() && self.attempt == Attempt::First)
                .approved(call.passage.is_approved())
                .attempt(self.attempt)
        });
        if link.source().is_shared
            && context.client.profile().log_level.is_some()
            && !link.has_log_level()
        {
            let _ = exchange.in_time(Box::pin(link.log_everything())).await;
        }
        loop {
            let message = match exchange.next().await? {
                Event::Unprompted(message) => message,
                Event::Response(response) => {
                    context.note_revision(exchange.revision());
                    return Ok(Turn::Done(Ok(response)));
                }
            };
            call.passage.note_sent();
            if matches!(message, Unprompted::Ask(_)) {
                call.guarded.pool.note_asker(&self.name);
            }
            match message {
                Unprompted::Ask(ask)
                    if is_stateless
                        && self.has_rounds()
                        && context
                            .client
                            .profile()
                            .check_can_answer(ask.request.method())
                            .is_ok() =>
                {
                    let (question, step) = park(exchange, ask);
                    return Ok(Turn::Suspend(question, step));
                }
                message => exchange.in_time(Box::pin(context.tell(link, message))).await?,
            }
        }
    }

    /// Gives the call a process that can ask: a further one if possible, or else its own restarted.
    fn change_process(&self, call: &mut Admitted<'_>) -> bool {
        let client = &self.context.client;
        let spare = if client.session.is_none() {
            call.guarded.pool.spare_lane(
                &client.caller,
                client.profile(),
                &client.origin,
                &call.lane,
            )
        } else {
            None
        };
        let Some(lane) = spare else { return call.lane.link.restart_if_unused() };
        call.lane = lane;
        true
    }

    fn can_be_asked(&self) -> bool {
        let can_answer = |method| self.context.client.profile().check_can_answer(method).is_ok();
        can_answer("elicitation/create") || can_answer("sampling/createMessage")
    }

    fn has_rounds(&self) -> bool {
        self.method != "completion/complete"
    }

    async fn interpret(
        &mut self,
        call: &mut Admitted<'_>,
        response: Response,
    ) -> Result<Turn, Failure> {
        let client = &self.context.client;
        call.passage.note_sent();
        if self.has_missed_its_question(&response) && self.can_be_asked() {
            call.guarded.pool.note_asker(&self.name);
            if call.passage.may_repeat() && self.change_process(call) && call.passage.begin_repeat()
            {
                return Ok(Turn::Again(call.request.clone()));
            }
        }
        let in_rounds =
            self.context.answered_in.lock().is_some_and(|revision| revision.is_stateless());
        if let Some(error) = response.error() {
            // Elsewhere the code means whatever the server likes.
            let sent_headers =
                in_rounds && !call.guarded.server.is_process() && self.method == "tools/call";
            if error.code == code::HEADER_MISMATCH && sent_headers {
                return Err(Failure::HeadersRefused);
            }
            let can_visit = client.session.is_none()
                && client.profile().check_can_answer("elicitation/create").is_ok();
            return Ok(
                match bridge::url_elicitations(&error).filter(|_| can_visit && self.has_rounds()) {
                    Some(_) if !call.passage.may_repeat() => Turn::Visit(response),
                    Some(requests) => Turn::Suspend(bridge::input_required(requests), Step::Repeat),
                    None => Turn::Done(Ok(response)),
                },
            );
        }
        if !in_rounds && client.session.is_some() {
            return Ok(Turn::Done(Ok(response)));
        }
        let mut result = response.open().map_err(|error| Failure::Unreadable(error.message))?;
        match result.text("resultType").as_deref() {
            Some("input_required") => {}
            None | Some("complete") => return Ok(Turn::Done(Ok(response))),
            Some(_) if client.session.is_none() => return Ok(Turn::Done(Ok(response))),
            Some(other) => {
                return Err(Failure::Unreadable(format!(
                    "a session has no result of type {other:.40?}"
                )));
            }
        }
        let state = result.get("requestState").map(Json::detached);
        let Some(session) = &client.session else {
            // Result hooks see only the last round, so no other may carry a result.
            for key in ["content", "structuredContent", "contents", "messages"] {
                result.remove(key);
            }
            return Ok(Turn::Suspend(response.with_result(result), Step::Continue(state)));
        };
        self.rounds += 1;
        self.check_rounds()?;
        let asking = questions::ask_all(
            self.context,
            session,
            result.object("inputRequests").unwrap_or_default(),
        );
        let timeout = call.guarded.timeout;
        Ok(
            match tokio::time::timeout(timeout, Box::pin(asking))
                .await
                .map_err(|_| Failure::TimedOut(timeout))?
            {
                Ok(answers) => Turn::Again(call.request.clone().next_round(answers, state)),
                Err(error) => Turn::Done(Ok(call.passage.explain(error).into())),
            },
        )
    }

    fn check_rounds(&self) -> Result<(), Failure> {
        if self.rounds > MAX_ROUNDS {
            Err(Failure::Unreadable(format!("it still asks for input after {MAX_ROUNDS} rounds")))
        } else {
            Ok(())
        }
    }

    async fn suspend(mut self, call: Admitted<'_>, question: Response, step: Step) -> Response {
        let Admitted { mut passage, lane, .. } = call;
        passage.note_sent();
        let resumption = Resumption { rounds: self.rounds, step };
        self.rounds += 1;
        if let Err(failure) = self.check_rounds() {
            return passage.conclude(self.method, Err(failure)).await;
        }
        passage.detach();
        let key = token::secret();
        let result = question.open().unwrap_or_default();
        let bytes = self.arguments.as_str().len() + result.to_json().as_str().len();
        let suspended = Suspended { digest: self.digest(), passage, lane, resumption };
        self.context.gateway.suspended.put(
            &self.context.client.origin.party,
            Arc::clone(&key),
            suspended,
            bytes,
            SUSPENDED_FOR,
        );
        question.with_result(result.with("requestState", &*key))
    }
}

fn park(exchange: Exchange, ask: Ask) -> (Response, Step) {
    let question =
        bridge::input_request_for_stateless(ask.request.method(), ask.request.params.clone());
    let question = bridge::input_required(Object::default().with(ASK_KEY, question));
    (question, Step::Answer(Box::new((exchange, ask))))
}

/// Fetches the tool's new definition. False if that is not one by which a call may be repeated.
async fn relist(call: &mut Admitted<'_>) -> bool {
    call.lane.link.forget_lists();
    let Ok(list) = call.lane.link.known(Listing::Tools, |_| true, call.guarded.timeout).await
    else {
        return false;
    };
    let name = &call.passage.call().name;
    call.entry = list.find(name).cloned();
    Passage::can_be_repeated(call.guarded.categories.of(name, call.entry.as_deref()))
}
