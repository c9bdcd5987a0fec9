"""What runs unattended: settings, sources, jobs, queues, the store and notifications."""
