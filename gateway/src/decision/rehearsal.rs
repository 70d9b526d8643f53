//! Takes a recorded call through the door again.
