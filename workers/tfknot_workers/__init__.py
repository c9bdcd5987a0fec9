"""The workers are the part of the service that runs unattended: they poll, run jobs, keep the database and alert."""
