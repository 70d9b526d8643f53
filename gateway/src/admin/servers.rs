use super::{Answer, Asked, Problem};

pub async fn list(_: &Asked) -> Answer {
    Err(Problem::unavailable("not built"))
}

pub async fn show(_: &Asked, _: &str) -> Answer {
    Err(Problem::unavailable("not built"))
}

pub async fn check(_: &Asked, _: &str) -> Answer {
    Err(Problem::unavailable("not built"))
}

pub fn risk_of(_: &crate::relay::Gateway, _: &crate::store::approvals::Approval) -> &'static str {
    "high"
}
