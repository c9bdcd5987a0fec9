"""What providers do with a configuration, from tables that were measured on the real ones."""
