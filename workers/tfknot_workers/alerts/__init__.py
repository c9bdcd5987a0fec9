"""Turns findings into alerts: decides what is new and who is told, words the message, and delivers it."""
