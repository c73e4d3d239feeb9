"""The HTML report: its verdict, tables, charts and document viewer."""
