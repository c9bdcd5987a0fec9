"""Remedies. Each is played through the model before it is offered, or says that it was not."""
