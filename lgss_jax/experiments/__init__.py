"""The paper's tables, each a config for one runner."""
