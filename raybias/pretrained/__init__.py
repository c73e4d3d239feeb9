"""Ready-made models that raybias uses as tools: a reader, a question writer and a retriever."""
