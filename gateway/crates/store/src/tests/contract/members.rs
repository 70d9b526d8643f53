use super::*;
use crate::approvals::ApprovalLookup;
use crate::audit::Charged;
use crate::model::REFUNDABLE_USES;
use crate::tests::{member, use_members};
use crate::{Admission, MAX_MEMBERS, PluginVerdict, ShadowCharges};

on_both_stores!(
    gateways_share_the_members_exactly,
    a_full_counter_takes_only_its_members,
    a_call_adds_all_of_its_members_or_none,
    members_and_amounts_of_one_name_are_apart,
    a_refund_frees_only_a_member_that_no_other_call_used,
    only_the_latest_uses_of_a_member_can_be_refunded,
    no_counter_holds_more_than_the_most_members,
    weighing_adds_no_member,
    a_shadow_counts_members_and_stops_nothing,
    an_approval_adds_its_member_when_it_is_spent,
    a_row_keeps_the_member_and_does_not_show_it,
);

/// One call with these members.
async fn call(
    store: &Store,
    window: Window,
    numbers: impl IntoIterator<Item = u64>,
    max: u64,
) -> Result<Receipt, Option<u64>> {
    use_members(store, now(), window, numbers, max).await
}

/// The use and limit of each counter, the fullest first.
async fn used(store: &Store) -> Vec<(u128, u128)> {
    store.quotas().await.unwrap().0.iter().map(|it| (it.used, it.max)).collect()
}

async fn gateways_share_the_members_exactly(state: State) {
    let stores = [(); 4].map(|()| state.open(""));
    for window in [FIXED, SLIDING] {
        // Each gateway asks for all 100, and starts at another.
        let number = |n: u64| (n / 4 + n % 4 * 25) % 100;
        let calls = (0..400).map(|n| call(&stores[n as usize % 4], window, [number(n)], 30));
        let mut admitted = [0; 100];
        for (n, outcome) in (0..).zip(join_all(calls).await) {
            admitted[number(n) as usize] += u32::from(outcome.is_ok());
        }
        admitted.sort_unstable();
        assert_eq!(admitted[..], [&[0; 70][..], &[4; 30]].concat());
    }
    assert_eq!(used(&state.store).await, [(30, 30); 2]);
}

async fn a_full_counter_takes_only_its_members(state: State) {
    let store = &state.store;
    for window in [FIXED, SLIDING] {
        assert_eq!(call(store, window, [1], 0).await.unwrap_err(), None);
        for number in [1, 2, 1, 3, 2] {
            call(store, window, [number], 3).await.unwrap();
        }
        assert!(call(store, window, [4], 3).await.unwrap_err().is_some());
        // Neither a lowered limit nor the amount matters to a member.
        let (charge, cause) = member(window, 3, 1);
        admit(store, vec![(Charge { amount: u64::MAX, ..charge }, cause)]).await.unwrap();
        call(store, window, [4], 4).await.unwrap();
    }
}

async fn a_call_adds_all_of_its_members_or_none(state: State) {
    let store = &state.store;
    for window in [FIXED, SLIDING] {
        assert_eq!(call(store, window, [1, 2, 3, 4], 3).await.unwrap_err(), None);
        call(store, window, [5, 6, 5, 5], 3).await.unwrap();
        let charges = [5, 7, 8].map(|number| member(window, number, 3));
        assert!(matches!(admit(store, charges.into()).await, Err((1, Some(_)))));
        let charges = vec![member(window, 7, 3), charge("other", window, 2, 1)];
        assert_eq!(admit(store, charges).await.unwrap_err(), (1, None));
        let charges = vec![charge("other", window, 1, 1), member(window, 7, 2)];
        assert_eq!(admit(store, charges).await.unwrap_err().0, 1);
        admit(store, vec![member(window, 9, 3), charge("other", window, 1, 1)]).await.unwrap();
    }
}

async fn members_and_amounts_of_one_name_are_apart(state: State) {
    let store = &state.store;
    for window in [FIXED, SLIDING] {
        let both = |number| vec![member(window, number, 2), charge("calls", window, 5, 20)];
        admit(store, both(1)).await.unwrap();
        let second = admit(store, both(2)).await.unwrap();
        assert_eq!(admit(store, both(3)).await.unwrap_err().0, 0);
        refund(store, second).await;
    }
    assert_eq!(used(store).await, [(1, 2), (1, 2), (5, 20), (5, 20)]);
}

async fn a_refund_frees_only_a_member_that_no_other_call_used(state: State) {
    let [store, other] = &state.pair();
    for window in [FIXED, SLIDING] {
        for first_refunded in [0, 1] {
            let mut calls = vec![
                call(store, window, [1, 1], 1).await.unwrap(),
                call(other, window, [1], 1).await.unwrap(),
            ];
            refund(store, calls.remove(first_refunded)).await;
            call(store, window, [2], 1).await.unwrap_err();
            refund(store, calls.remove(0)).await;
            assert_eq!(used(store).await, []);
            refund(store, call(store, window, [2], 1).await.unwrap()).await;
        }
    }
}

async fn only_the_latest_uses_of_a_member_can_be_refunded(state: State) {
    let store = &state.store;
    for window in [FIXED, SLIDING] {
        for uses in [REFUNDABLE_USES, REFUNDABLE_USES + 1] {
            for receipt in join_all((0..uses).map(|_| call(store, window, [1], 1))).await {
                refund(store, receipt.unwrap()).await;
            }
            let is_free = store.weigh(now(), vec![member(window, 2, 1)]).await.unwrap().is_none();
            assert_eq!(is_free, uses == REFUNDABLE_USES);
        }
    }
}

async fn no_counter_holds_more_than_the_most_members(state: State) {
    let store = &state.store;
    for first in (0..MAX_MEMBERS).step_by(250) {
        call(store, SLIDING, first..first + 250, u64::MAX).await.unwrap();
    }
    assert!(call(store, SLIDING, [MAX_MEMBERS], u64::MAX).await.unwrap_err().is_some());
    call(store, SLIDING, [0], u64::MAX).await.unwrap();
    assert_eq!(used(store).await, [(MAX_MEMBERS.into(), MAX_MEMBERS.into())]);
}

async fn weighing_adds_no_member(state: State) {
    for window in [FIXED, SLIDING] {
        let weigh =
            async |number| state.store.weigh(now(), vec![member(window, number, 1)]).await.unwrap();
        assert_eq!((weigh(1).await, weigh(2).await), (None, None));
        call(&state.store, window, [3], 1).await.unwrap();
        assert!(matches!((weigh(1).await, weigh(3).await), (Some((0, Some(_))), None)));
    }
}

async fn a_shadow_counts_members_and_stops_nothing(state: State) {
    let call = async |number| {
        let allowed =
            PluginVerdict { plugin: "rules".into(), in_shadow: true, verdict: "allow", rule: None };
        let shadow = ShadowCharges { verdict: 0, charges: vec![member(SLIDING, number, 1)] };
        let row = AuditRow { verdicts: vec![allowed], shadow_charges: vec![shadow], ..row(now()) };
        verdict(state.store.admit(row, Vec::new()).await).unwrap()
    };
    let first = call(1).await;
    call(2).await;
    refund(&state.store, first).await;
    call(3).await;
    let rows = search(&state.store, Filter::default()).await;
    let said: Vec<_> = rows.iter().map(|it| &it.verdicts[0].verdict).collect();
    assert_eq!(said, ["allow", "limit", "allow"]);
}

async fn an_approval_adds_its_member_when_it_is_spent(state: State) {
    let (store, charges) = (&state.store, |number| vec![member(SLIDING, number, 1)]);
    let look_up = |number: u8| {
        approvals::look_up(store, approvals::request(number, &["pay"]), charges(number.into()))
    };
    let mut rows = Vec::new();
    for number in [1, 2] {
        let ApprovalLookup::Found(approval) = look_up(number).await else { panic!("not asked") };
        approvals::decide(store, &approval.id, true).await.unwrap();
        rows.push(AuditRow { approval: Some(approval.id), ..row(now()) });
    }
    assert_eq!(used(store).await, []);
    assert!(matches!(store.admit(rows.remove(0), charges(1)).await, Ok(Admission::Admitted(_))));
    assert!(matches!(store.admit(rows.remove(0), charges(2)).await, Ok(Admission::Limited { .. })));
    assert!(matches!(look_up(3).await, ApprovalLookup::Limited { charge: 0, .. }));
}

async fn a_row_keeps_the_member_and_does_not_show_it(state: State) {
    let charges = vec![member(SLIDING, 7, 3), charge("calls", SLIDING, 1, 3)];
    let members: Vec<_> = charges.iter().map(|it| it.0.member).collect();
    admit(&state.store, charges).await.unwrap();
    let read: Vec<Charged> = search(&state.store, Filter::default()).await.remove(0).charges;
    assert_eq!(read.iter().map(|it| it.member).collect::<Vec<_>>(), members);
    assert_eq!(json!(read[0]), json!(read[1]));
}
