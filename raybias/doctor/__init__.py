"""The checks of a machine that `raybias doctor` runs."""
