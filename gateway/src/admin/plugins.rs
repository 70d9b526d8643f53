use super::{Answer, Asked, Problem};

pub async fn list(_: &Asked) -> Answer {
    Err(Problem::unavailable("not built"))
}
