"""What `growth` and `slow-plan` share."""
