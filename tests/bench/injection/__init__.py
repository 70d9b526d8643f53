"""Measures the `flow` plugin on AgentDojo's tasks and attacks, as docs/injection.md describes."""
