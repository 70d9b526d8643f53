//! A policy that belongs to a grant.
