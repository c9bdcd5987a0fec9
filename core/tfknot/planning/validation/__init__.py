"""What `init`, `validate` and `plan` refuse in a configuration, whatever its values are. Start at `validator.py`."""
