"""What a sweep found, as typed records, and reading them from its folder."""
