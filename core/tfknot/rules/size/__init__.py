"""What `growth` uses to find trends and jumps in a workspace's history."""
