use super::{Answer, Asked, Problem};

pub async fn list(_: &Asked) -> Answer {
    Err(Problem::unavailable("not built"))
}

pub async fn chart(_: &Asked) -> Answer {
    Err(Problem::unavailable("not built"))
}

pub async fn show(_: &Asked, _: &str) -> Answer {
    Err(Problem::unavailable("not built"))
}
