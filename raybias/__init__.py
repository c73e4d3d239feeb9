"""Measure a language model's bias by answer position, and search for the recipe that removes it.

The public interface is the command line, its settings and the stored formats. In Python only
`raybias.cli.main` is public; every other module may change between releases.
"""
