//! The last few uses of one member, so that a refund takes back its own use and no other.

use rusqlite::types::{FromSql, FromSqlResult, ValueRef};

use crate::model::REFUNDABLE_USES;

/// The serial of a use that stands for all before it, and that no refund names.
const KEPT: i64 = 0;

/// The serial and time of each, oldest first.
#[derive(Default)]
pub struct Uses(Vec<[i64; 2]>);

impl Uses {
    pub fn kept_at(time: i64) -> Self {
        Self(vec![[KEPT, time]])
    }

    pub fn latest(&self) -> Option<i64> {
        self.0.last().map(|&[_, time]| time)
    }

    pub fn add(&mut self, serial: i64, time: i64) {
        self.0.push([serial, time]);
        if let Some(surplus) = self.0.len().checked_sub(REFUNDABLE_USES + 1) {
            self.0.drain(..surplus);
            self.0[0][0] = KEPT;
        }
    }

    /// Tells whether it was there.
    pub fn remove(&mut self, serial: i64) -> bool {
        self.0.iter().position(|&[it, _]| it == serial).map(|at| self.0.remove(at)).is_some()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flatten().flat_map(|it| it.to_be_bytes()).collect()
    }
}

impl FromSql for Uses {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let pairs = value.as_blob()?.as_chunks::<8>().0.as_chunks::<2>().0;
        Ok(Self(pairs.iter().map(|pair| pair.map(i64::from_be_bytes)).collect()))
    }
}
