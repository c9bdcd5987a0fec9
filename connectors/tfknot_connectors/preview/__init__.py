"""`tfknot preview`: finds what a prediction needs in a checkout, and sends its result to the service."""
