"""Measures real providers for `tfknot learn`. Nothing else in tfknot starts a provider."""
