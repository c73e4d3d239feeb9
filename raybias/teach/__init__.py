"""`raybias teach`: from documents to a scored and exported chat model."""
