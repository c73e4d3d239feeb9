"""Runs a sweep: `driver.py` goes from the settings to the results."""
