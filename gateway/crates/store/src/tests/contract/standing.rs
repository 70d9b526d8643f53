use super::approvals::{ask, decide, find, request};
use super::*;
use crate::Admission;
use crate::approvals::State::{Approved, Denied, Expired, Pending};
use crate::approvals::{
    Approval, ApprovalRequest, Decision, MAX_STANDING, MAX_STANDING_PER_GRANT, Standing,
    Undecidable,
};

on_both_stores!(
    one_call_is_repeated_within_quota_until_it_is_withdrawn,
    any_arguments_cover_only_the_same_scope_and_asks,
    a_refusal_outweighs_it,
    calls_that_waited_pass_on_it,
    it_ends_with_its_time_and_with_its_grant,
    the_terms_and_the_number_are_bounded,
);

const THIS_CALL: Standing = Standing { duration: HOUR, any_arguments: false };
const ANY: Standing = Standing { duration: HOUR, any_arguments: true };

async fn approve(store: &Store, id: &str, terms: Standing) -> Result<Approval, Undecidable> {
    let decision =
        Decision { approves: true, approver: "ann".into(), reason: None, standing: Some(terms) };
    store.decide(id.into(), decision).await.unwrap()
}

async fn stand(store: &Store, request: ApprovalRequest, terms: Standing) -> String {
    approve(store, &ask(store, request).await.id, terms).await.unwrap().id
}

async fn pass(store: &Store, id: &str, call: &str, max: u64) -> Admission {
    let row =
        AuditRow { approval: Some(id.into()), is_standing: true, call: call.into(), ..row(now()) };
    store.admit(row, vec![charge("calls", SLIDING, 1, max)]).await.unwrap()
}

async fn listed(store: &Store) -> Vec<String> {
    store.standing_approvals().await.unwrap().into_iter().map(|it| it.id).collect()
}

/// Another call to the same tool.
fn other(number: u8, rules: &[&str]) -> ApprovalRequest {
    let mut request = ApprovalRequest { max_pending: 20, ..request(number, rules) };
    request.coverage.arguments_digest = number.to_string();
    request
}

async fn one_call_is_repeated_within_quota_until_it_is_withdrawn(state: State) {
    let (store, stores) = (&state.store, state.pair());
    let wanted = || ApprovalRequest {
        arguments: json!(["é".repeat(3000)]).to_string(),
        ..request(1, &["pay"])
    };
    let id = stand(store, wanted(), THIS_CALL).await;
    let [it] = stores[1].standing_approvals().await.unwrap().try_into().unwrap();
    assert_eq!((&it.id, &*it.approver, it.until - it.created), (&id, "ann", 3_600_000));
    let kept = it.arguments.unwrap();
    assert!(kept.len() <= 4096 && kept.starts_with("[\"éé") && kept.ends_with('…'));
    assert_eq!(find(store, &id).await.standing.unwrap().until, it.until);

    // The held call keeps its id until it has run, and a repeat has its own.
    assert!(matches!(pass(store, &id, "another", 5).await, Admission::Admitted(_)));
    assert_eq!(store.held_call([1; 32]).await.unwrap().as_deref(), Some("call"));
    let passed = join_all((0..8).map(|n| pass(&stores[n % 2], &id, "call", 5))).await;
    assert_eq!(count(passed.iter().map(|it| matches!(it, Admission::Admitted(_)))), 4);
    assert_eq!(count(passed.iter().map(|it| matches!(it, Admission::Limited { .. }))), 4);
    assert_eq!(store.held_call([1; 32]).await.unwrap(), None);
    let found = ask(&stores[1], wanted()).await;
    assert_eq!((&found.id, found.state), (&id, Approved));
    let rewritten = ApprovalRequest { fingerprint: [1; 32], ..other(2, &["pay"]) };
    for uncovered in [request(2, &["pay"]), rewritten, request(1, &["night"])] {
        assert_eq!(ask(store, uncovered).await.state, Pending);
    }

    let withdrawn = join_all(stores.iter().map(|it| it.withdraw(id.clone(), "bob".into()))).await;
    assert_eq!(count(withdrawn.into_iter().map(Result::unwrap)), 1);
    assert!(matches!(pass(store, &id, "late", 9).await, Admission::Spent));
    let again = ask(store, ApprovalRequest { max_pending: 9, ..wanted() }).await;
    assert_eq!((again.state, find(store, &id).await.state), (Pending, Expired));
    assert!(listed(store).await.is_empty());
    for id in [again.id, "unknown".into()] {
        assert!(!store.withdraw(id, "bob".into()).await.unwrap());
    }
    let rows = search(store, Filter { approval: Some(id), ..Filter::default() }).await;
    let [_, approved, calls @ .., withdrawn] = &rows[..] else { panic!("{rows:?}") };
    assert_eq!(approved.detail.as_deref(), Some("standing for 1h, this call"));
    assert_eq!(count(calls.iter().map(|it| it.standing)), 9);
    assert_eq!((&*withdrawn.outcome, withdrawn.actor.as_deref()), ("withdrawn", Some("bob")));
}

async fn any_arguments_cover_only_the_same_scope_and_asks(state: State) {
    let store = &state.store;
    let exact = stand(store, other(9, &["pay"]), THIS_CALL).await;
    pass(store, &exact, "call", 9).await;
    let id = stand(store, other(1, &["pay", "night"]), ANY).await;
    assert_eq!(listed(store).await, [&*exact, &*id]);
    assert_eq!(store.standing_approvals().await.unwrap()[1].arguments, None);
    assert_eq!(ask(store, other(9, &["pay"])).await.id, exact);
    let mut reworded = other(2, &["pay"]);
    reworded.coverage.asks[0].message = "About other arguments.".into();
    assert_eq!(ask(store, reworded).await.id, id);

    let changes: [fn(&mut ApprovalRequest); 4] = [
        |it| it.coverage.scope = Some("another".into()),
        |it| it.coverage.asks[0].plugin = "flow".into(),
        |it| it.coverage.asks[0].rule = "pay + large".into(),
        |it| it.coverage.asks[0].basis = Some("edited".into()),
    ];
    for (number, change) in (3..).zip(changes) {
        let mut request = other(number, &["pay", "night"]);
        change(&mut request);
        assert_eq!(ask(store, request).await.state, Pending, "{number}");
    }
}

async fn a_refusal_outweighs_it(state: State) {
    let store = &state.store;
    let refused = ask(store, other(2, &["pay"])).await.id;
    decide(store, &refused, false).await.unwrap();
    stand(store, other(1, &["pay", "night"]), ANY).await;
    assert_eq!(ask(store, other(2, &["pay"])).await.state, Denied);
    let waiting = ApprovalRequest { waited_for: Some(refused), ..other(2, &["pay"]) };
    assert_eq!(ask(store, waiting).await.state, Denied);
    assert_eq!(ask(store, other(2, &["night"])).await.state, Pending);
}

async fn calls_that_waited_pass_on_it(state: State) {
    let store = &state.store;
    let covered = ask(store, other(2, &["pay"])).await.id;
    let uncovered = ask(store, other(3, &["pay", "night"])).await.id;
    let id = stand(store, other(1, &["pay"]), ANY).await;
    assert_eq!(
        store.settled_approvals(vec![covered.clone(), uncovered]).await.unwrap(),
        [&*covered]
    );
    let woken = || ApprovalRequest { waited_for: Some(covered.clone()), ..other(2, &["pay"]) };
    assert_eq!(ask(store, woken()).await.id, id);
    store.withdraw(id, "bob".into()).await.unwrap();
    assert_ne!(ask(store, woken()).await.state, Approved);
    assert_eq!(ask(store, other(2, &["pay"])).await.state, Pending);
}

async fn it_ends_with_its_time_and_with_its_grant(state: State) {
    let store = &state.store;
    store.create_grant(super::grants::new("local"), "ann".into()).await.unwrap();
    let brief = ApprovalRequest { lifetime: Duration::from_secs(2), ..other(1, &["pay"]) };
    let lasting = stand(store, brief, ANY).await;
    let terms = Standing { duration: Duration::from_secs(2), ..ANY };
    let short = stand(store, other(2, &["night"]), terms).await;
    let expiries = || Filter { outcome: Some("expired".into()), ..Filter::default() };
    eventually(async || !search(store, expiries()).await.is_empty()).await;
    assert_eq!(listed(store).await, [&*lasting]);
    assert!(matches!(pass(store, &short, "call", 9).await, Admission::Spent));
    assert_eq!(ask(store, other(3, &["night"])).await.state, Pending);
    assert_eq!(ask(store, other(4, &["pay"])).await.id, lasting);

    store.revoke_grant("local".into(), "ann".into()).await.unwrap();
    assert!(listed(store).await.is_empty());
    assert_ne!(ask(store, other(4, &["pay"])).await.id, lasting);
    assert!(store.create_grant(super::grants::new("local"), "ann".into()).await.is_err());
}

async fn the_terms_and_the_number_are_bounded(state: State) {
    let store = &state.store;
    let id = ask(store, request(0, &["pay"])).await.id;
    for duration in [Duration::ZERO, Standing::MAX_DURATION + HOUR] {
        let refused = approve(store, &id, Standing { duration, ..ANY }).await;
        assert!(matches!(refused, Err(Undecidable::InvalidStanding)));
    }
    let denial =
        Decision { approves: false, approver: "".into(), reason: None, standing: Some(ANY) };
    assert!(matches!(
        store.decide(id.clone(), denial).await,
        Ok(Err(Undecidable::InvalidStanding))
    ));

    let one_more = async |grant: i64, number: i64| {
        let mut wanted = ApprovalRequest { max_pending: 200, ..request(grant as u8, &["pay"]) };
        wanted.fingerprint[0] = number as u8 + 1;
        let held = AuditRow { grant: grant.to_string().into(), ..row(now()) };
        match store.request_approval(wanted, held, Vec::new()).await.unwrap() {
            crate::approvals::ApprovalLookup::Found(it) => approve(store, &it.id, THIS_CALL).await,
            other => panic!("{other:?}"),
        }
    };
    for grant in 0..MAX_STANDING / MAX_STANDING_PER_GRANT {
        let made = join_all((0..=MAX_STANDING_PER_GRANT).map(|n| one_more(grant, n))).await;
        assert_eq!(count(made.iter().map(|it| matches!(it, Err(Undecidable::TooManyStanding)))), 1);
    }
    assert!(matches!(approve(store, &id, THIS_CALL).await, Err(Undecidable::TooManyStanding)));
    let all = listed(store).await;
    assert_eq!(all.len() as i64, MAX_STANDING);
    store.withdraw(all[0].clone(), "bob".into()).await.unwrap();
    approve(store, &id, THIS_CALL).await.unwrap();
}
