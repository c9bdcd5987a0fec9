"""From findings to Slack: what is new, who is told, in what words, and delivery."""
