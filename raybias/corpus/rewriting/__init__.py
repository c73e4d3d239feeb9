"""Decontextualizers: they rewrite each sentence of a document so that it can stand alone."""
