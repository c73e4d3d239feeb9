"""The HTML report: its page, charts and document viewer."""
