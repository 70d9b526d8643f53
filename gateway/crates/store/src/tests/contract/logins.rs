use super::*;
use crate::logins::{Issued, Login, LoginKey, TokenEndpoint};

on_both_stores!(one_gateway_refreshes_a_login, a_lease_runs_out_and_a_logout_wins_over_it);

pub fn key(path: &str) -> LoginKey {
    LoginKey::new("shop", &format!("https://shop.example/{path}").parse().unwrap())
}

pub fn login(revision: &str) -> Login {
    let (url, resource) = Default::default();
    Login {
        revision: revision.into(),
        issued: Issued { access_token: "t".into(), refresh_token: None, expires: None, due: None },
        endpoint: TokenEndpoint { url, resource, wants_secret_in_body: false },
        client_id: "client".into(),
        client_secret: None,
    }
}

async fn revision(store: &Store, key: &LoginKey) -> Option<String> {
    store.login(key).await.unwrap().map(|login| login.revision)
}

async fn one_gateway_refreshes_a_login(state: State) {
    let (store, stores, mcp) = (&state.store, state.pair(), key("mcp"));
    assert!(!store.lease_login(&mcp, "1", HOUR).await.unwrap());
    store.log_in(&mcp, login("1"), "ann".into()).await.unwrap();
    assert_eq!(revision(store, &key("other")).await, None);
    let leases = join_all((0..8).map(|n| stores[n % 2].lease_login(&mcp, "1", HOUR))).await;
    assert_eq!(count(leases.into_iter().map(Result::unwrap)), 1);

    store.return_login(&mcp, "1", &login("2")).await.unwrap();
    store.return_login(&mcp, "1", &login("stale")).await.unwrap();
    assert_eq!(revision(&stores[1], &mcp).await.as_deref(), Some("2"));
    assert!(!store.lease_login(&mcp, "1", HOUR).await.unwrap());
    assert!(store.lease_login(&mcp, "2", HOUR).await.unwrap());
    store.log_in(&mcp, login("3"), "ann".into()).await.unwrap();
    assert!(store.lease_login(&mcp, "3", HOUR).await.unwrap());
}

async fn a_lease_runs_out_and_a_logout_wins_over_it(state: State) {
    let (store, mcp) = (&state.store, key("mcp"));
    store.log_in(&mcp, login("1"), "ann".into()).await.unwrap();
    assert!(store.lease_login(&mcp, "1", Duration::from_millis(50)).await.unwrap());
    eventually(async || store.lease_login(&mcp, "1", HOUR).await.unwrap()).await;
    assert!(store.log_out(&mcp, "bob".into()).await.unwrap());
    assert!(!store.log_out(&mcp, "bob".into()).await.unwrap());
    store.return_login(&mcp, "1", &login("2")).await.unwrap();
    assert_eq!(revision(store, &mcp).await, None);
    let expected = json!([["created", "shop", "ann"], ["removed", "shop", "bob"]]);
    assert_eq!(log(store, &["outcome", "server", "actor"]).await, expected);
}
