use super::{Answer, Asked, Problem};

pub async fn try_call(_: &Asked) -> Answer {
    Err(Problem::unavailable("not built"))
}
