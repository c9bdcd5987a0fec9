"""The service is what people and machines talk to: the command line, the HTTP API, metrics and pages."""
