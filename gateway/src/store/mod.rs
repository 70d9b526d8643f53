//! Durable state: quota counters, plugin keys and the audit log.
