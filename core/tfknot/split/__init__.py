"""Cuts one workspace into parts that are applied in order, and writes their root modules and the script that moves
the state. It reads the user's text, so nothing here but `report.split.Split` may be stored."""
