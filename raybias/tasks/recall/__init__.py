"""The closed-book task: learn documents, then answer questions about them from memory."""
